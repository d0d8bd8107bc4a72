"""Reading CSV as people and spreadsheets save it."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agent_core.config.files import read_text
from agent_core.errors import SetupError

DELIMITERS = "\t;,"


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]  # up to the last that is filled
    follows_gap: bool

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class BadLine(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@contextmanager
def reading(path: Path) -> Iterator[str]:
    """Gives the file's text, and puts the file's name to any fault found in it."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise SetupError(f"{path} is a workbook: save the sheet as CSV, and name that file")
    try:
        yield read_text(path)
    except csv.Error as error:
        raise SetupError(f"{path} is not valid CSV ({error}): check its quotation marks") from None
    except BadLine as error:
        raise SetupError(f"{path}, {error}") from None


def filled_rows(text: str, delimiter: str, *, strict: bool = False) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows, follows_gap = [], False
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not (reader.line_num == 1 and cells[0].lower().startswith("sep=")):
            rows.append(Row(reader.line_num, cells, follows_gap))
        follows_gap = not cells
    return rows


def check_width(header: Row, row: Row) -> None:
    if len(row.cells) > len(header.cells):
        raise BadLine(
            row.line,
            f"{len(row.cells)} cells, but the header on line {header.line} has {len(header.cells)}: "
            "put a cell that holds the separator in quotation marks",
        )
