"""`cachewatch follow`."""

from contextlib import nullcontext
from pathlib import Path

import click

from agent_core.runs.spec import Capacity
from storage import queries
from storage.records import Limits
from storage.writer import open_writer
from tui.cli import options
from tui.cli.demo import in_own_sandbox
from tui.cli.reading import open_existing
from tui.cli.resume import RunsAgain, shared_options
from tui.cli.running import local_runner, run_or_watch, wait_and_report


@click.command(cls=RunsAgain)
@options.run_argument
@click.argument("text")
@click.option(
    "--answer-schema",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A JSON Schema that this answer must follow.",
)
@shared_options
def follow(
    run_id: str,
    text: str,
    answer_schema: Path | None,
    limits: Limits,
    capacity: Capacity,
    no_tui: bool,
    as_json: bool,
    db: Path,
) -> int:
    """Ask a finished run a further question.

    This starts a new run on the history, page and cache of RUN, which stays as it is. Limits count afresh.
    """

    async def work() -> int:
        from agent_core.agent.resuming import follow_up_spec
        from agent_core.agent.setup import prepare
        from agent_core.config.settings import load_config
        from agent_core.config.tasks import read_schema

        async with open_existing(db) as database:
            run = await queries.find_run(database, run_id)
        spec = follow_up_spec(run, text, limits, read_schema(answer_schema) if answer_schema else None)
        setup = prepare(spec, load_config(), under_total_cap=capacity.total_cost is not None)
        async with (
            nullcontext() if spec.sandbox is None else in_own_sandbox(spec),
            open_writer(db) as writer,
            local_runner(writer, [setup], capacity) as runner,
        ):
            return await wait_and_report(writer, runner, [(await runner.follow(run, setup)).run], as_json)

    return run_or_watch(db, no_tui, as_json, work)
