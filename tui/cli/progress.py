"""A runner's progress, on stderr and in the debug log."""

import logging
from contextlib import suppress

import click

from agent_core.runs.spec import NO_MODEL
from storage.records import Call, Event, Run
from storage.writer import Record
from tui.text import cache_share, count, dollars, one_line, status_and_reason


class ProgressPrinter:
    """Give an instance to `Writer.on_save`."""

    def __init__(self) -> None:
        self._statuses: dict[str, str] = {}

    def __call__(self, record: Record) -> None:
        if isinstance(record, Run) and self._statuses.get(record.id) != record.status:
            self._statuses[record.id] = record.status
            what = "no model" if record.model == NO_MODEL else f"{record.model}, {record.policy}"
            what += ", simulated" * record.simulated
            if record.approval:
                what = f"to answer, run `cachewatch` or `cachewatch approve {record.id}` in another terminal"
            elif record.status == "paused":
                what = "open `cachewatch` in another terminal, where p continues it and k kills it"
            print_progress(
                record.id, status_and_reason(record) if record.reason else f"{record.status}: {what}"
            )
        elif isinstance(record, Call) and record.state == "done":
            miss = f", miss: {record.miss.cause} ({dollars(record.miss.wasted)})" if record.miss else ""
            print_progress(
                record.run_id,
                f"call {record.n}: prompt {count(record.tokens.prompt)}, cache {cache_share(record.tokens)}, "
                f"cost {dollars(record.cost, record.estimated)}{miss}",
            )
        elif isinstance(record, Event):
            print_progress(record.run_id, f"{record.kind}: {record.text}")


def print_progress(run_id: str, text: str) -> None:
    logging.getLogger(__name__).debug("%s %s", run_id, text)
    with suppress(OSError):  # a closed terminal must not keep a record from being saved
        click.echo(f"{run_id} {one_line(text, 600)}", err=True)
