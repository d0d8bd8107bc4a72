"""A table that draws only the rows in view, and whose cursor follows a row's key, never its place.

Textual's DataTable measures and repaints every row when one cell changes, which a live view cannot afford.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.dashboard.labels import styled
from tui.dashboard.theme import ACCENT, MUTED
from tui.dashboard.widgets.lines import to_strip

Row = TypeVar("Row")
GAP = 2


@dataclass(frozen=True, slots=True)
class Column(Generic[Row]):
    title: str
    width: int
    cell: Callable[[Row], Text | str]
    right: bool = False
    grows: bool = False
    needs: int = 0  # hidden in a table narrower than this


class Table(ScrollView, Generic[Row], can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
        Binding("left", "screen.sideways(-1)", show=False),
        Binding("right", "screen.sideways(1)", show=False),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    class NearEnd(Message):
        pass

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        *,
        stamp: Callable[[Row], object] = lambda _: object(),
        id: str | None = None,
    ) -> None:
        """A row whose `stamp` is equal from one `show` to the next keeps its cells."""
        super().__init__(id=id)
        self.columns = columns
        self.rows: Sequence[Row] = ()
        self.index = 0
        self.empty = ""  # said in place of rows
        self._key = key
        self._stamp = stamp
        self._made: dict[tuple[int, int], tuple[object, list[Text]]] = {}  # by row and number of columns
        self._painted: dict[int, tuple[list[Text], object, Strip]] = {}  # by line on screen

    @property
    def selected(self) -> Row | None:
        return self.rows[self.index] if self.rows else None

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    def show(self, rows: Sequence[Row]) -> None:
        selected = self.selected
        self.rows = rows
        self._made = {
            place: made
            for place, made in self._made.items()
            if place[0] < len(rows) and made[0] == self._stamp(rows[place[0]])
        }
        index = None if selected is None else self._find(self._key(selected))
        self.virtual_size = Size(0, len(rows) + 1)
        if index != self.index:
            self._put_cursor(self.index if index is None else index)
        self.redraw()

    def select(self, key: Hashable) -> None:
        if (index := self._find(key)) is not None:
            self.action_move(index - self.index)

    def _find(self, key: Hashable) -> int | None:
        return next((index for index, row in enumerate(self.rows) if self._key(row) == key), None)

    def action_move(self, by: int) -> None:
        before = self.index
        self._put_cursor(before + by)
        if self.index != before:
            self.redraw()
            self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_move(by * self._page)

    def _put_cursor(self, index: int) -> None:
        self.index = max(0, min(index, len(self.rows) - 1))
        top = min(self.index, max(self.scroll_offset.y, self.index - self._page + 1))
        if self.size.height and top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, force=True)

    def on_resize(self) -> None:
        self._put_cursor(self.index)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value + 2 * self._page >= len(self.rows):
            self.post_message(self.NearEnd())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 < offset.y <= len(self.rows) - self.scroll_offset.y:
            self.action_move(self.scroll_offset.y + offset.y - 1 - self.index)
            if event.chain == 2:
                self.post_message(self.Opened())

    def redraw(self) -> None:
        """Repaint the lines whose text has changed."""
        width, layout = self.size.width, self._layout()
        for y in range(self.size.height):
            if y not in self._painted or self._painted[y][0] != self._cells(y, layout):
                self.refresh(Region(0, y, width, 1))

    def _layout(self) -> list[tuple[Column[Row], int]]:
        width = self.scrollable_content_region.width
        columns = [column for column in self.columns if column.needs <= self.size.width]
        spare = max(0, width - sum(column.width + GAP for column in columns))
        share = spare // max(1, sum(column.grows for column in columns))
        return [(column, column.width + share * column.grows) for column in columns]

    def _cells(self, y: int, layout: list[tuple[Column[Row], int]]) -> list[Text]:
        index = self.scroll_offset.y + y - 1
        if y == 0:
            return [Text(" "), *(styled(column.title, f"bold {MUTED}") for column, _ in layout)]
        if index >= len(self.rows):
            return [styled(self.empty, MUTED)] if index == 1 and not self.rows else []
        if (index, len(layout)) not in self._made:
            row = self.rows[index]
            cells = [styled(c) if isinstance(c := column.cell(row), str) else c for column, _ in layout]
            self._made[index, len(layout)] = self._stamp(row), cells
        gutter = Text.assemble(("▌", ACCENT)) if index == self.index else Text(" ")
        return [gutter, *self._made[index, len(layout)][1]]

    def render_line(self, y: int) -> Strip:
        layout, width, style = self._layout(), self.size.width, self.rich_style
        if y and self.rows and self.scroll_offset.y + y - 1 == self.index:
            style += self.get_component_rich_style("table--cursor")
        cells, look = self._cells(y, layout), ([size for _, size in layout], width, style)
        if y not in self._painted or self._painted[y][:2] != (cells, look):
            strip = to_strip(_line(cells, layout), width, self.app.console).apply_style(style)
            self._painted[y] = cells, look, strip
        return self._painted[y][2]


def _line(cells: list[Text], layout: list[tuple[Column[Row], int]]) -> Text:
    parts: list[Text | str] = [" ", *cells] if len(cells) == 1 else [*cells[:1]]
    for cell, (column, width) in zip(cells[1:], layout, strict=False):
        cell = cell.copy()
        cell.truncate(width, overflow="ellipsis")
        padding = " " * (width - cell.cell_len)
        parts += (padding, cell, " " * GAP) if column.right else (cell, padding + " " * GAP)
    line = Text.assemble(*parts)
    line.rstrip()
    return line
