"""The table that a run has collected."""

from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from storage.records import Row, Run
from tui.dashboard.labels import joined, styled
from tui.dashboard.screens.base import RunScreen
from tui.dashboard.store import RunStore
from tui.dashboard.theme import MUTED, WARNING
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.table import Column, Table
from tui.text import one_line, table_size

WIDEST = 36
MEASURED_ROWS = 200
Numbered = tuple[int, Row]


class CollectedScreen(RunScreen):
    DEFAULT_CSS = """
    CollectedScreen Table { height: 1fr; }
    CollectedScreen VerticalScroll { height: auto; max-height: 40%; }
    """
    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "dismiss", "back", tooltip="Back"),
        Binding("right", "sideways(1)", "columns", key_display="← →", tooltip="Show the next columns"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]

    def __init__(self, store: RunStore, run: Run) -> None:
        super().__init__(store)
        self._trace = store.follow(run)
        self._rows: list[Row] = []
        self._first_column = 0
        self.table: Table[Numbered] = Table([], lambda numbered: numbered[0], moved=self._show_selected)
        self._detail = Static()

    @property
    def selected(self) -> Run:
        return self._trace.run

    def compose(self) -> ComposeResult:
        yield TitleBar(self.store, self._title)
        yield self.table
        with VerticalScroll(classes="framed"):
            yield self._detail
        yield KeyBar(self.usable_keys)

    def _title(self) -> Text:
        run = self.selected
        progress = run.activity if run.activity.startswith("collect") else ""
        return joined(styled(f"Table of {run.id}", "bold"), styled(table_size(self._rows), MUTED), progress)

    def redraw(self) -> None:
        if (rows := self.selected.table_rows or []) != self._rows:
            self._rows = rows
            self._show()

    def action_sideways(self, by: int) -> None:
        self._first_column = max(0, min(self._first_column + by, len(self._rows[0]) - 1))
        self._show()

    def _show_selected(self) -> None:
        """The selected row in full, since the columns cut long cells."""
        _, row = self.table.selected or (0, {})
        lines = (Text.assemble(styled(f"{name}:", MUTED), " ", _cell(text)) for name, text in row.items())
        self._detail.update(Text("\n").join(lines))

    def _show(self) -> None:
        url, *fields = self._rows[0]
        number: Column[Numbered] = Column("row", 5, lambda numbered: str(numbered[0]), right=True)
        self.table.columns = [number, *map(self._column, [*fields, url][self._first_column :])]
        self.table.show(list(enumerate(self._rows, 1)))
        self._show_selected()

    def _column(self, name: str) -> Column[Numbered]:
        texts = [name, *(row[name] or "null" for row in self._rows[:MEASURED_ROWS])]
        width = min(WIDEST, max(map(cell_len, texts)))
        return Column(one_line(name), width, lambda numbered: _cell(numbered[1][name]), grows=name == "url")


def _cell(text: str | None) -> Text:
    return styled("null", WARNING) if text is None else styled(text)
