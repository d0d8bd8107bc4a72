"""The numbers in a column of text, with a decimal point or a decimal comma."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

_AMOUNT = re.compile(
    r"([-−]?)([^\w\s.,-]{0,2}|[A-Z]{3}) ?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d{1,18})(?:\.\d+)?)( ?\D{0,12})"
)
_SWAP_MARKS = str.maketrans(".,", ",.")


class Amount(NamedTuple):
    unit: str
    size: Decimal


def is_amount(text: str) -> bool:
    return bool(_with_point(text) or _with_comma(text))


def amounts_in(cells: Mapping[int, str]) -> dict[int, Amount] | None:
    """By row. The other cells decide what 1.200 means, and None says that they do not."""
    point = {row: found for row, text in cells.items() if (found := _with_point(text))}
    comma = {row: found for row, text in cells.items() if (found := _with_comma(text))}
    unsure = [row for row in point.keys() & comma.keys() if point[row].size != comma[row].size]
    shows_point, shows_comma = bool(point.keys() - comma.keys()), bool(comma.keys() - point.keys())
    if unsure and shows_point == shows_comma:
        # Where nothing decides, 1,200 is thousands. A column of nothing but 1.200s adds up either way.
        has_points = any(point[row].size < comma[row].size for row in unsure)
        if shows_point or (has_points and len(unsure) < len(point)):
            return None
    either = point | comma if shows_comma and not shows_point else comma | point
    return dict(sorted(either.items()))


def _with_point(text: str) -> Amount | None:
    found = _AMOUNT.fullmatch(text)
    if not found or re.match(r"0\d", found[3]):
        return None
    size = Decimal(found[3].replace(",", ""))
    unit = found[2] + re.sub("[.,]", "", found[4]).strip().removesuffix("s")
    return Amount(unit, -size if found[1] else size)


def _with_comma(text: str) -> Amount | None:
    return _with_point(text.translate(_SWAP_MARKS))
