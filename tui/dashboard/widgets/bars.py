"""The lines at the top and bottom of a screen."""

from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal

from rich.text import Text
from textual.binding import Binding

from storage.records import Run, Study, Tokens
from tui.dashboard import charts, labels
from tui.dashboard.labels import figure, fitted, joined, left_and_right, styled
from tui.dashboard.store import RunStore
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
    states = Counter("queued" if labels.is_queued(run) else run.status for run in runs)
    return joined(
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


def _live_first(entry: tuple[str, int]) -> tuple[bool, bool, bool, str]:
    return entry[0] != "running", entry[0] != "paused", entry[0] != "queued", entry[0]


class Totals(Lines):
    """Sums over the runs on show. Simulated dollars are never added to real ones."""

    def __init__(self, store: RunStore) -> None:
        super().__init__()
        self.store = store

    def draw(self, width: int, height: int) -> list[Text]:
        traces, now = self.store.shown.values(), self.store.now()
        if not traces:
            return []
        simulated = [trace.run for trace in traces if trace.run.simulated]
        counted = [trace for trace in traces if not trace.run.simulated] or list(traces)
        runs = [trace.run for trace in counted]
        wasted = sum((run.wasted for run in runs), Decimal(0))
        rate = sum((trace.spend_per_minute(now) for trace in counted), Decimal(0))
        reported = [run.tokens for run in runs if run.tokens.cache_reported] or [run.tokens for run in runs]
        is_mixed = 0 < len(simulated) < len(traces)
        line = fitted(
            width,
            figure(_spent(runs), "simulated" if simulated and not is_mixed else "spent"),
            figure(_spent(simulated), "simulated", "") if is_mixed else None,
            labels.cached(sum(reported, Tokens())),
            figure(dollars(wasted), "lost to misses", f"bold {WARNING}") if wasted else None,
            figure(dollars(rate), "a minute") if rate else None,
            figure(_sum([run.no_cache_cost for run in runs]), "with no cache"),
        )
        return [line]


def _spent(runs: list[Run]) -> str:
    return _sum([run.cost for run in runs], any(run.estimated for run in runs))


def _sum(amounts: list[Decimal | None], estimated: bool = False) -> str:
    known = [amount for amount in amounts if amount is not None]
    total = dollars(sum(known, Decimal(0)) if known else None, estimated)
    return f"{total} + unknown" if 0 < len(known) < len(amounts) else total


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
