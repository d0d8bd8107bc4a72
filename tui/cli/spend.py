"""`cachewatch spend`."""

import sys
import time
from pathlib import Path

import click

from agent_core.analysis.search import parse_search, search_line
from agent_core.analysis.spend import Spend, group_json, parse_grouping, search_spend
from agent_core.errors import SetupError
from agent_core.models.pricing import usd
from storage.spend import Group
from tui.cli import options
from tui.cli.dates import date_options
from tui.cli.output import say, say_json, say_table
from tui.cli.reading import read
from tui.report.spend import cost_words, group_name, group_title, notes, share_words, waste_words
from tui.spreadsheet import write_csv

_CSV_HEADER = (
    *("group", "runs", "calls", "cost_usd", "wasted_usd"),
    *("unpriced_calls", "known_cost_usd", "estimated", "simulated"),
)


@click.command()
@click.argument("words", nargs=-1, metavar="[TERMS]...")
@date_options
@click.option("--by", default="model", metavar="model|day|cause|tag:KEY", help="The groups. Default: model.")
@click.option("--simulated", is_flag=True, help="Add up the simulated runs instead of the real ones.")
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.database_option
def spend(
    words: tuple[str, ...], dates: str, by: str, simulated: bool, as_json: bool, as_csv: bool, db: Path
) -> None:
    """Add up cost, and what cache misses wasted.

    Each call counts by its own time and model. TERMS are those of `ls`, such as tag:team=ops model:haiku.
    """
    if as_json and as_csv:
        raise SetupError("give --json or --csv, not both")
    search, found = f"{dates} {search_line(words)}", Spend([], None, None)
    if db.exists():
        found = read(db, lambda database: search_spend(database, search, by, simulated=simulated))
    else:  # a mistake is still an error
        parse_grouping(by)
        parse_search(search, time.time())

    if as_json:
        for group in found.groups:
            say_json(group_json(group))
    elif as_csv:
        write_csv(sys.stdout, _CSV_HEADER, map(_csv_row, found.groups))
    else:
        _say_table(found, by)
    for note in notes(
        found, "Run without --simulated for those." if simulated else "--simulated shows those."
    ):
        click.echo(note, err=as_json or as_csv)


def _say_table(found: Spend, by: str) -> None:
    def row(name: str, group: Group) -> tuple[str, ...]:
        figures = cost_words(group), share_words(group, found.total), waste_words(group)
        return name, f"{group.runs:,}", f"{group.calls:,}", *figures

    if found.total is None:
        say("No call matches.")
        return
    rows = [*(row(group_name(group, by), group) for group in found.groups), row("Total", found.total)]
    say_table((group_title(by).upper(), "RUNS", "CALLS", "COST", "SHARE", "WASTED"), rows, right=range(1, 6))


def _csv_row(group: Group) -> tuple[object, ...]:
    amounts = usd(group.cost), usd(group.wasted), group.unpriced_calls, usd(group.known_cost)
    return group.name, group.runs, group.calls, *amounts, group.estimated, group.simulated
