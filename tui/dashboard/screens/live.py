"""The live view: a grid of panes for a few runs, a table for many."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.widgets import Static

from storage.records import Run
from tui.dashboard import labels
from tui.dashboard.labels import styled
from tui.dashboard.screens.base import CONTROLS
from tui.dashboard.screens.history import HistoryScreen
from tui.dashboard.screens.inspector import INSPECT, RunListScreen
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import ACCENT, MUTED
from tui.dashboard.widgets.bars import KeyBar, TitleBar, Totals, progress, status_counts
from tui.dashboard.widgets.columns import live_columns, live_stamp
from tui.dashboard.widgets.grid import PaneGrid, capacity
from tui.dashboard.widgets.pane import Preview
from tui.dashboard.widgets.table import Table

BAR_LINES = 3


class LiveScreen(RunListScreen):
    AUTO_FOCUS = ""
    KEYS: ClassVar[list[Binding]] = [
        INSPECT,
        Binding("d", "demo", "demo", tooltip="Start the demo: simulated, needs no key"),
        CONTROLS[0],
        Binding("w", "worst", "worst", tooltip="Jump to the worst run; again for the next"),
        Binding("h", "history", "history", tooltip="Open the history"),
        *CONTROLS[1:],
        Binding("v", "view", "view", tooltip="Switch between grid and table"),
        Binding("x", "clear", "clear", tooltip="Clear ended runs from this view"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self.table: Table[Trace] = Table(
            [], lambda trace: trace.run.id, stamp=lambda trace: live_stamp(trace, store.now())
        )
        self._grid = PaneGrid(store, self.table)
        self._preview = Preview(store)
        self._welcome = Static(_welcome(store), id="welcome")
        self._bars = TitleBar(store, self._heading), Totals(store), KeyBar(self.usable_keys)
        self._wants_grid: bool | None = None  # None: whichever suits the number of runs
        self._last_jump = ""
        self._is_starting_demo = False

    def compose(self) -> ComposeResult:
        title, totals, keys = self._bars
        yield from (title, totals, self._welcome, self._grid, self.table, self._preview, keys)

    @property
    def selected(self) -> Run | None:
        return self.table.selected.run if self.table.selected else None

    def _heading(self) -> Text:
        runs, study = [trace.run for trace in self.store.shown.values()], self.store.study
        return labels.joined(progress(study, runs) if study else None, status_counts(runs), gap="  ")

    def redraw(self) -> None:
        traces = list(self.store.shown.values())
        self.table.columns = live_columns([trace.run for trace in traces], self.store.now)
        self.table.show(traces)
        for bar in self._bars:
            bar.redraw()
        self._arrange()

    def _arrange(self) -> None:
        room = Size(self.app.size.width, self.app.size.height - BAR_LINES)
        across, down = capacity(room)
        count = len(self.table.rows)
        is_grid = count <= across * down if self._wants_grid is None else self._wants_grid
        self._welcome.display = not count
        self._grid.display = bool(count) and is_grid
        self.table.display = bool(count) and not is_grid
        self._bars[0].has_legend = self._grid.display
        self._bars[0].redraw()
        if self._grid.display:
            self._grid.redraw(room)
        self._preview.show_under(count, self.table.selected if self.table.display else None)
        self.set_focus(self._grid if is_grid else self.table, scroll_visible=False)

    def on_resize(self) -> None:
        if self.is_ready:
            self._arrange()

    def on_table_moved(self) -> None:
        self._arrange()
        self._bars[2].redraw()

    def why_unavailable(self, action: str) -> str | None:
        runs = [trace.run for trace in self.store.shown.values()]
        if action == "demo" and (runs or self._is_starting_demo):
            return "The demo starts from an empty view: x clears the runs that have ended."
        if action == "worst" and not any(labels.worst_first([run], self.store.now()) for run in runs):
            return "No live run needs a look."
        if action == "clear" and self.store.study:
            return "A study's runs stay, since its progress is counted from them."
        if action == "clear" and all(run.is_live for run in runs):
            return "No run here has ended."
        if action == "view" and not runs:
            return "There is no run to show."
        return super().why_unavailable(action)

    def action_history(self) -> None:
        self.app.push_screen(HistoryScreen(self.store))

    def action_worst(self) -> None:
        ranked = [run.id for run in labels.worst_first(self.store.live_runs, self.store.now())]
        here = self.selected.id if self.selected else ""
        is_cycling = here == self._last_jump and here in ranked
        self._last_jump = ranked[(ranked.index(here) + 1) % len(ranked) if is_cycling else 0]
        self.table.select(self._last_jump)

    def action_view(self) -> None:
        self._wants_grid = not self._grid.display
        self._arrange()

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


def _welcome(store: RunStore) -> Text:
    offers = {
        "d": "watch the demo: simulated, no key needed",
        "n": "start a run                             ",
        "h": "browse past runs                        ",
    }
    if store.database.read_only:
        offers = {"h": "browse the runs in this file"}
    keys = [Text.assemble((f"{key}  ", f"bold {ACCENT}"), text) for key, text in offers.items()]
    elsewhere = styled("Runs started in another terminal appear here by themselves.", MUTED)
    return Text("\n").join([styled("Nothing is running", "bold"), Text(), *keys, Text(), elsewhere])
