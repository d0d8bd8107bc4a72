"""Charts as lines of text. All use of plotext is here, on the screen's thread: it has one global figure.

A NaN, or a point far outside the axes, aborts the process inside plotext, so neither is let through.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import plotext
from rich.color import ANSI_COLOR_NAMES
from rich.text import Text

from storage.records import Call
from tui.dashboard.theme import ACCENT, FAINT, MUTED, READ, UNCACHED, WRITE
from tui.text import count, dollars

AXIS_WIDTH = 6
WIDEST_BAR = 5
DOLLARS_WIDTH = 10
WIDEST_DAY = 14
DATE_WIDTH = 5
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_SHADES = {READ: "░", WRITE: "█", UNCACHED: "▒", MUTED: "▓"}  # where there is no colour
IN_FLIGHT = "┊"

Layers = list[tuple[str, int]]  # from the bottom up: a colour, and a size
Point = tuple[int, int, Any]


def swatch(colour: str, plain: bool) -> Text:
    return Text.assemble((_SHADES[colour] if plain else "■", colour))


def legend(plain: bool) -> Text:
    kinds = {READ: "read", WRITE: "written", UNCACHED: "uncached"}
    return Text(" ").join(Text.assemble(swatch(c, plain), (f" {word}", MUTED)) for c, word in kinds.items())


def prompt_bars(
    calls: Sequence[Call], width: int, height: int, *, plain: bool, cursor: int | None = None
) -> list[Text]:
    """Each call's prompt, split into read, written and uncached, under a row of marks."""
    rows, columns = height - 1, width - AXIS_WIDTH
    if rows < 1 or columns < 1 or not calls:
        return [Text()] * max(0, height)
    top = max(1, *(call.tokens.prompt for call in calls))
    groups = _groups(calls, columns)
    span = min(columns, WIDEST_BAR * len(groups))
    fills: dict[tuple[int, str], list[Point]] = {}
    cells: list[Point] = []
    for index, group in enumerate(groups):
        chosen = next((call for call in group if call.n == cursor), None)
        call = chosen or max(group, key=_draw_priority)
        solid, mixed = _stack(call, rows * call.tokens.prompt / top, plain)
        left, right = index * span // len(groups), (index + 1) * span // len(groups)
        for x in range(left, right):
            for level, colour, y, marker in solid:
                fills.setdefault((level, colour), []).append((x, y, marker))
            cells += [(x, y, marker) for y, marker in mixed]
        if mark := (_marker("◆", ACCENT) if chosen else _mark(group)):
            cells.append(((left + right - 1) // 2, rows, mark))

    figure = _figure(columns, height, (0, max(1, columns - 1)), (0, rows))
    for layer in sorted(fills, reverse=True):  # the tallest first, for the lower ones to cover
        figure.draw(_signal(figure, fills[layer]).fillx())
    if cells:
        figure.draw(_signal(figure, cells))
    labels = {height - 1: "0", 1: count(top)}
    return [
        Text.assemble((labels.get(y, "").rjust(AXIS_WIDTH - 1) + " ", MUTED), line)
        for y, line in enumerate(_built(figure))
    ]


def _groups(calls: Sequence[Call], columns: int) -> list[Sequence[Call]]:
    slots = min(len(calls), columns)
    return [calls[a:b] for a, b in pairwise(len(calls) * slot // slots for slot in range(slots + 1))]


def _draw_priority(call: Call) -> tuple[bool, int]:
    """Of calls that share a column, the one that paid most is drawn, so that no miss is hidden."""
    return call.state == "done", call.tokens.prompt - call.tokens.cache_read


def _mark(group: Sequence[Call]) -> Any:
    if any(call.pruned or (call.miss and call.miss.cause == "pruned") for call in group):
        return _marker("▼", MUTED)
    return _marker("×", WRITE) if any(call.miss for call in group) else None


def _stack(call: Call, rows: float, plain: bool) -> tuple[list[tuple[int, str, int, Any]], list[Any]]:
    """A bar as its layers' top rows, and the cells in which a layer ends, split to an eighth."""
    tokens, whole_rows = call.tokens, max(1, round(rows))
    if not tokens.prompt:
        return [], []
    if call.state != "done":  # its split is only a guess
        return [(0, FAINT, whole_rows - 1, _marker(IN_FLIGHT, MUTED))], []
    layers: Layers = [(READ, tokens.cache_read), (WRITE, tokens.cache_write), (UNCACHED, tokens.uncached)]
    if not tokens.cache_reported:
        layers = [(MUTED, tokens.prompt)]
    grain = 1 if plain else 8
    units = _units(layers, max(1, round(rows * grain)))
    # A cell has two colours, so a bar with a thin cap must end on a whole row for the cap to show.
    if len(set(units[-grain:])) > 1:
        units = _units(layers, whole_rows * grain)
    ends = {colour: end for end, colour in enumerate(units, 1)}
    solid = [
        (level, colour, ends[colour] // grain - 1, _marker(_SHADES[colour] if plain else "█", colour))
        for level, (colour, _) in enumerate(layers)
        # plotext is slow for each point, and a layer that fills no whole cell needs none here.
        if colour in ends and ends[colour] // grain * grain - units.index(colour) >= grain
    ]
    mixed = []
    for y in {end // grain for end in ends.values() if end % grain}:
        cell = units[y * grain : (y + 1) * grain]
        upper = max((c for c in cell if c != cell[0]), key=dict(layers).__getitem__, default=None)
        mixed.append((y, _marker(_EIGHTHS[cell.count(cell[0])], cell[0], upper)))
    return solid, mixed


def _units(layers: Layers, height: int) -> list[str]:
    """The colour of each of a bar's `height` equal parts, from the bottom up."""
    sums = [0, *accumulate(size for _, size in layers)]
    bounds = pairwise(round(height * size / sums[-1]) for size in sums)
    return [colour for (colour, _), (a, b) in zip(layers, bounds, strict=True) for _ in range(b - a)]


def recent_shares(calls: Sequence[Call], width: int) -> Text:
    """One cell a call, as tall as the share that was read from cache."""
    line = Text()
    for call in calls[-width:]:
        share = call.tokens.cache_share
        if call.state != "done" or share is None:
            line.append("·", MUTED)
        else:
            line.append(_EIGHTHS[1 + round(share * 5)], WRITE if call.miss or share < 0.5 else READ)
    return line


@dataclass(frozen=True, slots=True)
class Series:
    points: Sequence[tuple[float, float]]
    colour: str
    label: str = ""  # one character, drawn at the end of the line


def lines(
    series: Sequence[Series],
    width: int,
    height: int,
    x_label: Callable[[float], str],
    y_label: Callable[[float], str],
) -> list[Text]:
    """Lines over shared axes that start at zero."""
    finite = [[(max(0, x), max(0, y)) for x, y in one.points if math.isfinite(x + y)] for one in series]
    if width < 16 or height < 3 or not any(finite):
        return [Text.assemble(("Nothing to draw.", MUTED))]
    right = max(x for points in finite for x, _ in points) or 1
    top = max(y for points in finite for _, y in points) or 1
    figure = _figure(width, height, (0, right), (0, top))
    # Calls are whole numbers, so the middle of the x axis is one too.
    for axis, ticks, label in (
        ("x", sorted({0, right // 2, right}), x_label),
        ("y", [0, top / 2, top], y_label),
    ):
        figure.ruler(axis).ticks(ticks, [label(tick) + " " * (axis == "y") for tick in ticks])
    drawn = [(one, points) for one, points in zip(series, finite, strict=True) if points]
    for one, points in drawn:
        xs, ys = zip(*points, strict=True)
        figure.draw(figure.signal(list(xs), list(ys), marker=_marker("braille", one.colour)).lines())
    for one, points in drawn:
        if one.label:
            figure.draw(
                figure.signal([points[-1][0]], [points[-1][1]], marker=_marker(one.label, one.colour))
            )
    return _built(figure)


@dataclass(frozen=True, slots=True)
class DayBar:
    day: date
    cost: Decimal = Decimal(0)
    wasted: Decimal = Decimal(0)


def day_bars(bars: Sequence[DayBar], width: int, height: int, *, plain: bool) -> list[Text]:
    """Each day's cost with its waste at the foot, over a row of dates. The latest days that fit are drawn."""
    rows, columns = height - 1, width - DOLLARS_WIDTH - DATE_WIDTH // 2
    if rows < 1 or columns < 1 or not bars:
        return []
    bars = bars[-columns:]
    top, slot = max(bar.cost for bar in bars), min(WIDEST_DAY, columns // len(bars))
    points: list[Point] = []
    dates, days_apart = "", -(-(DATE_WIDTH + 2) // slot)
    for index, bar in enumerate(bars):
        for y, marker in _day_cells(bar, rows / (top or Decimal(1)), plain):
            points += [(index * slot + x, y, marker) for x in range(max(1, slot - 1))]
        if (len(bars) - 1 - index) % days_apart == 0:  # the latest day always has its date
            middle = DOLLARS_WIDTH + index * slot + max(0, slot - 2) // 2
            dates = dates.ljust(middle - DATE_WIDTH // 2) + f"{bar.day:%m-%d}"
    figure = _figure(columns, rows, (0, max(1, columns - 1)), (0, max(1, rows - 1)))
    if points:
        figure.draw(_signal(figure, points))
    labels = {rows - 1: "$0", 0: dollars(top)}
    chart = [
        Text.assemble((labels.get(y, "").rjust(DOLLARS_WIDTH - 1) + " ", MUTED), line)
        for y, line in enumerate(_built(figure))
    ]
    return [*chart, Text.assemble((dates, MUTED))]


def _day_cells(bar: DayBar, rows_a_dollar: Decimal, plain: bool) -> list[tuple[int, Any]]:
    """From the bottom up. Where there is colour, each part ends to an eighth of a row."""
    grain = 1 if plain else 8
    height = max(round(bar.cost * rows_a_dollar * grain), bar.cost > 0)
    wasted = max(0, min(height, round(bar.wasted * rows_a_dollar * grain)))
    units = [WRITE] * wasted + [READ] * (height - wasted)
    cells = []
    for y, start in enumerate(range(0, height, grain)):
        cell = units[start : start + grain]
        if plain:
            cells.append((y, _marker(_SHADES[cell[0]], cell[0])))
        elif len(cell) == grain and cell[0] != cell[-1]:
            cells.append((y, _marker(_EIGHTHS[cell.count(WRITE)], WRITE, READ)))
        else:
            cells.append((y, _marker(_EIGHTHS[len(cell)], cell[len(cell) // 2])))
    return cells


@cache
def _marker(symbol: str, colour: str, background: str | None = None) -> Any:
    behind = ANSI_COLOR_NAMES[background] if background else None
    return plotext.marker(symbol, plotext.pixel(ANSI_COLOR_NAMES[colour], behind))


def _figure(width: int, height: int, x: tuple[float, float], y: tuple[float, float]) -> Any:
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    figure.axes(False)
    for axis, limits in (("x", x), ("y", y)):
        figure.ruler(axis).lim(*limits)
        figure.ruler(axis).ticks([])
    return figure


def _signal(figure: Any, points: list[Point]) -> Any:
    """plotext is slow for each point, so a level run of equal cells is a line between its ends."""
    given = set(points)
    ends = [(x, y, m) for x, y, m in given if (x - 1, y, m) not in given or (x + 1, y, m) not in given]
    ends.sort(key=itemgetter(1, 0))
    xs, ys, markers = (list(values) for values in zip(*ends, strict=True))
    signal = figure.signal(xs, ys, marker=markers)
    for index, (x, y, marker) in enumerate(ends):
        if (x - 1, y, marker) in given:
            signal.line(index)
    return signal


def _built(figure: Any) -> list[Text]:
    return [Text.assemble(Text.from_ansi(line, style=MUTED)) for line in figure.build().string().splitlines()]
