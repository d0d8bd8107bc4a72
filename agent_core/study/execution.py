"""Putting a study on the record, and making its runs."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace

from agent_core.agent.runner import Runner
from agent_core.agent.setup import Setup
from agent_core.runs import stops
from agent_core.runs.state import RunState, new_id
from agent_core.study.design import Design
from agent_core.study.matrix import Condition
from agent_core.study.progress import Progress, is_result, ran_out_of_money, spent_at_most
from storage import studies, upkeep
from storage.database import open_database
from storage.records import Run, Study
from storage.writer import Writer

TOGETHER_SECONDS = 5.0


async def save_study(writer: Writer, design: Design, progress: Progress) -> Study:
    """Store the study as the file now has it, for this runner alone."""
    earlier, reference = progress.study, design.reference
    definition = {
        "settings": design.settings.model_dump(mode="json", exclude_defaults=True),
        "reference": reference and reference.to_json(),
    }
    study = Study(new_id(), design.name, time.time(), definition)
    if earlier:
        study.id, study.created_at = earlier.id, earlier.created_at
    await studies.claim(writer.database, study, writer.runner_id)
    return study


async def start_runs(
    writer: Writer, runner: Runner, study: Study, progress: Progress, setups: Mapping[Condition, Setup]
) -> list[Run]:
    """All are queued at once, so that killing every live run does stop the study.

    A run that was cut off starts again: resumed, it would pay for a cold cache and skew its condition.
    """
    await _clear_old_queue(writer, study, progress)
    runner.total.used = spent_at_most(progress.runs)
    if any("collect" not in run.spec for run in progress.runs):  # it began before there was such a tool
        setups = {key: _without_collect(setup) for key, setup in setups.items()}
    started = [runner.start(setups[cell.condition], study.id, cell.key) for cell in progress.to_run]
    unfinished = {one.done: one.state for one in started}

    def when_done(task: asyncio.Task[None]) -> None:
        ended = unfinished.pop(task)
        if ended.stop and ran_out_of_money(ended.run):
            for state in unfinished.values():
                if not state.run.calls:
                    state.request_stop(ended.stop)
        if not unfinished:
            _mark_killed_with_study([one.state for one in started])

    for task in unfinished:
        task.add_done_callback(when_done)
    await writer.flush()
    return [one.run for one in started]


def _without_collect(setup: Setup) -> Setup:
    return replace(setup, spec=replace(setup.spec, collect=False), page=replace(setup.page, collect=False))


def _mark_killed_with_study(states: list[RunState]) -> None:
    """A run that is killed alone is a result. Killing all that were left only stops the study."""
    since = max(state.run.ended_at or 0 for state in states) - TOGETHER_SECONDS
    last = [
        state for state in states if stops.KILLED.stopped(state.run) and (state.run.ended_at or 0) > since
    ]
    for state in last if len(last) > 1 else ():
        state.end(stops.STUDY_KILLED())


async def _clear_old_queue(writer: Writer, study: Study, progress: Progress) -> None:
    """Runs that never left the queue hold nothing, and are about to be queued again."""
    if never_started := [run.id for run in progress.runs if not run.calls and not is_result(run)]:
        # Deleting ends with a checkpoint, which the writer's own connection is too busy for.
        async with open_database(writer.database.path) as database:
            await upkeep.delete_runs(database, never_started)
        await studies.claim(writer.database, study, writer.runner_id)  # it goes with its last run
