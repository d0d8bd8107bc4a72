import math
import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest
from rich.console import Console

from storage.records import Call, Miss, Tokens
from tui.dashboard import charts


def call(n, uncached, read, write, **fields):
    return Call(
        "run", n, 0, state="done", tokens=Tokens(uncached, read, write, cache_reported=True), **fields
    )


def painted(lines):
    """Eighths of a cell, by the number of their colour."""
    eighths, console = Counter(), Console()
    for line in lines:
        for segment in line.render(console):
            for sign in segment.text:
                if (height := " ▁▂▃▄▅▆▇█".find(sign)) > 0:
                    eighths[segment.style.color.number] += height
                    if segment.style.bgcolor:
                        eighths[segment.style.bgcolor.number] += 8 - height
    return eighths


BLUE, AMBER, PURPLE = 4, 3, 5


@pytest.mark.parametrize(("uncached", "read", "write"), [(0, 950, 50), (900, 100, 0), (300, 400, 300)])
def test_the_painted_area_is_true_to_the_tokens(uncached, read, write):
    calls = [call(n, uncached * n, read * n, write * n) for n in range(1, 51)]
    area = painted(charts.prompt_bars(calls, 60, 12, plain=False))
    shares = [area[colour] / area.total() for colour in (PURPLE, BLUE, AMBER)]
    assert shares == pytest.approx([uncached / 1000, read / 1000, write / 1000], abs=0.02)


def test_one_miss_among_a_thousand_calls_is_not_hidden():
    calls = [call(n, 0, 10_000, 0) for n in range(1, 1001)]
    calls[612] = call(613, 0, 0, 10_000, miss=Miss("expired", "", None, 10_000))
    lines = charts.prompt_bars(calls, 40, 6, plain=False)
    assert lines[0].plain.count("×") == 1
    assert painted(lines)[AMBER] == 5 * 8


def test_without_colour_the_layers_differ_in_shade():
    lines = charts.prompt_bars([call(1, 100, 100, 100)], 20, 4, plain=True)
    assert [line.plain[charts.AXIS_WIDTH] for line in lines[1:]] == ["▒", "█", "░"]


def test_bars_keep_to_their_size_whatever_the_calls():
    chance = random.Random(1)
    for _ in range(150):
        sizes = [[chance.choice([0, 1, 900, 10**9]) for _ in range(3)] for _ in range(chance.randrange(30))]
        calls = [call(n, *size) for n, size in enumerate(sizes, 1)]
        width, height = chance.randrange(40), chance.randrange(9)
        lines = charts.prompt_bars(calls, width, height, plain=chance.random() < 0.3, cursor=2)
        assert len(lines) == height
        assert all(line.cell_len <= width for line in lines)


def test_points_that_would_abort_plotext_are_left_out():
    points = [(0, 0), (1, math.nan), (2, math.inf), (3, -1e9), (4, 5)]
    lines = charts.lines([charts.Series(points, "blue")], 30, 5, "{:g}".format, "{:g}".format)
    assert lines[0].plain.split()[0] == "5"
    assert lines[-1].plain.split() == ["0", "2", "4"]


@pytest.mark.parametrize(("days", "width"), [(1, 76), (7, 76), (30, 76), (30, 196), (400, 76)])
def test_the_latest_day_has_its_date_under_the_middle_of_its_bar(days, width):
    last = date(2026, 12, 29)
    bars = [charts.DayBar(last - timedelta(ago), Decimal(ago == 0)) for ago in reversed(range(days))]
    *_, foot, dates = (line.plain for line in charts.day_bars(bars, width, 6, plain=False))
    assert dates.index("12-29") + 2 == (foot.index("█") + foot.rindex("█")) // 2
    assert len(dates) <= width
