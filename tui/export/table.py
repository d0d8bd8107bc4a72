"""CSV of the table that `collect` made."""

from typing import TextIO

from agent_core.errors import SetupError
from storage.database import Database
from tui.export.selection import Selection
from tui.spreadsheet import write_csv


async def write_collected(database: Database, selection: Selection, out: TextIO) -> None:
    """A null cell is empty."""
    if selection.study or selection.dates:
        raise SetupError("--table takes one run: `cachewatch ls` lists them")
    [run] = selection.runs
    if not run.table_rows:
        raise SetupError(f"run {run.id} has no table: it collected nothing")
    write_csv(out, list(run.table_rows[0]), [list(row.values()) for row in run.table_rows])
