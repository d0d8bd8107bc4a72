"""`cachewatch export`."""

import sys
import time
from pathlib import Path

import click

from agent_core.analysis.search import parse_search
from agent_core.errors import SetupError
from storage.copying import copy_runs
from storage.database import Database
from tui.cli import options
from tui.cli.dates import date_options
from tui.cli.reading import read
from tui.export.csv_rows import write_table
from tui.export.files import new_file
from tui.export.jsonl import write_lines
from tui.export.selection import Selection, select, select_dates
from tui.export.table import write_collected
from tui.text import clean, plural

FORMATS = ("jsonl", "csv", "db")


@click.command()
@click.argument("id_prefix", metavar="[RUN|STUDY]", required=False)
@date_options
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Default: the file's extension, or jsonl on stdout.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="A new file. Default: stdout."
)
@click.option("--table", is_flag=True, help="Write the table that the run collected, as CSV.")
@options.database_option
def export(
    id_prefix: str | None, dates: str, form: str | None, output: Path | None, table: bool, db: Path
) -> None:
    """Write a run, a study or a range of dates as JSON Lines, CSV or a small database.

    The database holds requests and screenshots too. No export holds the browser's cookies or local storage.
    """
    if (id_prefix is None) == (not dates):
        raise SetupError("give either a RUN or STUDY, or a range of dates with --since and --until")
    wanted = parse_search(dates, time.time())
    file = None if output == Path("-") else output
    form = form or (file.suffix[1:].lower() if file else "csv" if table else "jsonl")
    if table and form != "csv":
        raise SetupError("--table writes CSV: give a file that ends in .csv, or --format csv")
    if form not in FORMATS:
        raise SetupError(f"{file} does not end in .jsonl, .csv or .db: give --format")
    if form == "db" and not file:
        raise SetupError("a database needs a file: give --output FILE.db")
    write_text = write_collected if table else write_table if form == "csv" else write_lines

    async def write(database: Database) -> None:
        async with database.snapshot():
            if id_prefix is None:
                chosen = await select_dates(database, wanted.since, wanted.until)
            else:
                chosen = await select(database, id_prefix)
            if not file:
                await write_text(database, chosen, sys.stdout)
                return
            with new_file(file) as draft:
                if form == "db":
                    await copy_runs(database, chosen.runs, draft, chosen.study.id if chosen.study else None)
                else:
                    # Spreadsheets need the byte order mark to read UTF-8.
                    with draft.open(
                        "w", encoding="utf-8-sig" if form == "csv" else "utf-8", newline=""
                    ) as out:
                        await write_text(database, chosen, out)
            _report(chosen, file)

    read(db, write)


def _report(chosen: Selection, file: Path) -> None:
    if chosen.dates:
        what = plural(len(chosen.runs), "run")
    else:
        what = f"study {chosen.study.id}" if chosen.study else f"run {chosen.runs[0].id}"
    unfinished = ", as far as it has got," * any(run.is_live for run in chosen.runs)
    click.echo(clean(f"Wrote {what}{unfinished} to {file} ({file.stat().st_size / 1000:,.0f} kB)."), err=True)
