"""A widget that draws itself as lines of text, and repaints only those that change."""

from collections.abc import Callable
from itertools import zip_longest

from rich.console import Console
from rich.text import Text
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget


def to_strip(line: Text, width: int, console: Console) -> Strip:
    if line.cell_len > width:
        line = line.copy()
        line.truncate(width, overflow="ellipsis")
    return Strip(line.render(console)).adjust_cell_length(width)


class Lines(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._lines: list[Text] = []
        self._drawn_at: Size | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def redraw(self) -> None:
        size = self.size
        if not size.area:  # hidden: it draws when it is next painted
            self._drawn_at = None
            return
        before, self._lines, self._drawn_at = self._lines, self.draw(*size), size
        for y, (old, new) in enumerate(zip_longest(before, self._lines)):
            if old != new:
                self.refresh(Region(0, y, size.width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._paint = self.size, self.rich_style  # slow to look up for each line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        size, style = self._paint
        if self._drawn_at != size:
            self._lines, self._drawn_at = self.draw(*size), size
        line = self._lines[y] if y < len(self._lines) else Text()
        return to_strip(line, size.width, self.app.console).apply_style(style)


class Drawing(Lines):
    """Lines that a function draws, in a titled frame."""

    def __init__(self, draw: Callable[[int, int], list[Text]], title: str = "", *, id: str) -> None:
        super().__init__(id=id, classes="framed" if title else None)
        self._draw = draw
        self.border_title = title

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height)
