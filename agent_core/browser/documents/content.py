"""What a file says, gathered line by line within the limits on size and time."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from agent_core.browser.secrets import Secrets

MAX_FILE_MB = 50
MAX_MEMORY_MB = 500
MAX_CHARS = 5_000_000
GATHERING_SECONDS = 15  # after which the text so far is shown
MAX_SECONDS = 20

_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_ROWS_BEFORE_HEADINGS = 20


class Unreadable(Exception):
    """The message completes "It cannot be read: …", and holds nothing from the file."""


class LimitReached(Exception):
    """The rest of the file is left out. The message names the limit."""


@dataclass
class Content:
    lines: list[str] = field(default_factory=list)
    tables: list[list[int]] = field(default_factory=list)
    """For each table, the line of its headings and the line after its last row."""
    pages: list[int] = field(default_factory=list)
    """The line at which each page of a PDF starts."""
    scans: list[int] = field(default_factory=list)
    """The same, for the pages that are only pictures."""
    notes: list[str] = field(default_factory=list)


class ContentWriter:
    def __init__(self, secrets: Secrets) -> None:
        self.content = Content()
        self.mask = secrets.mask
        self._chars = 0
        self._deadline = time.monotonic() + GATHERING_SECONDS

    @property
    def position(self) -> int:
        return len(self.content.lines)

    def add(self, text: str) -> None:
        if time.monotonic() > self._deadline:
            raise LimitReached(f"reading stops after {GATHERING_SECONDS} s")
        for line in self.mask(_CONTROLS.sub("", text)).splitlines():
            room = max(0, MAX_CHARS - self._chars)
            self._chars += len(line)
            if kept := line[:room].rstrip():
                self.content.lines.append(kept)
            if self._chars > MAX_CHARS:
                raise LimitReached(f"reading stops after {MAX_CHARS:,} characters")

    def add_table(self, rows: Iterable[Sequence[str]]) -> None:
        """The headings are the first row that is more than half full, since a title may stand above them."""
        rows = iter(rows)
        first = list(islice(rows, _ROWS_BEFORE_HEADINGS))
        half_full = max([2, *map(_filled, first)]) / 2
        table: list[int] = []
        after_gap = had_digits = False
        for row in chain(first, rows):
            if not _filled(row):
                after_gap = True
                continue
            line = " | ".join(map(self._cell, row)).rstrip()
            while line.endswith(" |"):
                line = line[:-2].rstrip()
            if _filled(row) > (1 if table else half_full):
                has_digits = any(map(str.isdigit, line))
                if not table or (after_gap and had_digits and not has_digits):  # a second table, further down
                    table = [self.position, self.position]
                    self.content.tables.append(table)
                after_gap, had_digits = False, has_digits
            self.add(line)
            if table:
                table[1] = self.position

    def _cell(self, text: str) -> str:
        text = " ".join(text.split())
        return self.mask(text).replace("|", "\\|") if "|" in text else text


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
