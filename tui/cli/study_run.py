"""What `cachewatch study` does. Apart from its options, so that --help need not import the agent."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from agent_core.agent.setup import Setup, prepare
from agent_core.config.settings import load_config
from agent_core.errors import SetupError
from agent_core.runs.spec import Capacity
from agent_core.study.design import Design, read_design
from agent_core.study.execution import save_study, start_runs
from agent_core.study.matrix import Condition, cells
from agent_core.study.progress import Progress, find_progress, spent
from agent_core.study.results import load_report
from agent_core.study.summary import runs_json
from storage import queries, studies
from storage.writer import open_writer
from tui import launch
from tui.cli.demo import in_sandbox
from tui.cli.output import say_json
from tui.cli.reading import open_existing, read
from tui.cli.running import local_runner, wants_dashboard
from tui.cli.study_progress import StudyProgressPrinter
from tui.report import markdown
from tui.report.plan import plan_lines


def run_study(
    file: Path,
    plan_only: bool,
    yes: bool,
    fresh: bool,
    retry: bool,
    capacity: Capacity,
    no_tui: bool,
    as_json: bool,
    db: Path,
) -> int:
    design = read_design(file, load_config(), capacity.total_cost, plan_only=plan_only)
    _check_sandbox(file, design)
    capacity = replace(capacity, total_cost=design.settings.total_cap)
    if click.get_current_context().get_parameter_source("concurrency") == ParameterSource.DEFAULT:
        capacity = replace(capacity, concurrency=design.settings.concurrency)
    progress = asyncio.run(_progress_so_far(db, design, fresh, retry))
    click.echo("\n".join(plan_lines(design, progress, capacity.concurrency)), err=not plan_only)
    if plan_only:
        return 0
    if progress.study and (progress.is_at_cap or not progress.to_run):
        return _print_report(db, asyncio.run(_update_study(db, design, progress)), as_json)
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    if can_ask and not (yes or design.settings.is_simulated or click.confirm("Start?", err=True)):
        return 0
    if wants_dashboard(no_tui, as_json):
        return _watch(db)
    study_id = asyncio.run(_run(db, design, capacity, fresh, retry))
    return 0 if launch.is_detached() else _print_report(db, study_id, as_json)


def _check_sandbox(file: Path, design: Design) -> None:
    if (table := design.settings.sandbox) and table.options:
        from agent_core.sandbox.server import Sandbox  # slow to import

        try:
            Sandbox(**table.options)  # it opens nothing until it is entered
        except SetupError as error:
            raise SetupError(f"{file}: {error}") from None


async def _progress_so_far(db: Path, design: Design, fresh: bool, retry: bool) -> Progress:

    if fresh or not db.exists():
        return await find_progress(None, design)
    async with open_existing(db) as database:
        if earlier := (await find_progress(database, design)).study:
            await studies.wait_until_idle(database, earlier.id)
        return await find_progress(database, design, retry=retry)


async def _update_study(db: Path, design: Design, progress: Progress) -> str:
    """Nothing is to be run, but the file may have a better reference or another baseline."""

    async with open_writer(db) as writer:
        return (await save_study(writer, design, progress)).id


async def _run(db: Path, design: Design, capacity: Capacity, fresh: bool, retry: bool) -> str:

    async with (
        _setups(design) as setups,
        open_writer(db) as writer,
        local_runner(writer, list(setups.values()), capacity) as runner,
    ):
        # Read again: the plan may have waited long for its answer.
        progress = await find_progress(None if fresh else writer.database, design, retry=retry)
        record = await save_study(writer, design, progress)
        planned = len(cells(design.settings))
        writer.on_save = printer = StudyProgressPrinter(
            planned, planned - len(progress.to_run), spent(progress.runs)
        )
        runs = await start_runs(writer, runner, record, progress, setups)
        launch.announce([run.id for run in runs])
        await runner.wait()
        printer.close()
    return record.id


@asynccontextmanager
async def _setups(design: Design) -> AsyncIterator[dict[Condition, Setup]]:
    table = design.settings.sandbox
    if table is None:
        yield design.setups
        return
    config, specs = load_config(), [setup.spec for setup in design.setups.values()]
    async with in_sandbox(specs, table.options) as served:
        if table.shop_only:
            served = [replace(spec, url=served[0].url) for spec in specs]
        yield {key: prepare(spec, config) for key, spec in zip(design.setups, served, strict=True)}


def _watch(db: Path) -> int:
    """The same command line runs again in a process that has no terminal."""
    from tui.dashboard.app import run_dashboard

    run_ids = asyncio.run(launch.start_runner(db, sys.argv[1:]))
    study_id = read(db, lambda database: queries.find_run(database, run_ids[0])).study_id
    run_dashboard(db, run_ids=run_ids, study_id=study_id)
    with suppress(queries.NotFound):  # deleted in the dashboard
        return _print_report(db, study_id or "", as_json=False, watched=True)
    return 0


def _print_report(db: Path, study_id: str, as_json: bool, watched: bool = False) -> int:

    result = read(db, lambda database: load_report(database, study_id))
    if watched and any(one.run.is_live for one in result.runs):
        click.echo(f"Study {study_id} still had live runs. `cachewatch` opens the dashboard again.", err=True)
        return 0
    if as_json:
        for run in runs_json(result):
            say_json(run)
    else:
        click.echo(markdown.render(result))
    click.echo(
        f"{result.finished} of {result.planned} runs finished. "
        f"`cachewatch report {study_id} -o report.html` writes the report with charts.",
        err=True,
    )
    return int(result.finished < result.planned or any(one.run.lacks_answer for one in result.runs))
