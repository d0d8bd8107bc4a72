"""`cachewatch study`."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from agent_core.errors import SetupError
from agent_core.runs.spec import Capacity
from storage import queries, studies
from storage.writer import open_writer
from tui import launch
from tui.cli import options
from tui.cli.output import say_json
from tui.cli.reading import open_existing, read
from tui.cli.running import local_runner, wants_dashboard

if TYPE_CHECKING:
    from agent_core.agent.setup import Setup
    from agent_core.study.design import Design
    from agent_core.study.matrix import Condition
    from agent_core.study.progress import Standing


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--plan", "plan_only", is_flag=True, help="Check the file, show the plan and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@click.option("--fresh", is_flag=True, help="Start a new study, though this file has been run before.")
@click.option("--retry", is_flag=True, help="Run again the runs that failed or were killed.")
@options.runner_options
@options.no_tui_option
@options.json_option
@options.database_option
def study(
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
    """Compare models, policies and budgets on one task.

    FILE is a study file in TOML. Run it again to continue: finished runs are not repeated.
    """
    from agent_core.config.settings import load_config
    from agent_core.study.design import read_design
    from tui.report.plan import plan_lines

    design = read_design(file, load_config(), capacity.total_cost, plan_only=plan_only)
    _check_sandbox(file, design)
    capacity = replace(capacity, total_cost=design.settings.total_cap)
    if click.get_current_context().get_parameter_source("concurrency") == ParameterSource.DEFAULT:
        capacity = replace(capacity, concurrency=design.settings.concurrency)
    standing = asyncio.run(_standing(db, design, fresh, retry))
    click.echo("\n".join(plan_lines(design, standing, capacity.concurrency)), err=not plan_only)
    if plan_only:
        return 0
    if standing.study and (standing.is_at_cap or not standing.to_run):
        return _conclude(db, asyncio.run(_restate(db, design, standing)), as_json)
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    if can_ask and not (yes or design.settings.is_simulated or click.confirm("Start?", err=True)):
        return 0
    if wants_dashboard(no_tui, as_json):
        return _watch(db)
    study_id = asyncio.run(_run(db, design, capacity, fresh, retry))
    return 0 if launch.is_detached() else _conclude(db, study_id, as_json)


def _check_sandbox(file: Path, design: "Design") -> None:
    if (table := design.settings.sandbox) and table.options:
        from agent_core.sandbox.server import Sandbox  # slow to import

        try:
            Sandbox(**table.options)  # it opens nothing until it is entered
        except SetupError as error:
            raise SetupError(f"{file}: {error}") from None


async def _standing(db: Path, design: "Design", fresh: bool, retry: bool) -> "Standing":
    from agent_core.study.progress import find_standing

    if fresh or not db.exists():
        return await find_standing(None, design)
    async with open_existing(db) as database:
        if earlier := (await find_standing(database, design)).study:
            await studies.wait_until_idle(database, earlier.id)
        return await find_standing(database, design, retry=retry)


async def _restate(db: Path, design: "Design", standing: "Standing") -> str:
    """Nothing is to be run, but the file may have a better reference or another baseline."""
    from agent_core.study.execution import enrol

    async with open_writer(db) as writer:
        return (await enrol(writer, design, standing)).id


async def _run(db: Path, design: "Design", capacity: Capacity, fresh: bool, retry: bool) -> str:
    from agent_core.study.execution import enrol, start_runs
    from agent_core.study.matrix import cells
    from agent_core.study.progress import find_standing, spent
    from tui.cli.study_progress import StudyProgressPrinter

    async with (
        _setups(design) as setups,
        open_writer(db) as writer,
        local_runner(writer, list(setups.values()), capacity) as runner,
    ):
        # Read again: the plan may have waited long for its answer.
        standing = await find_standing(None if fresh else writer.database, design, retry=retry)
        record = await enrol(writer, design, standing)
        planned = len(cells(design.settings))
        writer.on_save = progress = StudyProgressPrinter(
            planned, planned - len(standing.to_run), spent(standing.runs)
        )
        runs = await start_runs(writer, runner, record, standing, setups)
        launch.announce([run.id for run in runs])
        await runner.wait()
        progress.close()
    return record.id


@asynccontextmanager
async def _setups(design: "Design") -> AsyncIterator[dict["Condition", "Setup"]]:
    table = design.settings.sandbox
    if table is None:
        yield design.setups
        return
    from agent_core.agent.setup import prepare
    from agent_core.config.settings import load_config
    from agent_core.sandbox.hosting import hosted

    config, specs = load_config(), [setup.spec for setup in design.setups.values()]
    async with hosted(specs, table.options) as served:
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
        return _conclude(db, study_id or "", as_json=False, watched=True)
    return 0


def _conclude(db: Path, study_id: str, as_json: bool, watched: bool = False) -> int:
    from agent_core.study.results import load_report
    from agent_core.study.summary import runs_json
    from tui.report import markdown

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
