"""Several runs over the same axes."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import accumulate
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from storage.records import Call, Run
from tui.dashboard import charts, labels
from tui.dashboard.labels import joined, styled
from tui.dashboard.screens.inspector import INSPECT, RunListScreen
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import MUTED, SERIES
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.columns import cost_cell
from tui.dashboard.widgets.lines import Drawing, Lines
from tui.dashboard.widgets.table import Column, Table
from tui.text import cache_share, count, dollars, duration

MOST_COMPARED = len(SERIES)
Points = list[tuple[float, float]]


def _spent(calls: list[Call]) -> Points:
    priced = [call for call in calls if call.cost is not None and call.state != "pending"]
    sums = accumulate(float(call.cost or 0) for call in priced)
    return [(call.n, total) for call, total in zip(priced, sums, strict=True)]


def _prompts(calls: list[Call]) -> Points:
    return [(call.n, call.tokens.prompt) for call in calls if call.state == "done"]


def _shares(calls: list[Call]) -> Points:
    shares = ((call.n, call.tokens.cache_share) for call in calls if call.state == "done")
    return [(n, share) for n, share in shares if share is not None]


class CompareScreen(RunListScreen):
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "dismiss", "back", tooltip="Back"),
        INSPECT,
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]

    def __init__(self, store: RunStore, runs: list[Run]) -> None:
        super().__init__(store)
        self._traces = [store.follow(run) for run in runs]
        self._versions: list[int] = []
        self.table: Table[Trace] = Table(self._columns(), lambda trace: trace.run.id, moved=self.redraw)
        self.table.styles.height = len(runs) + 1

    def compose(self) -> ComposeResult:
        hint = styled("ratios are to the selected run", MUTED)
        yield TitleBar(self.store, lambda: joined(styled("Compare", "bold"), hint))
        yield self.table
        with Container(id="overlays"):
            money = partial(self._overlay, _spent, lambda y: dollars(Decimal(y)))
            label = " (simulated)" if any(trace.run.simulated for trace in self._traces) else ""
            yield Drawing(money, f"Cost so far{label}", id="spent")
            yield Drawing(partial(self._overlay, _prompts, count), "Prompt tokens", id="prompts")
            yield Drawing(partial(self._overlay, _shares, "{:.0%}".format), "Read from cache", id="shares")
        yield KeyBar(self.usable_keys)

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        for trace in self._traces:
            await self.store.load_all_calls(trace)
        self.redraw()

    @property
    def selected(self) -> Run | None:
        return self.table.selected.run if self.table.selected else None

    def _columns(self) -> list[Column[Trace]]:
        def key(trace: Trace) -> Text:
            place = self._traces.index(trace)
            return styled(f"{place + 1} ━━", f"bold {SERIES[place]}")

        def ratio(trace: Trace) -> str:
            base = self.selected
            return labels.ratio(trace.run.cost, base.cost if base else None)

        # A ratio misleads where the reader cannot see that the models differ.
        has_one_model = len({trace.run.model for trace in self._traces}) == 1
        return [
            Column("", 4, key),
            Column("policy", 12, lambda t: labels.policy(t.run)),
            Column("model", 17, lambda t: labels.model_name(t.run), needs=100 * has_one_model),
            Column("status", 13, lambda t: labels.status(t.run), needs=100 * (not has_one_model)),
            Column("calls", 5, lambda t: str(t.run.calls), right=True, needs=82 * (not has_one_model)),
            Column("cached", 12, lambda t: cache_share(t.run.tokens), right=True),
            Column("cost", 12, lambda t: cost_cell(t.run), right=True),
            Column("ratio", 7, ratio, right=True),
            Column("lost", 7, lambda t: dollars(t.run.wasted), right=True, needs=110),
            Column("time", 7, lambda t: duration(t.run.elapsed(self.store.now())), right=True, needs=118),
            Column("task", 10, lambda t: styled(t.run.task, MUTED), grows=True, needs=140),
        ]

    def _overlay(
        self, points: Callable[[list[Call]], Points], label: Callable[[float], str], width: int, height: int
    ) -> list[Text]:
        series = [
            charts.Series(points(trace.calls), SERIES[place], str(place + 1))
            for place, trace in enumerate(self._traces)
        ]
        series.append(series.pop(self.table.index))  # where lines coincide, the selected run's shows
        return charts.lines(series, width, height, lambda n: f"call {n:.0f}" if n else "0", label)

    def redraw(self) -> None:
        self.table.show(self._traces)
        versions = [self.table.index, *(trace.version for trace in self._traces)]
        for widget in self.query(Lines):
            if versions != self._versions or not isinstance(widget, Drawing):
                widget.redraw()
        self._versions = versions
