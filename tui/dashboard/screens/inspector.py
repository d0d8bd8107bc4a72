"""One run in full, live or past: its calls, bill, answer and events, and what it could have cost."""

import asyncio
from decimal import Decimal
from itertools import accumulate
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static, TabbedContent, TabPane

from storage import queries
from storage.records import Call, Run
from tui.dashboard import charts, details, labels
from tui.dashboard.screens import forms
from tui.dashboard.screens.base import CONTROLS, RunScreen
from tui.dashboard.screens.prompt import PromptScreen
from tui.dashboard.store import RunStore
from tui.dashboard.theme import ACCENT
from tui.dashboard.widgets.analyses import AdvicePage, WhatIfPage
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.call_detail import CallDetail
from tui.dashboard.widgets.columns import call_columns
from tui.dashboard.widgets.lines import Drawing
from tui.dashboard.widgets.pane import RunPane
from tui.dashboard.widgets.screenshot import open_in_viewer
from tui.dashboard.widgets.table import Table
from tui.text import clean, dollars, duration

REPLAY_SECONDS = 0.6
PAGE_MARGINS = 5  # the padding and the scrollbar
TABS = ("calls", "cost", "answer", "events", "what-if", "advice")
INSPECT = Binding("enter", "inspect", "inspect", tooltip="Inspect the run, call by call")
_CALL_ACTIONS = ("prompt", "follow", "next_miss", "previous_miss", "replay", "open_screenshot")


class InspectorScreen(RunScreen):
    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "dismiss", "back", tooltip="Back"),
        Binding("enter", "prompt", "prompt", tooltip="Show the call's whole prompt"),
        Binding("right_square_bracket", "next_miss", "next miss", tooltip="Go to the next miss or prune"),
        Binding("f", "follow", "follow", tooltip="Follow a live run's newest call, or stop"),
        Binding("space", "replay", "replay", tooltip="Replay the run call by call, or stop"),
        Binding("o", "open_screenshot", "screenshot", tooltip="Open the screenshot"),
        Binding("c", "copy", "copy answer", tooltip="Copy the answer"),
        Binding("a", "another_model", "another model", tooltip="What if: replay at another model's prices"),
        *CONTROLS,
        Binding("left_square_bracket", "previous_miss", "previous", tooltip="Go to the miss or prune before"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS,
        *(Binding(str(place + 1), f"tab('{tab}')") for place, tab in enumerate(TABS)),
        Binding("left", "sideways(-1)"),
        Binding("right", "sideways(1)"),
    ]

    def __init__(self, store: RunStore, run: Run) -> None:
        super().__init__(store)
        self.trace = store.follow(run)
        self.table: Table[Call] = Table([], lambda call: call.n, id="call-table", moved=self._show_selected)
        self.table.add_class("framed")
        self._overview = RunPane(store, id="overview")
        self._overview.title = "policy"  # the task is in the line above
        self._detail = CallDetail(store.database)
        self._chart = Drawing(self._cost_over_time, "Cost over time", id="cost-chart")
        self._texts = {tab: Static() for tab in ("cost", "answer", "events")}
        self._what_if = WhatIfPage(store.database, self.trace)
        self._analyses = {"what-if": self._what_if, "advice": AdvicePage(store.database, self.trace)}
        # Advice is for the author of an agent; for our own, the what-if names the better policy.
        self._offered = TABS if run.source == "proxy" else TABS[:-1]
        self._tabs = TabbedContent()
        self._bars = TitleBar(store, self._heading), KeyBar(self.usable_keys)
        self._charted = -1
        self._is_stale = self._is_loading = self._is_replaying = self._is_following = False

    def compose(self) -> ComposeResult:
        yield self._bars[0]
        with self._tabs:
            with TabPane("1 Calls", id="calls"):
                yield self._overview
                yield Horizontal(self.table, self._detail)
            with TabPane("2 Cost", id="cost"):
                yield self._chart
                yield VerticalScroll(self._texts["cost"], classes="page", id="bill")
            for place, tab in enumerate(self._offered[2:], 3):
                title = f"{place} {tab.replace('-', ' ').capitalize()}"
                yield TabPane(
                    title, VerticalScroll((self._texts | self._analyses)[tab], classes="page"), id=tab
                )
        yield self._bars[1]

    def on_mount(self) -> None:
        self._tabs.query_one("Tabs").can_focus = False
        self._replay = self.set_interval(REPLAY_SECONDS, self._play_one, pause=True)

    @property
    def selected(self) -> Run:
        return self.trace.run

    def _heading(self) -> Text:
        return labels.joined(labels.styled(self.selected.id, "bold"), self.selected.task)

    def redraw(self) -> None:
        if self.trace.has_all_calls:
            self._list_calls()
        self._overview.show(self.trace, self.table.selected.n if self.table.selected else None)
        for bar in self._bars:
            bar.redraw()
        if self._charted != self.trace.version:
            self._charted = self.trace.version
            self._chart.redraw()
        self._is_stale = True
        if not self._is_loading:
            self._is_loading = True
            self.attempt(self._load())

    def _list_calls(self) -> None:
        table = self.table
        is_opening = not table.columns
        table.columns = call_columns(self.selected, self.trace.calls)
        table.show(list(self.trace.calls))
        if self._is_following or (is_opening and self.selected.is_live):
            table.action_move(len(table.rows))
        newer = len(table.rows) - 1 - table.index if self.selected.is_live else 0
        note = "following" if self._is_following else f"↓ {newer:,} newer" if newer > 0 else None
        if note != table.border_subtitle:
            table.border_subtitle = note

    async def _load(self) -> None:
        """Read what the open tab shows. Moves made meanwhile cost one more round, not one each."""
        try:
            if not self.trace.has_all_calls:
                await self.store.load_all_calls(self.trace)
                self.redraw()
            while self._is_stale and self.is_attached:
                self._is_stale = False
                if (tab := self._tabs.active) == "calls":
                    await self._detail.show(self.trace, self.table.selected)
                elif tab in self._texts and (text := await self._text_of(tab)) != self._texts[tab].content:
                    self._texts[tab].update(text)
        finally:
            self._is_loading = False

    async def _text_of(self, tab: str) -> Text:
        width = self.size.width - PAGE_MARGINS
        if tab == "events":
            return details.event_log(await queries.events(self.store.database, self.selected.id), width)
        if tab == "cost":
            return details.cost_summary(self.selected, self.trace.calls, self.store.now())
        return details.outcome(self.selected, width)

    def _cost_over_time(self, width: int, height: int) -> list[Text]:
        calls = [call for call in self.trace.calls if call.cost is not None and call.state != "pending"]
        sums = accumulate(float(call.cost or 0) for call in calls)
        times = (call.started_at + call.seconds - calls[0].started_at for call in calls)
        points = [(0.0, 0.0), *zip(times, sums, strict=True)] if calls else []
        return charts.lines(
            [charts.Series(points, ACCENT)], width, height, duration, lambda y: dollars(Decimal(y))
        )

    def on_resize(self) -> None:
        if self.is_ready:
            self.redraw()

    def _show_selected(self) -> None:
        self._is_following &= self.table.index == len(self.table.rows) - 1
        self.redraw()

    def on_tabbed_content_tab_activated(self) -> None:
        self.redraw()
        if analysis := self._analyses.get(self._tabs.active):
            analysis.bring_up_to_date()  # only on opening, or a live run would keep it busy
        if pane := self._tabs.active_pane:
            self.set_focus(pane.query("Table, VerticalScroll").first(), scroll_visible=False)

    def why_unavailable(self, action: str) -> str | None:
        if action in _CALL_ACTIONS and self._tabs.is_attached and self._tabs.active != "calls":
            return "That works on the Calls tab: press 1."
        if action == "another_model" and not (self._tabs.is_attached and self._tabs.active == "what-if"):
            return "That works on the What if tab: press 5."
        if action == "next_miss" and self._miss_from(1) is None:
            return "No later call missed or pruned."
        if action == "previous_miss" and self._miss_from(-1) is None:
            return "No earlier call missed or pruned."
        if action == "open_screenshot" and self.selected.source == "proxy":
            return "A proxied run's screenshots are only in its requests: see `cachewatch show --request`."
        if action == "prompt" and not self.table.rows:
            return "No call was made yet."
        if action == "follow" and not (self.selected.is_live or self._is_following):
            return "This run has ended, so no call will come."
        if action == "copy" and not self.selected.answer:
            return "This run has no answer."
        return super().why_unavailable(action)

    def action_tab(self, tab: str) -> None:
        if tab in self._offered:
            self._tabs.active = tab

    def action_sideways(self, by: int) -> None:
        self.action_tab(self._offered[(self._offered.index(self._tabs.active) + by) % len(self._offered)])

    def _miss_from(self, direction: int) -> int | None:
        calls, here = self.table.rows, self.table.index
        places = range(here + direction, len(calls) if direction > 0 else -1, direction)
        return next((calls[place].n for place in places if calls[place].miss or calls[place].pruned), None)

    def action_next_miss(self) -> None:
        self.table.select(self._miss_from(1))

    def action_previous_miss(self) -> None:
        self.table.select(self._miss_from(-1))

    def on_table_opened(self) -> None:
        self.action_prompt()

    def action_prompt(self) -> None:
        if call := self.table.selected:
            self._is_following = False
            self._set_replaying(False)
            self.app.push_screen(PromptScreen(self.store, self.trace, call), self.table.select)

    def action_follow(self) -> None:
        self._is_following = not self._is_following
        self.redraw()

    def action_replay(self) -> None:
        if not self._is_replaying and self.table.index == len(self.table.rows) - 1:
            self.table.action_move(-len(self.table.rows))
        self._set_replaying(not self._is_replaying)

    def _set_replaying(self, is_on: bool) -> None:
        self._is_replaying = is_on
        self.table.border_title = "▶ replaying" if is_on else None
        (self._replay.reset if is_on else self._replay.pause)()

    def _play_one(self) -> None:
        self.table.action_move(1)
        if self.table.index >= len(self.table.rows) - 1:
            self._set_replaying(False)

    def action_another_model(self) -> None:
        self.app.push_screen(forms.another_model(self._what_if.model, self._what_if.price_on))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(clean(self.selected.answer or ""))
        self.say("The answer went to the terminal's clipboard.")

    def action_open_screenshot(self) -> None:
        if jpeg := self._detail.jpeg:
            self.attempt(self._open(jpeg))
        else:
            self.say("There is no screenshot up to this call.")

    async def _open(self, jpeg: bytes) -> None:
        self.app.notify(await asyncio.to_thread(open_in_viewer, jpeg), markup=False)


class RunListScreen(RunScreen):
    """A screen from which the selected run can be inspected."""

    def on_table_opened(self) -> None:
        self.action_inspect()

    def action_inspect(self) -> None:
        if run := self.selected:
            self.app.push_screen(InspectorScreen(self.store, run))
