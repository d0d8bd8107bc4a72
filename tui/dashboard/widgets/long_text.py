"""Text of any length, of which only the lines in view are drawn."""

from collections.abc import Sequence

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.dashboard.labels import wrapped
from tui.dashboard.widgets.lines import to_strip

Passage = tuple[str, str]  # a text, which starts on a line of its own, and its style
LINES_BEFORE = 2  # that stay in view above the passage scrolled to


class LongText(ScrollView, can_focus=True):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, classes="framed")
        self._passages: Sequence[Passage] = ()
        self._start = 0
        self._lines: list[Passage] = []

    def show(self, passages: Sequence[Passage], start: int = 0) -> None:
        """Scrolled to the passage of that number."""
        self._passages, self._start = passages, start
        self.on_resize()

    def on_resize(self) -> None:
        width, top = max(2, self.size.width - 1), 0
        self._lines = []
        for place, (text, style) in enumerate(self._passages if self.size.width else ()):
            top = len(self._lines) if place == self._start else top
            self._lines += [(line, style) for line in wrapped(text, width)]
        self.virtual_size = Size(0, len(self._lines))
        self.scroll_to(y=max(0, top - LINES_BEFORE), animate=False, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        line = Text.assemble(*self._lines[index : index + 1])
        return to_strip(line, self.size.width, self.app.console).apply_style(self.rich_style)
