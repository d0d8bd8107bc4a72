"""A table that draws only the rows in view, and whose cursor follows a row's key, never its place.

Textual's DataTable measures and repaints every row when one cell changes, which a live view cannot afford.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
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


Layout = list[tuple[Column[Row], int]]  # the columns on show, with their widths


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

    class Opened(Message):
        pass

    class NearEnd(Message):
        pass

    @dataclass
    class HeadingClicked(Message):
        title: str

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        *,
        moved: Callable[[], None] = lambda: None,
        stamp: Callable[[Row], object] = lambda _: object(),
        id: str | None = None,
    ) -> None:
        """A row whose `stamp` is equal from one `show` to the next keeps its line.

        `moved` is called as the cursor moves. After a message, what it draws would come a frame later.
        """
        super().__init__(id=id)
        self.columns = columns
        self.rows: Sequence[Row] = ()
        self.index = 0
        self.empty = ""  # said in place of rows
        self._key = key
        self._moved = moved
        self._stamp = stamp
        self._shape: object = None  # the table's width, and each column's title and width
        self._heading = Strip([])
        self._lines: dict[Hashable, tuple[object, Strip]] = {}  # by a row's key, with its stamp
        self._painted: dict[int, tuple[Strip, bool]] = {}  # by line on screen, with whether it had the cursor

    @property
    def selected(self) -> Row | None:
        return self.rows[self.index] if self.rows else None

    @property
    def neighbours(self) -> list[Row]:
        return [self.rows[index] for index in (self.index - 1, self.index + 1) if 0 <= index < len(self.rows)]

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    def show(self, rows: Sequence[Row]) -> None:
        selected = self.selected
        self.rows = rows
        self._lines = {
            key: self._lines[key]
            for row in rows[max(0, self.scroll_offset.y - 1) : self.scroll_offset.y + self.size.height]
            if (key := self._key(row)) in self._lines and self._lines[key][0] == self._stamp(row)
        }
        index = None if selected is None else self._find(self._key(selected))
        self.virtual_size = Size(0, len(rows) + 1)
        if index != self.index:
            self._put_cursor(self.index if index is None else index)
        self.redraw()

    def select(self, key: Hashable, *, lines_after: int = 0) -> None:
        """Also brings that many of the following rows into view."""
        if (index := self._find(key)) is not None:
            self.action_move(index - self.index)
            if lines_after:
                self.call_after_refresh(self._scroll_to_show, lines_after)

    def _scroll_to_show(self, lines_after: int) -> None:
        top = self.index + 1 + min(lines_after, self._page // 2) - self._page
        self.scroll_to(y=max(0, top), animate=False, force=True)

    def _find(self, key: Hashable) -> int | None:
        return next((index for index, row in enumerate(self.rows) if self._key(row) == key), None)

    def action_move(self, by: int) -> None:
        before = self.index
        self._put_cursor(before + by)
        if self.index != before:
            self.redraw()
            self._moved()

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
        if offset and offset.y == 0:
            ends = accumulate(width + GAP for _, width in self._layout())
            if (place := sum(end < offset.x for end in ends)) < len(self._layout()):
                self.post_message(self.HeadingClicked(self._layout()[place][0].title))
        elif offset and 0 < offset.y <= len(self.rows) - self.scroll_offset.y:
            self.action_move(self.scroll_offset.y + offset.y - 1 - self.index)
            if event.chain == 2:
                self.post_message(self.Opened())

    def redraw(self) -> None:
        """Repaint the lines that have changed."""
        (width, height), layout = self.size, self._layout()
        for y in range(height):
            if self._painted.get(y) != self._line(y, layout):
                self.refresh(Region(0, y, width, 1))

    def _layout(self) -> Layout[Row]:
        width = self.size.width
        columns = [column for column in self.columns if column.needs <= width]
        used = sum(column.width + GAP for column in columns)  # the last gap is the gutter and the scrollbar
        share = max(0, width - used) // max(1, sum(column.grows for column in columns))
        layout = [(column, column.width + share * column.grows) for column in columns]
        if (shape := (width, [(column.title, size) for column, size in layout])) != self._shape:
            self._shape, self._lines = shape, {}
            self._heading = self._strip(_joined([styled(c.title, f"bold {MUTED}") for c in columns], layout))
        return layout

    def _strip(self, line: Text) -> Strip:
        return to_strip(Text.assemble(" ", line), self.size.width, self.app.console)

    def _line(self, y: int, layout: Layout[Row]) -> tuple[Strip, bool]:
        index = self.scroll_offset.y + y - 1
        if y == 0:
            return self._heading, False
        if index >= len(self.rows):
            return self._strip(styled(self.empty if index == 1 and not self.rows else "", MUTED)), False
        row = self.rows[index]
        if (key := self._key(row)) not in self._lines:
            cells = [styled(c) if isinstance(c := column.cell(row), str) else c for column, _ in layout]
            self._lines[key] = self._stamp(row), self._strip(_joined(cells, layout))
        return self._lines[key][1], index == self.index

    def render_lines(self, crop: Region) -> list[Strip]:
        self._paint = self._layout(), self.rich_style  # slow to look up for each line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        layout, style = self._paint
        line, has_cursor = self._painted[y] = self._line(y, layout)
        if has_cursor:
            style += self.get_component_rich_style("table--cursor")
            line = to_strip(styled("▌", ACCENT), 1, self.app.console) + line.crop(1)
        return line.apply_style(style)


def _joined(cells: list[Text], layout: Layout[Row]) -> Text:
    parts: list[Text | str] = []
    for cell, (column, width) in zip(cells, layout, strict=True):
        if cell.cell_len > width:
            cell = cell.copy()
            cell.truncate(width, overflow="ellipsis")
        padding = " " * (width - cell.cell_len)
        parts += (padding, cell, " " * GAP) if column.right else (cell, padding + " " * GAP)
    line = Text.assemble(*parts)
    line.rstrip()
    return line
