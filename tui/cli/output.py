"""What commands print."""

import json
import time
from collections.abc import Sequence
from typing import Any

import click

from agent_core.runs.summary import parameters_of, run_json
from storage.records import ROUTINE_DONE, Row, Run
from tui.text import (
    cache_share,
    clean,
    dollars,
    duration,
    one_line,
    plural,
    status_and_reason,
    table_size,
    unverified_note,
)

PRINTED_ROWS = 50
PRINTED_CELL = 60


def say(text: str = "") -> None:
    click.echo(clean(text))


def say_json(value: Any) -> None:
    click.echo(json.dumps(value))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """`right` lists the columns that hold figures."""
    lines = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        say("  ".join(cells).rstrip())


def say_collected(run_id: str, rows: list[Row]) -> None:
    """The start of a run's table, with long cells cut."""
    cells = [[text or "null" for text in row.values()] for row in rows[:PRINTED_ROWS]]
    say()
    say_table(
        list(rows[0]), [[url, *(one_line(text, PRINTED_CELL) for text in rest)] for url, *rest in cells]
    )
    shown = f", of which these are the first {PRINTED_ROWS}" * (len(rows) > PRINTED_ROWS)
    say(f"The table has {table_size(rows)}{shown}. `cachewatch export {run_id} --table` gives it as CSV.")


def headline(run: Run) -> str:
    status = status_and_reason(run, "{} ({})")
    figures = (
        f"{plural(run.calls, 'call')}, cache {cache_share(run.tokens)}, "
        f"cost {dollars(run.cost, run.estimated)}, {duration(run.elapsed(time.time()))}"
    )
    return f"{run.id} {run.policy}: {status}; {figures}{'; simulated' * run.simulated}"


def say_results(runs: Sequence[Run], as_json: bool) -> int:
    """Gives the exit status. One run's answer stands alone on stdout, so that it can be piped."""
    for run in runs:
        if as_json:
            say_json(run_json(run))
        elif len(runs) == 1:
            click.echo(clean(headline(run)), err=True)
            if run.answer is not None:
                say(run.answer)
            if run.table_rows:
                say_collected(run.id, run.table_rows)
            if note := unverified_note(run):
                click.echo(note, err=True)
        else:
            table = f"Its table has {table_size(run.table_rows)}." if run.table_rows else None
            values = ", ".join(f"{name}={one_line(v, 60)}" for name, v in (parameters_of(run) or {}).items())
            answer = run.answer or "(no answer)" * (run.stop_kind != ROUTINE_DONE)
            lines = f"== {headline(run)}", values, answer, table, unverified_note(run)
            say("\n".join(filter(None, lines)) + "\n")
    return int(any(run.lacks_answer for run in runs))
