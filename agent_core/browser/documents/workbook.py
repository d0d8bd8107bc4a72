"""An Excel workbook, one table for each sheet."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from agent_core.browser.documents.cell_formats import formatted
from agent_core.browser.documents.content import ContentWriter, Unreadable

MAX_UNPACKED_MB = 250
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # what Office wraps an encrypted workbook in


def read_workbook(path: Path, writer: ContentWriter) -> None:
    with path.open("rb") as file:
        if file.read(4) == _COMPOUND_FILE:
            raise Unreadable("it is encrypted with a password, or is in Excel's old format")
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_MB * 1_000_000:
            raise Unreadable(f"it is too large: it unpacks to more than the limit of {MAX_UNPACKED_MB} MB")
        settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    # A program that cannot calculate stores 0 as each result, and asks Excel to calculate on opening.
    zero_is_unknown = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
    results, formulas = (load_workbook(path, read_only=True, data_only=only) for only in (True, False))
    for sheet in results.worksheets:
        writer.add(f"## Sheet: {sheet.title}{' (hidden)' * (sheet.sheet_state != 'visible')}")
        writer.add_table(_rows(sheet, formulas[sheet.title], zero_is_unknown))


def _rows(results: Any, formulas: Any, zero_is_unknown: bool) -> Iterator[list[str]]:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # some programs state too small a size
    for row in zip(results.iter_rows(), formulas.iter_rows(), strict=True):
        yield [_cell(result, source, zero_is_unknown) for result, source in zip(*row, strict=True)]


def _cell(result: Any, source: Any, zero_is_unknown: bool) -> str:
    is_missing = result.value is None and result.data_type != "str"
    if source.data_type == "f" and (is_missing or (zero_is_unknown and result.value == 0)):
        return f"(result unknown: {getattr(source.value, 'text', source.value)})"
    return "" if result.value is None else formatted(result.value, result.number_format or "General")
