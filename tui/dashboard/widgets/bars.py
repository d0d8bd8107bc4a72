"""The lines at the top and bottom of a screen."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from rich.text import Text
from textual.binding import Binding

from storage.filters import ACTIVITIES
from storage.queries import Total
from storage.records import Run, Study, Tokens
from tui.dashboard import charts, labels
from tui.dashboard.labels import figure, fitted, joined, left_and_right, styled
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import ACCENT, BAD, MUTED, WARNING
from tui.dashboard.widgets.lines import Lines
from tui.text import dollars, one_line


class TitleBar(Lines):
    def __init__(self, store: RunStore, heading: Callable[[], Text]) -> None:
        super().__init__()
        self.store = store
        self.has_legend = False  # for panes too small to hold their own
        self._heading = heading

    def draw(self, width: int, height: int) -> list[Text]:
        problem = self.store.problem
        heading = styled(f"! {problem}", f"bold {BAD}") if problem else self._heading()
        left = Text.assemble(("cachewatch  ", f"bold {ACCENT}"), heading)
        mode = styled("read-only" if self.store.database.read_only else "", f"bold {WARNING}")
        right = joined(charts.legend(self.app.no_color) if self.has_legend else None, mode, gap="  ")
        return [left_and_right(left, right if len(left) + len(right) < width else mode, width)]


def status_counts(runs: list[Run]) -> Text:
    drifting = sum(bool(run.drift) for run in runs if run.is_live)
    waiting = sum(bool(run.approval) for run in runs)
    states = Counter(map(labels.state, runs))
    return joined(
        Text.assemble((f" {waiting} TO APPROVE ", f"bold reverse {WARNING}")) if waiting else None,
        Text.assemble((f" {drifting} DRIFTING ", f"bold reverse {BAD}")) if drifting else None,
        *(figure(str(number), state) for state, number in sorted(states.items(), key=_live_first)),
        gap="  ",
    )


def progress(study: Study, runs: list[Run]) -> Text:
    """A study queues all its runs at once. A run that was cut off counts only through its next attempt."""
    latest = {run.study_cell: run for run in runs if run.study_id == study.id}.values()
    ended = sum(not run.is_live and run.status != "interrupted" for run in latest)
    bar = labels.bar(ended / max(1, len(latest)), 12, ACCENT)
    return joined(styled(one_line(study.name, 24), "bold"), bar, f"{ended}/{len(latest)}", gap=" ")


def _live_first(entry: tuple[str, int]) -> tuple[bool | str, ...]:
    return *(entry[0] != state for state in ("running", "paused", *ACTIVITIES)), entry[0]


def sums(totals: Sequence[Total], width: int, *more: Text | None) -> Text:
    """Real dollars, then simulated ones. What was lost is of the real runs, if there are any."""
    if not totals:
        return Text()
    spent = [
        figure(_spent(total), "simulated" if total.simulated else "spent", "" if place else "bold")
        for place, total in enumerate(totals)
    ]
    wasted = totals[0].wasted
    lost = figure(dollars(wasted), "lost to misses", f"bold {WARNING}") if wasted else None
    return fitted(width, *spent, lost, *more)


def _spent(total: Total) -> str:
    known = dollars(total.cost if total.unpriced < total.runs else None, total.estimated)
    return f"{known} + unknown" if 0 < total.unpriced < total.runs else known


def _total(runs: list[Run], costs: list[Decimal | None]) -> Total:
    known = [cost for cost in costs if cost is not None]
    is_estimate, wasted = any(run.estimated for run in runs), sum((run.wasted for run in runs), Decimal(0))
    return Total(
        runs[0].simulated, len(runs), sum(known, Decimal(0)), len(runs) - len(known), is_estimate, wasted
    )


class Totals(Lines):
    """Sums over the runs on show. Simulated dollars are never added to real ones."""

    def __init__(self, traces: Callable[[], Sequence[Trace]], now: Callable[[], float]) -> None:
        super().__init__()
        self._traces, self._now = traces, now

    def draw(self, width: int, height: int) -> list[Text]:
        traces, now = self._traces(), self._now()
        kinds = [[t.run for t in traces if t.run.simulated == simulated] for simulated in (False, True)]
        if not (kinds := [runs for runs in kinds if runs]):
            return []
        runs = kinds[0]
        rate = sum(
            (t.spend_per_minute(now) for t in traces if t.run.simulated == runs[0].simulated), Decimal(0)
        )
        counters = [run.tokens for run in runs if run.tokens.cache_reported] or [run.tokens for run in runs]
        read, prompt = sum(one.cache_read for one in counters), sum(one.prompt for one in counters)
        no_cache = replace(_total(runs, [run.no_cache_cost for run in runs]), estimated=False)
        line = sums(
            [_total(kind, [run.cost for run in kind]) for kind in kinds],
            width,
            labels.cached(Tokens(prompt - read, read, cache_reported=counters[0].cache_reported)),
            figure(dollars(rate), "a minute") if rate else None,
            figure(_spent(no_cache), "with no cache"),
        )
        return [line]


class KeyBar(Lines):
    """The keys that work just now, as many as fit. Help and quit always show."""

    def __init__(self, bindings: Callable[[], Iterable[Binding]]) -> None:
        super().__init__()
        self._usable = bindings

    def draw(self, width: int, height: int) -> list[Text]:
        always = joined(hint("?", "help"), hint("q", "quit"), gap="  ")
        keys = [hint(self.app.get_key_display(key), key.description) for key in self._usable()]
        return [left_and_right(fitted(width - len(always) - 2, *keys, gap="  "), always, width)]


def hint(key: str, meaning: str) -> Text:
    return Text.assemble((key, f"bold {ACCENT}"), (f" {meaning}", MUTED))
