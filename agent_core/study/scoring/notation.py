"""Numbers and dates in a reference that could be read two ways. Their column settles it, or nothing does."""

import re
from collections.abc import Sequence
from decimal import Decimal

from agent_core.study.scoring.terms import is_number

_THREE_PLACES = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}\D*")
_DECIMAL_MARK = re.compile(r"\D*[\d.,]*\d([.,])(?:\d\d?|\d{4,})\D*")
_DATE = re.compile(r"([0-3]?\d)([/.-])([0-3]?\d)\2(\d{4})")
_EXPONENT = re.compile(r"-?\d[.,]?(\d*)E([+-]\d\d)")
_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|##+)")
_SHOWN_IN_FULL = 11  # a spreadsheet shortens numbers from this power of ten on


class Unclear(Exception):
    """The message names the value and the fix."""


class Notation:
    def __init__(self, column: Sequence[str], delimiter: str) -> None:
        self._marks = {found[1] for cell in column if (found := _DECIMAL_MARK.fullmatch(cell))}
        if not self._marks and delimiter != ";":
            self._marks = {"."}
        dates = [found for cell in column if (found := _DATE.fullmatch(cell))]
        self._is_day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        self._is_month_first = any(int(date[3]) > 12 for date in dates)

    def plain(self, cell: str) -> str:
        exponent = _EXPONENT.fullmatch(cell)
        if _ERROR.fullmatch(cell) or (
            exponent and int(exponent[2]) >= max(_SHOWN_IN_FULL, len(exponent[1]) + 1)
        ):
            raise Unclear(f"a spreadsheet has put {cell!r} in place of a value: enter it as text")
        if exponent:
            return f"{Decimal(cell.replace(',', '.')):f}"
        if date := _DATE.fullmatch(cell):
            if self._is_day_first == self._is_month_first and int(date[1]) != int(date[3]):
                raise Unclear(f"{cell!r} could start with the day or the month: write dates as 2026-12-31")
            day, month = (date[1], date[3]) if self._is_day_first else (date[3], date[1])
            return f"{date[4]}-{int(month):02}-{int(day):02}"
        if (number := _THREE_PLACES.fullmatch(cell)) and is_number(cell):
            if len(self._marks) != 1:
                raise Unclear(f"{cell!r} could be a whole number or a fraction: write it as 1234 or 1.2340")
            return cell.replace(number[1], "." if number[1] in self._marks else "")
        return cell
