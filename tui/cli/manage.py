"""`cachewatch kill` and `cachewatch clean`."""

import asyncio
import sys
import time
from pathlib import Path

import click

from agent_core.errors import SetupError
from storage import controls, queries, upkeep
from storage.database import open_database
from storage.records import Run
from tui.cli import options
from tui.cli.output import headline, say
from tui.cli.reading import read
from tui.text import plural

KILL_PATIENCE_SECONDS = queries.DEAD_AFTER_SECONDS + 2  # by then a dead runner's run reads interrupted
DAY_SECONDS = 86_400


@click.command()
@options.run_argument
@options.database_option
def kill(run_id: str, db: Path) -> int:
    """Stop a live run, also in the middle of a call."""

    async def stop(run: Run) -> Run:
        async with open_database(db) as database:
            await controls.send(database, run.id, "kill")
            deadline = time.monotonic() + KILL_PATIENCE_SECONDS
            while run.is_live and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
                run = await queries.find_run(database, run.id)
        return run

    run = read(db, lambda database: queries.find_run(database, run_id))
    if not run.can_be_killed:
        say(f"Run {run.id} had already ended: {run.status}.")
        return 0
    run = asyncio.run(stop(run))
    if run.is_live:
        say(f"Run {run.id} was told to stop, but has not yet.")
    elif run.can_be_killed:
        say(f"Run {run.id}'s runner is suspended or dead. The kill waits for it: it will make no call.")
    else:
        say(headline(run))
    return int(run.is_live)


@click.command()
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 100_000),
    required=True,
    metavar="DAYS",
    help="Remove the runs that ended at least this long ago.",
)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.database_option
def clean(days: int, yes: bool, db: Path) -> None:
    """Remove old runs, and give their space back."""
    cutoff = time.time() - days * DAY_SECONDS
    begun = read(db, lambda database: queries.search_runs(database, queries.RunFilter(until=cutoff)))
    suspended = read(db, upkeep.suspended_runs)
    ended = (run.id for run in begun if not run.is_live and (run.ended_at or 0) <= cutoff)
    old = [run_id for run_id in ended if run_id not in suspended]
    runs = plural(len(old), "run")
    if not old:
        say("No run is that old.")
        return
    if not (yes or sys.stdin.isatty()):
        raise SetupError(f"this would remove {runs} for good: add --yes")
    if not (yes or click.confirm(f"Remove {runs} for good?")):
        return

    async def remove() -> None:
        async with open_database(db) as database:
            await upkeep.delete_runs(database, old)

    before = db.stat().st_size
    asyncio.run(remove())
    say(f"Removed {runs}: the file went from {before / 1e6:,.1f} MB to {db.stat().st_size / 1e6:,.1f} MB.")
