"""Every run in the file: search, sort, compare, delete. Rows load a page at a time."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from storage import queries, upkeep
from storage.records import Run
from tui.dashboard.labels import joined, plural, styled
from tui.dashboard.screens.base import CONTROLS, run_lines
from tui.dashboard.screens.compare import MOST_COMPARED, CompareScreen
from tui.dashboard.screens.inspector import INSPECT
from tui.dashboard.screens.searching import REVERSE, SEARCH, SORT, SearchingScreen
from tui.dashboard.store import RunStore
from tui.dashboard.theme import ACCENT, MUTED, WARNING
from tui.dashboard.widgets.bars import KeyBar, TitleBar, sums
from tui.dashboard.widgets.columns import history_columns
from tui.dashboard.widgets.lines import Drawing
from tui.dashboard.widgets.preview import Preview
from tui.dashboard.widgets.table import Table

PAGE = 100
TOTALS_SECONDS = 3.0


class HistoryScreen(SearchingScreen):
    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "back", "back", tooltip="Back"),
        INSPECT,
        SEARCH,
        SORT,
        Binding("space", "mark", "mark", tooltip="Mark or unmark the run"),
        Binding("c", "compare", "compare", tooltip="Overlay the marked runs"),
        Binding("d", "delete", "delete", tooltip="Delete the marked runs, or this one"),
        Binding("b", "to_live_view", "panes", tooltip="Show the marked runs, or this one, in the live view"),
        REVERSE,
        *CONTROLS,
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS, Binding("h", "back")]

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self.table: Table[Run] = Table([], lambda run: run.id, id="runs", moved=self._show_selected)
        self._runs: list[Run] = []
        self._marked: dict[str, Run] = {}
        self._totals: list[queries.Total] | None = None
        self._has_more = self._had_live_runs = False
        self._loading = asyncio.Lock()
        self._preview = Preview(store)
        totals = Drawing(lambda width, _: [sums(self._totals or (), width)], id="totals")
        self._bars = TitleBar(store, self._heading), totals, KeyBar(self.usable_keys)

    def compose(self) -> ComposeResult:
        title, totals, keys = self._bars
        yield from (title, totals, self.search, self.table, self._preview, keys)

    def on_mount(self) -> None:
        self.reload()
        self.set_interval(TOTALS_SECONDS, self._add_up_live_runs)

    @property
    def selected(self) -> Run | None:
        return self.table.selected

    @property
    def _chosen(self) -> list[Run]:
        marked = [self._current(run) for run in self._marked.values()]
        return marked or ([self.selected] if self.selected else [])

    def _current(self, run: Run) -> Run:
        return self.store.shown[run.id].run if run.id in self.store.shown else run

    def _heading(self) -> Text:
        found = "" if self._totals is None else plural(sum(total.runs for total in self._totals), "run")
        marked = styled(f"{len(self._marked)} marked", ACCENT) if self._marked else None
        return joined(styled("History", "bold"), styled(found, MUTED), self.order_label(), marked)

    def reload(self) -> None:
        self.attempt(self._reload())

    async def _reload(self) -> None:
        await self._load()
        self.call_after_refresh(lambda: self.attempt(self._add_up()))  # slower, so the rows come first

    def _add_up_live_runs(self) -> None:
        if self.is_active and (self.store.live_runs or self._had_live_runs):
            self.attempt(self._add_up())

    async def _add_up(self) -> None:
        self._had_live_runs = bool(self.store.live_runs)
        self._totals = await queries.totals(self.store.database, self.wanted)
        if self.is_attached:
            self._show_selected()

    async def _load(self, *, more: bool = False) -> None:
        async with self._loading:
            if more and not self._has_more:
                return
            kept = self._runs if more else []
            page = await queries.search_runs(
                self.store.database,
                self.wanted,
                sort=self.sort,
                descending=self.descending,
                limit=PAGE,
                offset=len(kept),
            )
            # A run that started meanwhile shifts the pages, and would repeat a row.
            self._runs = list({run.id: run for run in (*kept, *page)}.values())
            self._has_more = len(page) == PAGE
        self.table.empty = "No run matches." if self.is_filtered else "No runs yet. Press n to start one."
        if self.is_attached:
            self.redraw()

    def redraw(self) -> None:
        self._runs = [self._current(run) for run in self._runs]
        width, order = self.app.size.width, (self.sort, self.descending)
        self.table.columns = history_columns(self._runs, self._marked, self.store.now(), width, order)
        self.table.show(self._runs)
        self._show_selected()

    def on_resize(self) -> None:
        self.redraw()

    def _show_selected(self) -> None:
        self._preview.show_under(len(self._runs), self.store.follow(self.selected) if self.selected else None)
        for bar in self._bars:
            bar.redraw()

    def on_table_near_end(self) -> None:
        if self._has_more and not self._loading.locked():
            self.attempt(self._load(more=True))

    def why_unavailable(self, action: str) -> str | None:
        if action in ("mark", "delete", "to_live_view") and not self._chosen:
            return "No run is selected."
        if action == "compare" and not 2 <= len(self._marked) <= MOST_COMPARED:
            return f"Mark 2 to {MOST_COMPARED} runs with the space bar first."
        if action == "delete" and any(run.is_live for run in self._chosen):
            return super().why_unavailable(action) or "A live run cannot be deleted: kill it first."
        return super().why_unavailable(action)

    def action_back(self) -> None:
        if self.is_searching:
            self.search.field.clear()
            self.action_leave_search()
        else:
            self.dismiss()

    def action_mark(self) -> None:
        if run := self.selected:
            if not self._marked.pop(run.id, None):
                self._marked[run.id] = run
            self.table.action_move(1)
            self.redraw()

    def action_compare(self) -> None:
        self.app.push_screen(CompareScreen(self.store, self._chosen))

    def action_to_live_view(self) -> None:
        self.attempt(self._to_live_view(self._chosen))

    async def _to_live_view(self, runs: list[Run]) -> None:
        await self.store.show(runs)
        if self.app.screen is self:
            self.dismiss()

    def action_delete(self) -> None:
        runs = self._chosen
        lines = [
            *run_lines(runs),
            Text(),
            styled("Calls, pages and screenshots are lost.", WARNING),
        ]
        title = f"Delete {plural(len(runs), 'run')}?"
        self.confirm(title, lines, "delete", lambda: self.attempt(self._delete([run.id for run in runs])))

    async def _delete(self, run_ids: list[str]) -> None:
        await upkeep.delete_runs(self.store.database, run_ids)
        self.store.hide(run_ids)
        self._marked.clear()
        self._runs = [run for run in self._runs if run.id not in run_ids]
        await self._load(more=True)
        await self._add_up()
        self.redraw()
