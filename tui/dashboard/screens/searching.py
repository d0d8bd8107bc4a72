"""What the live view and the history share: a list of runs to search, sort and inspect."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.actions import SkipAction
from textual.binding import Binding, BindingType

from storage import queries
from storage.filters import RunFilter, SortKey
from tui.dashboard.labels import styled
from tui.dashboard.screens.inspector import INSPECT, RunListScreen
from tui.dashboard.store import RunStore
from tui.dashboard.theme import MUTED
from tui.dashboard.widgets.search_box import SearchBox
from tui.dashboard.widgets.table import Table

# With priority the field has the focus before the next key is routed, however fast it follows.
SEARCH = Binding("slash", "search", "search", tooltip="Search the runs", priority=True)
SORT = Binding("o", "sort", "sort", tooltip="Sort by cost; again for lost, cache…")
REVERSE = Binding("O", "reverse", "reverse", tooltip="Reverse the order")
LIST_KEYS = [INSPECT, SEARCH, SORT, REVERSE]
# In the order in which `o` takes them, each with whether its largest come first.
_SORTS: dict[SortKey, bool] = {
    "date": True,
    "cost": True,
    "lost": True,
    "cache": False,
    "calls": True,
    "time": True,
    "status": False,
    "task": False,
    "model": False,
    "policy": False,
}


class SearchingScreen(RunListScreen):
    NEWEST_FIRST = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "leave_search")]
    table: Table[Any]

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self.search = SearchBox(store)
        self.wanted = RunFilter()
        self.sort: SortKey = "date"
        self.descending = self.NEWEST_FIRST

    def reload(self) -> None:
        """Called when the search or the order changes."""
        raise NotImplementedError

    @property
    def is_searching(self) -> bool:
        return self.focused is self.search.field

    @property
    def is_filtered(self) -> bool:
        return self.wanted != RunFilter()

    def order_label(self) -> Text:
        return styled(f"by {self.sort} {'↓' if self.descending else '↑'}", MUTED)

    def action_search(self) -> None:
        if self.is_searching:
            raise SkipAction  # there, a slash is text
        self.search.display = True
        self.set_focus(self.search.field)

    def action_leave_search(self) -> None:
        self.set_focus(self.table)

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def on_search_box_changed(self, event: SearchBox.Changed) -> None:
        self.wanted = event.wanted
        self.reload()

    def action_sort(self) -> None:
        keys = list(_SORTS)
        self._sort_by(keys[(keys.index(self.sort) + 1) % len(keys)])

    def on_table_heading_clicked(self, event: Table.HeadingClicked) -> None:
        for key in _SORTS:
            if key in event.title.split():
                self._sort_by(key)

    def _sort_by(self, key: SortKey) -> None:
        first = self.NEWEST_FIRST if key == "date" else _SORTS[key]
        self.sort, self.descending = key, not self.descending if key == self.sort else first
        self.reload()

    def action_reverse(self) -> None:
        self._sort_by(self.sort)

    def action_kill_all(self) -> None:
        if self.is_filtered:
            self.attempt(self._kill_matching())
        else:
            super().action_kill_all()

    async def _kill_matching(self) -> None:
        live = {run.id: run for run in self.store.live_runs}
        wanted = replace(self.wanted, among=tuple(live))
        if found := await queries.sorted_ids(self.store.database, wanted, "date", descending=False):
            self.confirm_killing([live[run_id] for run_id in found], " that the search finds")
        else:
            self.say("The search finds no live run.")
