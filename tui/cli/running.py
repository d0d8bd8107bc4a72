"""Where a command's runs take place: in this process, or in a detached one with the dashboard in front."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_core.runs.spec import Capacity, RunSpec
from storage import queries
from storage.database import open_database
from storage.records import Run
from storage.writer import Writer, open_writer
from tui import launch
from tui.cli.output import headline, say, say_results
from tui.cli.progress import ProgressPrinter, print_progress
from tui.cli.signals import on_stop_signal

if TYPE_CHECKING:
    from agent_core.agent.runner import Runner
    from agent_core.agent.setup import Setup

LAST_WRITE_SECONDS = 1.0


def wants_dashboard(no_tui: bool, as_json: bool) -> bool:
    return sys.stdout.isatty() and not (no_tui or as_json)


def run_or_watch(db: Path, no_tui: bool, as_json: bool, work: Callable[[], Coroutine[Any, Any, int]]) -> int:
    """With a dashboard, the same command line runs again in a process that has no terminal."""
    if not wants_dashboard(no_tui, as_json):
        return asyncio.run(work())
    run_ids = asyncio.run(launch.start_runner(db, sys.argv[1:]))
    from tui.dashboard.app import run_dashboard

    run_dashboard(db, run_ids=run_ids)
    runs = asyncio.run(_read(db, run_ids))
    if len(runs) == 1 and not runs[0].is_live:
        return say_results(runs, as_json=False)
    for run in runs:
        say(headline(run))
    say("`cachewatch` opens the dashboard again, and `cachewatch show RUN` prints an answer.")
    return int(any(run.lacks_answer for run in runs))


async def _read(db: Path, run_ids: Sequence[str]) -> list[Run]:
    runs = []
    async with open_database(db) as database:
        for run_id in run_ids:
            with suppress(queries.NotFound):  # deleted in the dashboard
                runs.append(await queries.find_run(database, run_id))
    return runs


async def run_specs(db: Path, specs: Sequence[RunSpec], capacity: Capacity, as_json: bool) -> int:
    from agent_core.agent.setup import prepare
    from agent_core.config.settings import load_config

    config, is_capped = load_config(), capacity.total_cost is not None
    setups = [prepare(spec, config, under_total_cap=is_capped) for spec in specs]
    async with open_writer(db) as writer, local_runner(writer, setups, capacity) as runner:
        return await wait_and_report(writer, runner, [runner.start(setup).run for setup in setups], as_json)


async def wait_and_report(writer: Writer, runner: "Runner", runs: list[Run], as_json: bool) -> int:
    await writer.flush()
    launch.announce([run.id for run in runs])
    await runner.wait()
    # Before the database is closed, so that a failing disk cannot cost the user an answer.
    return say_results(runs, as_json)


@asynccontextmanager
async def local_runner(
    writer: Writer, setups: Sequence["Setup"], capacity: Capacity
) -> AsyncIterator["Runner"]:
    """A runner that reports on stderr. One signal stops it in good order, and a second at once."""
    from agent_core.agent.runner import open_runner

    writer.on_save = ProgressPrinter()
    writer.on_notice = partial(print_progress, "cachewatch:")
    async with open_runner(writer, setups, capacity) as runner:

        def stop(words: str) -> None:
            if runner.is_interrupted:
                last_write = asyncio.ensure_future(asyncio.wait_for(writer.flush(), LAST_WRITE_SECONDS))
                last_write.add_done_callback(lambda _: os._exit(1))
            runner.interrupt(f"stopped by {words}")

        on_stop_signal(stop)
        yield runner
