"""One run at a glance. As the pane shrinks, the least needed lines go first."""

from typing import Literal

from rich.text import Text
from textual.content import Content

from storage.database import StorageError
from storage.records import Call, Run
from tui.dashboard import charts, labels
from tui.dashboard.labels import Gauge, figure, fitted, joined, left_and_right, styled
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import MUTED, READ, UNCACHED, WARNING, WRITE
from tui.dashboard.widgets.lines import Lines
from tui.text import count, dollars, duration, one_line, repair_words

ROOMY = 12  # lines
LOWEST_CHART = 4
GAUGE_WIDTH = 27
CHARTS_KEPT = 4


class RunPane(Lines):
    def __init__(self, store: RunStore, *, id: str | None = None) -> None:
        super().__init__(id=id, classes="framed")
        self.store = store
        self.trace: Trace | None = None
        self.cursor: int | None = None  # the call to point at
        self.title: Literal["task", "policy", "both"] = "task"
        self._charts: dict[str, tuple[tuple[object, ...], list[Text]]] = {}  # by run
        self._titled: object = None

    def show(self, trace: Trace | None, cursor: int | None = None) -> None:
        is_new, self.trace, self.cursor = trace is not self.trace, trace, cursor
        if trace and is_new and not trace.has_all_calls:
            self.run_worker(self._load_calls(trace))
        self._frame(trace.run if trace else None)
        self.redraw()

    async def _load_calls(self, trace: Trace) -> None:
        try:
            if trace is self.trace:
                await self.store.load_all_calls(trace)
        except StorageError as error:
            self.notify(one_line(str(error)), severity="error", markup=False)
        self.redraw()

    def on_resize(self) -> None:
        self._frame(self.trace.run if self.trace else None)

    def _frame(self, run: Run | None) -> None:
        self.set_class(bool(run and run.drift and run.is_live), "-drifting")
        titles = self._titles(run, self.size.width - 2) if run else ("", "")
        if titles != self._titled:
            self._titled = titles
            self.border_title, self.border_subtitle = Content.styled(titles[0], "bold"), Content(titles[1])

    def _titles(self, run: Run, width: int) -> tuple[str, str]:
        policy = labels.policy(run)
        title = {"task": [run.task], "policy": [policy], "both": [policy, run.task]}[self.title]
        facts = [policy * (self.title == "task"), labels.model_name(run), "simulated" * run.simulated, run.id]
        while len(facts) > 2 and len(joined(*facts)) > width:
            del facts[0]
        return joined(*title).plain, joined(*facts).plain

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(self.trace, width, height) if self.trace else []

    def has_drawn(self, trace: Trace) -> bool:
        drawn_for, _ = self._charts.get(trace.run.id, ((), []))
        return not trace.calls or drawn_for[:1] == (trace.version,)

    def prepare(self, trace: Trace) -> None:
        """Draw a run's chart ahead of its being shown."""
        if self.size.area:
            self._draw(trace, *self.size)

    def _draw(self, trace: Trace, width: int, height: int) -> list[Text]:
        run, now, is_roomy = trace.run, self.store.now(), height >= ROOMY
        head = [labels.tags(run)] if is_roomy and run.tags else []
        head += [joined(labels.status(run), labels.activity(run), gap="  "), _money(trace, now, width)]
        notes = labels.alerts(run, now)
        if run.choice:
            notes.append(Text.assemble(("auto chose ", MUTED), styled(run.choice)))
        if miss := _last_miss(trace.calls, self.cursor or run.calls):
            notes.append(miss)
        foot = [self._legend(trace, width)] if height >= 10 else []
        foot += notes[: 3 if is_roomy else 1]
        foot += _gauges(labels.gauges(run, now), width, 2 if is_roomy else 1)
        foot = foot[: max(1, height - len(head) - LOWEST_CHART)]
        return [*head, *self._bars(trace, width, height - len(head) - len(foot)), *foot]

    def _bars(self, trace: Trace, width: int, height: int) -> list[Text]:
        if not trace.calls or not trace.has_all_calls:
            waiting = "Waiting for the first call" if trace.run.is_live else "No call was made"
            middle = styled("" if trace.run.calls else waiting, MUTED)
            middle.align("center", width)
            return [middle if y == height // 2 else Text() for y in range(height)]
        key = trace.version, width, height, self.cursor
        drawn_for, bars = self._charts.pop(trace.run.id, ((), []))
        if drawn_for != key:
            bars = charts.prompt_bars(trace.calls, width, height, plain=self.app.no_color, cursor=self.cursor)
        self._charts = dict([*self._charts.items(), (trace.run.id, (key, bars))][-CHARTS_KEPT:])
        return bars

    def _legend(self, trace: Trace, width: int) -> Text:
        """The exact figures of one call, since a thin layer may not show in the chart."""
        done = (c for c in reversed(trace.calls) if c.state == "done" and c.n <= (self.cursor or c.n))
        if not (call := next(done, None)):
            return Text()
        tokens = call.tokens
        layers = [
            (READ, tokens.cache_read, "read"),
            (WRITE, tokens.cache_write, "written"),
            (UNCACHED, tokens.uncached, "uncached"),
        ]
        if not tokens.cache_reported:
            layers = [(MUTED, tokens.prompt, "sent, cache not reported")]
        keys = [
            Text.assemble(charts.swatch(colour, self.app.no_color), " ", figure(count(size), label, ""))
            for colour, size, label in layers
        ]
        left = joined(*keys, gap="  ")
        number = styled(f"call {call.n}", MUTED)
        return left_and_right(left, number, width) if len(left) + len(number) < width else left


def _money(trace: Trace, now: float, width: int) -> Text:
    run, rate = trace.run, trace.spend_per_minute(now)
    return fitted(
        width,
        styled(labels.cost(run), "bold"),
        labels.cached(run.tokens),
        figure(dollars(run.wasted), "lost", WARNING) if run.wasted else None,
        styled(repair) if (repair := repair_words(run.repair_saving, run.repaired)) else None,
        figure(dollars(run.no_cache_cost), "with no cache", "") if run.no_cache_cost else None,
        figure(dollars(rate), "a minute", "") if rate else None,
        None if run.is_live else styled(duration(run.elapsed(now)), MUTED),
        figure(dollars(run.pending_cost, True), "in flight", "") if run.pending_cost else None,
    )


def _last_miss(calls: list[Call], up_to: int) -> Text | None:
    for call in reversed(calls):
        if call.miss and call.n <= up_to:
            where = styled(f"call {call.n}, {call.miss.where}", MUTED)
            return joined(labels.call_remark(call), dollars(call.miss.wasted), where)
    return None


def _gauges(gauges: list[Gauge], width: int, most_lines: int) -> list[Text]:
    if not gauges:
        return []
    fits = max(1, width // GAUGE_WIDTH)
    line_count = min(most_lines, -(-len(gauges) // fits))
    across = min(max(2, fits), -(-len(gauges) // line_count))
    # Where not all fit, those nearest to their limit stay.
    kept = sorted(gauges, key=lambda gauge: gauge.share, reverse=True)[: across * line_count]
    cells = [_gauge(gauge, (width + 2) // across - 2) for gauge in gauges if gauge in kept]
    return [joined(*cells[start : start + across], gap="  ") for start in range(0, len(cells), across)]


def _gauge(gauge: Gauge, width: int) -> Text:
    figures = f"{gauge.used}/{gauge.limit}"
    if width < len(gauge.label) + len(figures) + 5:
        figures = f"{gauge.share:.0%}"
    bar = gauge.bar(max(0, width - len(gauge.label) - len(figures) - 2))
    is_near = gauge.share >= labels.NEAR_LIMIT
    return Text.assemble((gauge.label, MUTED), " ", bar, " ", (figures, gauge.colour if is_near else ""))
