"""The live view: a grid of panes for a few runs, a table for many."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size

from storage import queries
from storage.records import Run
from tui.dashboard import labels
from tui.dashboard.labels import styled
from tui.dashboard.screens.base import CONTROLS
from tui.dashboard.screens.history import HistoryScreen
from tui.dashboard.screens.inspector import INSPECT
from tui.dashboard.screens.searching import REVERSE, SEARCH, SORT, SearchingScreen
from tui.dashboard.screens.spend import SpendScreen
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import ACCENT
from tui.dashboard.widgets.bars import KeyBar, TitleBar, Totals, progress, status_counts
from tui.dashboard.widgets.budget import BudgetLine
from tui.dashboard.widgets.columns import live_columns, live_stamp
from tui.dashboard.widgets.grid import PaneGrid, capacity
from tui.dashboard.widgets.preview import Preview
from tui.dashboard.widgets.table import Table
from tui.dashboard.widgets.welcome import Welcome

BAR_LINES = 3
REORDER_SECONDS = 1.0


class LiveScreen(SearchingScreen):
    AUTO_FOCUS = ""
    NEWEST_FIRST = False
    KEYS: ClassVar[list[Binding]] = [
        INSPECT,
        Binding("escape", "show_all", "show all", tooltip="Clear the search"),
        Binding("d", "demo", "demo", tooltip="Start the demo: simulated, needs no key"),
        CONTROLS[0],
        Binding("w", "worst", "worst", tooltip="Jump to the worst run; again for the next"),
        Binding("h", "history", "history", tooltip="Open the history"),
        SEARCH,
        Binding("dollar_sign", "spend", "spend", tooltip="Open the spend by day, model and tag"),
        SORT,
        *CONTROLS[1:],
        Binding("v", "view", "view", tooltip="Switch between grid and table"),
        Binding("x", "clear", "clear", tooltip="Clear ended runs from this view"),
        REVERSE,
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self.table: Table[Trace] = Table(
            [],
            lambda trace: trace.run.id,
            stamp=lambda trace: live_stamp(trace, store.now()),
            moved=self._show_selected,
        )
        self._grid = PaneGrid(store, self.table)
        self._preview = Preview(store)
        self._welcome = Welcome(store)
        self._budget = BudgetLine(store.database)
        self._welcome.display = self.search.display = False
        self.table.empty = "No run here matches. The history, under h, searches past runs too."
        totals = Totals(lambda: self.table.rows, store.now)
        self._bars = TitleBar(store, self._heading), totals, KeyBar(self.usable_keys)
        self._wants_grid: bool | None = None  # None: whichever suits the number of runs
        self._found: list[str] | None = None  # the runs to list, unless all are, in order of arrival
        self._last_jump = ""
        self._is_starting_demo = False

    def compose(self) -> ComposeResult:
        title, totals, keys = self._bars
        yield from (title, totals, self._budget, self.search)
        yield from (self._welcome, self._grid, self.table, self._preview, keys)

    @property
    def selected(self) -> Run | None:
        return self.table.selected.run if self.table.selected else None

    @property
    def _listed(self) -> list[Run]:
        return [trace.run for trace in self.table.rows]

    @property
    def _is_sorted(self) -> bool:
        return (self.sort, self.descending) != ("date", False)

    def _heading(self) -> Text:
        shown, study = self.store.shown, self.store.study
        return labels.joined(
            progress(study, [trace.run for trace in shown.values()]) if study else None,
            styled(f"{len(self.table.rows)} of {len(shown)}:", ACCENT) if self.is_filtered else None,
            status_counts(self._listed),
            self.order_label() if self._is_sorted else None,
            gap="  ",
        )

    def reload(self) -> None:
        self.attempt(self._find())

    async def _find(self) -> None:
        asked, found = (self.wanted, self.sort, self.descending), None
        if self.is_filtered or self._is_sorted:
            wanted = replace(self.wanted, among=tuple(self.store.shown))
            found = await queries.sorted_ids(self.store.database, wanted, self.sort, self.descending)
        if asked == (self.wanted, self.sort, self.descending) and self.is_attached:
            self._found = found
            self.redraw()

    def on_mount(self) -> None:
        self.set_interval(REORDER_SECONDS, self._find_again)

    def _find_again(self) -> None:
        if self._found is not None and self.is_active and not self.store.problem:
            self.reload()

    def on_screen_resume(self) -> None:
        if self._welcome.display:  # runs may have been deleted meanwhile
            self.attempt(self._welcome.load())

    def redraw(self) -> None:
        shown = self.store.shown
        traces = [
            shown[run_id] for run_id in (shown if self._found is None else self._found) if run_id in shown
        ]
        order = (self.sort, self.descending) if self._is_sorted else None
        runs = [trace.run for trace in traces]
        self.table.columns = live_columns(runs, self.store.now(), self.app.size.width, order)
        self.table.show(traces)
        self._arrange()
        for bar in self._bars:
            bar.redraw()

    def _arrange(self) -> None:
        self.search.display = self.is_searching or bool(self.search.field.value)
        bars = BAR_LINES + self._budget.display + self.search.display
        room = Size(self.app.size.width, self.app.size.height - bars)
        across, down = capacity(room)
        count, is_empty = len(self.table.rows), not self.store.shown
        is_grid = bool(count) and (count <= across * down if self._wants_grid is None else self._wants_grid)
        if is_empty and not self._welcome.display:
            self.attempt(self._welcome.load())
        self._welcome.display = is_empty
        self._grid.display = self._bars[0].has_legend = is_grid
        self.table.display = not is_empty and not is_grid
        if is_grid:
            self._grid.redraw(room)
        self._preview.show_under(count, None if is_grid else self.table.selected, self.table.neighbours)
        if not self.is_searching:
            self.set_focus(self._grid if is_grid else self.table, scroll_visible=False)

    def on_resize(self) -> None:
        if self.is_ready:
            self.redraw()

    def on_budget_line_shown(self) -> None:
        self.on_resize()

    def _show_selected(self) -> None:
        self._arrange()
        self._bars[2].redraw()

    def why_unavailable(self, action: str) -> str | None:
        shown = self.store.shown.values()
        if action == "demo" and (shown or self._is_starting_demo):
            return "The demo starts from an empty view: x clears the runs that have ended."
        if action == "worst" and not any(
            labels.worst_first([t.run], self.store.now()) for t in self.table.rows
        ):
            return "No live run needs a look."
        if action == "clear" and self.store.study:
            return "A study's runs stay, since its progress is counted from them."
        if action == "clear" and all(trace.run.is_live for trace in shown):
            return "No run here has ended."
        if action in ("view", "search", "sort", "reverse") and not shown and not self.is_searching:
            return "There is no run to show. The history, under h, has the past ones."
        return super().why_unavailable(action)

    def usable_keys(self) -> Iterator[Binding]:
        pointless = [] if self.search.display else ["show_all"]
        pointless += ["search", "sort", "reverse"] if len(self.store.shown) < 2 else []
        return (key for key in super().usable_keys() if key.action not in pointless)

    def action_leave_search(self) -> None:
        if self.is_searching:
            self.set_focus(None)
            self.redraw()

    def action_show_all(self) -> None:
        self.search.field.clear()
        self.action_leave_search()

    def action_history(self) -> None:
        self.app.push_screen(HistoryScreen(self.store))

    def action_spend(self) -> None:
        self.app.push_screen(SpendScreen(self.store))

    def action_worst(self) -> None:
        ranked = [run.id for run in labels.worst_first(self._listed, self.store.now())]
        here = self.selected.id if self.selected else ""
        is_cycling = here == self._last_jump and here in ranked
        self._last_jump = ranked[(ranked.index(here) + 1) % len(ranked) if is_cycling else 0]
        self.table.select(self._last_jump)

    def action_view(self) -> None:
        self._wants_grid = not self._grid.display
        self.redraw()

    def action_clear(self) -> None:
        self.store.hide([run_id for run_id, trace in self.store.shown.items() if not trace.run.is_live])
        self.redraw()

    def action_demo(self) -> None:
        self._is_starting_demo = True
        self.say("Starting the demo…")
        self.attempt(self._start_demo())

    async def _start_demo(self) -> None:
        try:
            await self.start(["demo"])
        finally:
            self._is_starting_demo = False
