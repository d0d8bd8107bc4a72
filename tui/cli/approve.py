"""`cachewatch approve`."""

import asyncio
import sys
from pathlib import Path

import click

from agent_core.errors import SetupError
from storage import controls, queries
from storage.database import open_database
from tui.cli import options
from tui.cli.output import say
from tui.cli.reading import read


@click.command()
@options.run_argument
@click.option("--yes/--no", "is_approved", default=None, help="Approve or decline without being asked.")
@options.database_option
def approve(run_id: str, is_approved: bool | None, db: Path) -> None:
    """Approve or decline what a run waits to do."""
    run = read(db, lambda database: queries.find_run(database, run_id))
    if not (approval := run.approval):
        raise SetupError(f"run {run.id} is not waiting for approval: it is {run.status}")
    say(approval.action)
    if is_approved is None and not sys.stdin.isatty():
        raise SetupError("add --yes to approve this, or --no to decline it")
    is_approved = click.confirm("Approve?") if is_approved is None else is_approved

    async def send() -> None:
        async with open_database(db) as database:
            if (await queries.find_run(database, run.id)).approval != approval:
                raise SetupError(f"run {run.id} no longer waits for this answer")
            await controls.send(database, run.id, "approve" if is_approved else "decline", approval.id)

    asyncio.run(send())
    say("Approved." if is_approved else "Declined.")
