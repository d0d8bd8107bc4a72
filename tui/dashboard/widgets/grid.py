"""Panes side by side, a page at a time."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.widget import Widget

from tui.dashboard.store import RunStore, Trace
from tui.dashboard.widgets.pane import RunPane
from tui.dashboard.widgets.table import Table

SMALLEST_PANE = Size(40, 10)
MOST_ACROSS = 3
MOST_DOWN = 3


def capacity(size: Size) -> tuple[int, int]:
    """How many panes fit across, and down."""
    across, down = size.width // SMALLEST_PANE.width, size.height // SMALLEST_PANE.height
    return max(1, min(MOST_ACROSS, across)), max(1, min(MOST_DOWN, down))


def _shape(panes: int, size: Size) -> tuple[int, int]:
    most_across, most_down = capacity(size)
    across = min(most_across, 1 if panes == 1 else 2 if panes <= 4 else 3)
    if panes == 2 and most_down > 1 and size.width < 3 * SMALLEST_PANE.width:
        across = 1
    if panes > across * most_down:
        across = most_across
    return across, max(1, min(most_down, -(-panes // across)))


class PaneGrid(Widget, can_focus=True):
    """Another view of a table's runs: the table keeps the one selection."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,shift+tab", "move(-1, 0)", show=False),
        Binding("right,tab", "move(1, 0)", show=False),
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding("home", "move(-1000000, 0)", show=False),
        Binding("end", "move(1000000, 0)", show=False),
    ]

    def __init__(self, store: RunStore, table: Table[Trace]) -> None:
        self._panes = [RunPane(store) for _ in range(MOST_ACROSS * MOST_DOWN)]
        super().__init__(*self._panes)
        self._table = table
        self._across = 1

    def redraw(self, size: Size) -> None:
        traces, index = self._table.rows, self._table.index
        self._across, down = _shape(len(traces), size)
        self.styles.grid_size_columns, self.styles.grid_size_rows = self._across, down
        self.styles.padding = size.height % down, 0, 0, 0  # panes of one height show the same lines
        start = index - index % (self._across * down)
        page: Sequence[Trace] = traces[start : start + self._across * down]
        tasks = Counter(trace.run.task for trace in page if trace.run.source == "agent")
        for place, pane in enumerate(self._panes):
            shares_task = place < len(page) and tasks[page[place].run.task] > 1
            pane.title = "both" if shares_task else "task"
            pane.display = place < len(page)
            pane.set_class(start + place == index, "-selected")
            pane.show(page[place] if place < len(page) else None)

    def action_move(self, across: int, down: int) -> None:
        table = self._table
        row, last_row = table.index // self._across, (len(table.rows) - 1) // self._across
        if 0 <= row + down <= last_row:
            table.action_move(across + down * self._across)

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, RunPane) and event.widget.trace:
            self._table.select(event.widget.trace.run.id)
            if event.chain == 2:
                self._table.post_message(Table.Opened())
