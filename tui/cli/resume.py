"""`cachewatch resume` and `cachewatch rerun`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agent_core.runs.spec import Capacity
from storage import queries
from storage.records import Limits
from storage.writer import open_writer
from tui.cli import options
from tui.cli.defaults import Configurable, configured_defaults
from tui.cli.demo import in_own_sandbox, in_sandbox
from tui.cli.reading import open_existing
from tui.cli.run import run as run_command
from tui.cli.running import local_runner, run_or_watch, run_specs, wait_and_report

shared_options = options.together(
    options.limit_options,
    options.runner_options,
    options.no_tui_option,
    options.json_option,
    options.database_option,
)


class RunsAgain(Configurable):
    """A stored run brings its own settings, so only what belongs to the runner comes from the config."""

    def defaults(self) -> dict[str, Any]:
        configured = configured_defaults(run_command)
        return {name: value for name, value in configured.items() if name in options.RUNNER_OPTIONS}


@click.command(cls=RunsAgain)
@options.run_argument
@shared_options
def resume(run_id: str, limits: Limits, capacity: Capacity, no_tui: bool, as_json: bool, db: Path) -> int:
    """Continue a run that was stopped.

    It keeps its prompt, page and cookies. Limits count the whole run, so raise the one that stopped it.
    """

    async def work() -> int:
        from agent_core.agent.resuming import stored_spec
        from agent_core.agent.setup import prepare
        from agent_core.config.settings import load_config

        async with open_existing(db) as database:
            run = await queries.find_run(database, run_id)
        spec = stored_spec(run, limits)
        setup = prepare(spec, load_config(), under_total_cap=capacity.total_cost is not None)
        async with (
            nullcontext() if spec.sandbox is None else in_own_sandbox(spec),
            open_writer(db) as writer,
            local_runner(writer, [setup], capacity) as runner,
        ):
            return await wait_and_report(
                writer, runner, [(await runner.resume(run, setup, limits)).run], as_json
            )

    return run_or_watch(db, no_tui, as_json, work)


@click.command(cls=RunsAgain)
@options.run_argument
@options.policy_option(default=[])
@shared_options
def rerun(
    run_id: str,
    policies: tuple[str, ...],
    limits: Limits,
    capacity: Capacity,
    no_tui: bool,
    as_json: bool,
    db: Path,
) -> int:
    """Start a run's task afresh, with its settings."""

    async def work() -> int:
        from agent_core.agent.resuming import spec_to_rerun

        async with open_existing(db) as database:
            spec = spec_to_rerun(await queries.find_run(database, run_id), limits)
        specs = [replace(spec, policy=policy) for policy in policies or [spec.policy]]
        async with nullcontext(specs) if spec.sandbox is None else in_sandbox(specs, spec.sandbox) as ready:
            return await run_specs(db, ready, capacity, as_json)

    return run_or_watch(db, no_tui, as_json, work)
