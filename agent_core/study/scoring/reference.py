"""The right answers: a table with a header and one row an item, as people and spreadsheets save it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from agent_core.config.spreadsheets import DELIMITERS, BadLine, Row, check_width, filled_rows, reading
from agent_core.errors import SetupError
from agent_core.study.scoring.notation import Notation, Unclear
from agent_core.study.scoring.terms import Terms, is_number, terms
from storage.records import Json

MAX_FACTS = 20_000
MAX_CELL_CHARS = 2000
_ABOVE_HEADER = 3  # rows of titles and notes that may be as wide as the table
_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True, slots=True)
class Reference:
    columns: tuple[str, ...]
    items: tuple[tuple[str, ...], ...]  # the first cell names the item; an empty cell is no fact

    @property
    def total(self) -> int:
        return sum(bool(cell) for item in self.items for cell in item)

    def to_json(self) -> Json:
        return {"columns": self.columns, "items": self.items}

    @classmethod
    def from_json(cls, stored: Json) -> "Reference":
        return cls(tuple(stored["columns"]), tuple(map(tuple, stored["items"])))


def read_reference(path: Path) -> Reference:
    with reading(path) as text:
        delimiter = max(DELIMITERS, key=lambda delimiter: _evenness(text, delimiter))
        rows = _from_header_on(filled_rows(text, delimiter, strict=True))
        if len(rows) < 2:
            raise SetupError(f"{path} has no items: it needs a header, then one row an item")
        if sum(len(row.cells) for row in rows[1:]) > MAX_FACTS:
            raise SetupError(f"{path} has more than the limit of {MAX_FACTS:,} facts")
        return _reference(rows[0], rows[1:], delimiter)


def _usual_width(rows: list[Row]) -> int:
    """One, unless most rows have several cells. The first few may be a title, so they are let off."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    narrow = sum(len(row.cells) == 1 for row in rows[_ABOVE_HEADER:])
    if widths.total() < 2 or widths.total() < narrow:
        return 1
    return max(widths, key=lambda width: (widths[width], -width))


def _evenness(text: str, delimiter: str) -> tuple[int, bool]:
    """How many rows it splits. Of two that split as many, a comma is likelier to be in the cells."""
    rows = filled_rows(text[:50_000], delimiter)
    split = sum(len(row.cells) > 1 for row in rows) if _usual_width(rows) > 1 else 0
    return split, delimiter == "," and not split


def _from_header_on(rows: list[Row]) -> list[Row]:
    """Titles and notes above the header are narrower than the table, or a clear header follows them."""
    width = _usual_width(rows)
    rows = rows[next((n for n, row in enumerate(rows) if len(row.cells) >= width), 0) :]
    for n, row in enumerate(rows[1 : _ABOVE_HEADER + 1], 1):
        if (row.follows_gap or any(map(is_number, rows[n - 1].cells))) and _heads(rows[n:]):
            return rows[n:] if not _heads(rows[:n]) else rows
    if width == 1 and [row.follows_gap for row in rows[1:3]] == [True, False]:
        raise BadLine(
            rows[0].line, "this could be a title or the header: remove it, or the empty row after it"
        )
    return rows


def _heads(rows: list[Row]) -> bool:
    """Whether the first row is all words, over a column that is all numbers."""
    if len(rows) < 2 or any(map(is_number, rows[0].cells)):
        return False
    return any(
        terms(name) and all(is_number(row.cell(column)) for row in rows[1:])
        for column, name in enumerate(rows[0].cells)
    )


def _reference(header: Row, rows: list[Row], delimiter: str) -> Reference:
    names = [name.casefold() for name in header.cells]
    rows = [row for row in rows if [cell.casefold() for cell in row.cells] != names]
    for cell in header.cells:
        if is_number(cell) and not re.fullmatch(r"(19|20)\d\d(-\d\d)*", cell):
            raise BadLine(header.line, f"{cell!r} is not a column's name: start the table with a header")
    for row in rows:
        _check_shape(header, row)
    columns = [[row.cell(n) if terms(row.cell(n)) else "" for row in rows] for n in range(len(names))]
    kept = [n for n, column in enumerate(columns) if any(column)]
    if not kept:
        raise BadLine(header.line, "the header has no items under it")
    for n in kept:
        if not names[n]:
            raise BadLine(header.line, f"column {n + 1} has no name: name it, or remove it")
    items = tuple(zip(*(_plain(columns[n], rows, delimiter) for n in kept), strict=True))
    _check_names(items, rows)
    _check_for_totals(items, rows[-1])
    return Reference(tuple(header.cells[n] for n in kept), items)


def _check_shape(header: Row, row: Row) -> None:
    check_width(header, row)
    if len(row.cells) == 1 < len(header.cells):
        raise BadLine(row.line, f"{row.cells[0][:60]!r} has no facts beside it: remove notes from the table")
    for cell in row.cells:
        if len(cell) > MAX_CELL_CHARS:
            raise BadLine(row.line, f"a cell is longer than the limit of {MAX_CELL_CHARS:,} characters")


def _plain(column: list[str], rows: list[Row], delimiter: str) -> Iterator[str]:
    notation = Notation(column, delimiter)
    for cell, row in zip(column, rows, strict=True):
        try:
            yield notation.plain(cell)
        except Unclear as problem:
            raise BadLine(row.line, str(problem)) from None


def _check_names(items: tuple[tuple[str, ...], ...], rows: list[Row]) -> None:
    lines: dict[Terms, int] = {}
    for (name, *_), row in zip(items, rows, strict=True):
        if not name:
            raise BadLine(row.line, "the first cell is empty, but it must name the item")
        if lines.setdefault(terms(name), row.line) != row.line:
            raise BadLine(
                row.line,
                f"{name[:60]!r} is also on line {lines[terms(name)]}: the first column must tell items apart",
            )


def _check_for_totals(items: tuple[tuple[str, ...], ...], row: Row) -> None:
    """As an item, it would make every answer that leaves the sums out incorrect."""
    *above, last = items
    if " ".join(terms(last[0])) in _TOTALS and any(
        _amount(cell) and _amount(cell) == sum(_amount(item[n]) for item in above)
        for n, cell in enumerate(last)
    ):
        raise BadLine(
            row.line, f"{last[0]!r} adds up the rows above: remove it, or rename it to score it as an item"
        )


def _amount(cell: str) -> Decimal:
    number = " ".join(terms(cell))
    return Decimal(number if re.fullmatch(r"-?\d+(\.\d+)?", number) else 0)
