"""A study's progress on stderr: a line for each run that ends and, on a terminal, a bar under them."""

import logging
import shutil
import sys
from contextlib import suppress
from decimal import Decimal

from agent_core.study.matrix import Cell
from agent_core.study.progress import is_result, spent
from storage.records import Call, Run
from storage.writer import Record
from tui.cli.output import headline
from tui.text import dollars, one_line

BAR_CELLS = 24
_ERASE_LINE = "\r\x1b[K"


class StudyProgressPrinter:
    """Give an instance to `Writer.on_save`."""

    def __init__(self, planned: int, finished: int, spent_before: Decimal) -> None:
        self._planned, self._finished, self._spent_before = planned, finished, spent_before
        self._runs: dict[str, Run] = {}
        self._ended: set[str] = set()
        self._has_bar = sys.stderr.isatty()

    def __call__(self, record: Record) -> None:
        if isinstance(record, Run):
            self._runs[record.id] = record
            if not record.is_live and record.id not in self._ended:
                self._ended.add(record.id)
                self._print_ending(record)
        elif isinstance(record, Call):
            self._write("")

    def close(self) -> None:
        if self._has_bar:
            self._write("", with_bar=False)

    def _print_ending(self, run: Run) -> None:
        self._finished += is_result(run)
        if run.calls or run.status == "failed":
            condition = Cell.from_key(run.study_cell or "").condition
            place = f"[{self._finished}/{self._planned}]"
            line = f"{place} {condition.model} at {condition.budget:,} characters, {headline(run)}"
            logging.getLogger(__name__).debug(line)
            self._write(one_line(line, 800) + "\n")

    def _write(self, lines: str, with_bar: bool = True) -> None:
        if self._has_bar:
            lines = _ERASE_LINE + lines + (self._bar() if with_bar else "")
        with suppress(OSError):  # a closed terminal must not keep a record from being saved
            print(lines, end="", file=sys.stderr, flush=True)

    def _bar(self) -> str:
        runs = list(self._runs.values())
        filled = BAR_CELLS * self._finished // self._planned
        cost = dollars(self._spent_before + spent(runs)) + " simulated" * any(run.simulated for run in runs)
        bar = (
            f"{'━' * filled}{'─' * (BAR_CELLS - filled)} {self._finished}/{self._planned} runs, "
            f"{sum(run.calls for run in runs):,} calls, {cost}"
        )
        return bar[: shutil.get_terminal_size().columns - 1]
