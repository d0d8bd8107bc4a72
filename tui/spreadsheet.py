"""CSV in which text from pages, models and users stays text when a spreadsheet opens it."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from tui.text import clean

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(out: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Text is always quoted, so that a spreadsheet that splits at semicolons cannot start a cell inside it.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = clean(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
