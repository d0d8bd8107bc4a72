"""Putting a study on the record, and making its runs."""

import asyncio
import time
from collections.abc import Mapping

from agent_core.agent.runner import Runner
from agent_core.agent.setup import Setup
from agent_core.agent.steering import KILLED
from agent_core.runs.recorder import new_id
from agent_core.study.design import Design
from agent_core.study.matrix import Condition
from agent_core.study.progress import KILLED_WITH_STUDY, Standing, cap_that_stopped, is_result, spent
from storage import studies, upkeep
from storage.database import open_database
from storage.records import Run, Study
from storage.writer import Writer

TOGETHER_SECONDS = 5.0


async def enrol(writer: Writer, design: Design, standing: Standing) -> Study:
    """Store the study as the file now has it, for this runner alone."""
    earlier, reference = standing.study, design.reference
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
    writer: Writer, runner: Runner, study: Study, standing: Standing, setups: Mapping[Condition, Setup]
) -> list[Run]:
    """All are queued at once, so that killing every live run does stop the study.

    A run that was cut off starts again: resumed, it would pay for a cold cache and skew its condition.
    """
    await _clear_old_queue(writer, study, standing)
    runner.purse.spent = spent(standing.runs)
    started = [runner.start(setups[cell.condition], study.id, cell.key) for cell in standing.to_run]

    by_task = {one.done: one.run for one in started}

    runs = list(by_task.values())

    def when_done(task: asyncio.Task[None]) -> None:
        ended = by_task.pop(task)
        if ended.reason and cap_that_stopped(ended):
            for run in by_task.values():
                if not run.calls:
                    runner.stop(run.id, "limit", ended.reason)
        if not by_task:
            _note_kill_of_all(writer, runs)

    for task in by_task:
        task.add_done_callback(when_done)
    await writer.flush()
    return runs


def _note_kill_of_all(writer: Writer, runs: list[Run]) -> None:
    """Killing one run judges it. Killing all that were left only stops the study, and yields no results."""
    end = max(run.ended_at or 0 for run in runs)
    last = [run for run in runs if run.reason == KILLED and (run.ended_at or 0) > end - TOGETHER_SECONDS]
    for run in last if len(last) > 1 else ():
        run.reason = KILLED_WITH_STUDY
        writer.save(run)


async def _clear_old_queue(writer: Writer, study: Study, standing: Standing) -> None:
    """Runs that never left the queue hold nothing, and are about to be queued again."""
    if unbegun := [run.id for run in standing.runs if not run.calls and not is_result(run)]:
        # Deleting ends with a checkpoint, which the writer's own connection is too busy for.
        async with open_database(writer.database.path) as database:
            await upkeep.delete_runs(database, unbegun)
        await studies.claim(writer.database, study, writer.runner_id)  # it goes with its last run
