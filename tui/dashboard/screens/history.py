"""Every run in the file: search, sort, compare, delete. Rows load a page at a time."""

import asyncio
from typing import ClassVar, get_args

from rich.text import Text
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from agent_core.analysis.search import parse_search
from agent_core.errors import SetupError
from storage import queries, upkeep
from storage.queries import RunFilter, SortKey
from storage.records import Run
from tui.dashboard.labels import joined, plural, styled
from tui.dashboard.screens.base import CONTROLS, run_lines
from tui.dashboard.screens.compare import MOST_COMPARED, CompareScreen
from tui.dashboard.screens.inspector import INSPECT, RunListScreen
from tui.dashboard.store import RunStore
from tui.dashboard.theme import ACCENT, MUTED, WARNING
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.columns import history_columns
from tui.dashboard.widgets.pane import Preview
from tui.dashboard.widgets.table import Table

PAGE = 100
SORT_KEYS: tuple[SortKey, ...] = get_args(SortKey)
_SEARCH_HINT = "/ search:  words  task:  model:  policy:  status:failed  since:7d  date:today"


class HistoryScreen(RunListScreen):
    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "back", "back", tooltip="Back"),
        INSPECT,
        Binding("space", "mark", "mark", tooltip="Mark or unmark the run"),
        Binding("c", "compare", "compare", tooltip="Overlay the marked runs"),
        Binding("o", "sort", "sort", tooltip="Sort by the next column"),
        Binding("d", "delete", "delete", tooltip="Delete the marked runs, or this one"),
        Binding("b", "to_live_view", "panes", tooltip="Show the marked runs, or this one, in the live view"),
        # With priority the field has the focus before the next key is routed, however fast it follows.
        Binding("slash", "search", "search", tooltip="Search and filter", priority=True),
        Binding("O", "reverse", "reverse", tooltip="Reverse the order"),
        *CONTROLS,
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        *KEYS,
        Binding("h", "back"),
        Binding("down", "app.focus('runs')"),
    ]

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self.table: Table[Run] = Table([], lambda run: run.id, id="runs")
        self._runs: list[Run] = []
        self._marked: dict[str, Run] = {}
        self._wanted = RunFilter()
        self._sort: SortKey = "date"
        self._descending = True
        self._has_more = False
        self._loading = asyncio.Lock()
        self._search = Input(placeholder=_SEARCH_HINT, compact=True, id="search")
        self._search_error = Static(id="search-error")
        self._preview = Preview(store)
        self._bars = TitleBar(store, self._heading), KeyBar(self.usable_keys)

    def compose(self) -> ComposeResult:
        yield from (self._bars[0], self._search, self._search_error, self.table, self._preview, self._bars[1])

    def on_mount(self) -> None:
        self.attempt(self._load())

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
        found = f"{len(self._runs):,}+ runs" if self._has_more else plural(len(self._runs), "run")
        order = f"by {self._sort} {'↓' if self._descending else '↑'}"
        marked = styled(f"{len(self._marked)} marked", ACCENT) if self._marked else None
        return joined(styled("History", "bold"), styled(found, MUTED), styled(order, MUTED), marked)

    async def _load(self, *, more: bool = False) -> None:
        async with self._loading:
            if more and not self._has_more:
                return
            kept = self._runs if more else []
            page = await queries.search_runs(
                self.store.database,
                self._wanted,
                sort=self._sort,
                descending=self._descending,
                limit=PAGE,
                offset=len(kept),
            )
            # A run that started meanwhile shifts the pages, and would repeat a row.
            self._runs = list({run.id: run for run in (*kept, *page)}.values())
            self._has_more = len(page) == PAGE
        is_filtered = self._wanted != RunFilter()
        self.table.empty = "No run matches." if is_filtered else "No runs yet. Press n to start one."
        if self.is_attached:
            self.redraw()

    def redraw(self) -> None:
        self._runs = [self._current(run) for run in self._runs]
        now = self.store.now()
        self.table.columns = history_columns(self._runs, self._marked, self._sort, self._descending, now)
        self.table.show(self._runs)
        self.on_table_moved()

    def on_resize(self) -> None:
        self.on_table_moved()

    def on_table_moved(self) -> None:
        self._preview.show_under(len(self._runs), self.store.follow(self.selected) if self.selected else None)
        for bar in self._bars:
            bar.redraw()

    def on_table_near_end(self) -> None:
        if self._has_more and not self._loading.locked():
            self.attempt(self._load(more=True))

    def on_input_changed(self, event: Input.Changed) -> None:
        try:
            wanted = parse_search(event.value, self.store.now())
        except SetupError as error:
            self._search_error.update(styled(str(error), WARNING))
            self._search_error.display = True
            return
        self._search_error.display = False
        if wanted != self._wanted:
            self._wanted = wanted
            self.attempt(self._load())

    def on_input_submitted(self) -> None:
        self.table.focus()

    def why_unavailable(self, action: str) -> str | None:
        if action in ("mark", "delete", "to_live_view") and not self._chosen:
            return "No run is selected."
        if action == "compare" and not 2 <= len(self._marked) <= MOST_COMPARED:
            return f"Mark 2 to {MOST_COMPARED} runs with the space bar first."
        if action == "delete" and any(run.is_live for run in self._chosen):
            return super().why_unavailable(action) or "A live run cannot be deleted: kill it first."
        return super().why_unavailable(action)

    def action_back(self) -> None:
        if self._search.has_focus:
            self._search.clear()
            self.table.focus()
        else:
            self.dismiss()

    def action_search(self) -> None:
        if self.focused is self._search:
            raise SkipAction  # there, a slash is text
        self.set_focus(self._search)

    def action_mark(self) -> None:
        if run := self.selected:
            if not self._marked.pop(run.id, None):
                self._marked[run.id] = run
            self.table.action_move(1)
            self.redraw()

    def action_sort(self) -> None:
        self._sort = SORT_KEYS[(SORT_KEYS.index(self._sort) + 1) % len(SORT_KEYS)]
        self._descending = self._sort not in ("task", "model", "policy", "status")
        self.attempt(self._load())

    def action_reverse(self) -> None:
        self._descending = not self._descending
        self.attempt(self._load())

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
        self.redraw()
