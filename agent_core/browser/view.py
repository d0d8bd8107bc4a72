"""How much of a page the model is sent: all of it, one part, the change, or the lines that match."""

from bisect import bisect_right
from dataclasses import dataclass

from agent_core.browser.changes import changed_lines
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import PageText

PART_CHARS = 20_000
LINE_CHARS = 4_000
MAX_MATCHES = 40
MATCH_CHARS = 400


@dataclass(frozen=True)
class Shown:
    text: str
    whole: str | None = None
    span: range = range(0)
    """Which of the page's lines these are, if they are one of its parts."""


class View:
    """Remembers the page as the model last saw it."""

    def __init__(self) -> None:
        self._last: PageText | None = None
        self._part = 1
        self._changes_sent = 0

    def whole(self, page: PageText, part: int | None = None) -> Shown:
        """The page, or of a long one `part`: by default the one last shown, or else the one on screen."""
        parts = _Parts(page)
        if part is None:
            part = min(self._part, parts.count) if self._is_same(page) else parts.holding(page.viewport_line)
        if not 1 <= part <= parts.count:
            raise ActionError(f"There is no part {part}: this page has {parts.count}.")
        text = wrap(page, parts.lines(part))
        if parts.count > 1:
            text += (
                f"\nThis page is long: that was part {part} of {parts.count}. "
                "Use read with part for another, or with find to search them all."
            )
        self._last, self._part, self._changes_sent = page, part, 0
        return Shown(text, text, parts.span(part))

    def update(self, page: PageText, *, follow_viewport: bool = False) -> Shown:
        """Only the change if it is small, else the page."""
        before, sent = self._last, self._changes_sent
        if before is None or not self._is_same(page):
            return self.whole(page)
        parts = _Parts(page)
        if follow_viewport and parts.holding(page.viewport_line) != self._part:
            return self.whole(page, parts.holding(page.viewport_line))
        first, changes = changed_lines(before.lines, page.lines)
        size = min(sum(map(len, page.lines)), PART_CHARS)
        cost = sum(map(len, changes or []))
        # Once the changes add up to a page, a fresh copy is easier to follow than one more of them.
        if changes is None or cost > size / 2 or sent + cost > size:
            return self.whole(page, parts.holding(first))
        whole = self.whole(page).whole
        self._changes_sent = sent + cost
        if not changes and page.title == before.title:
            return Shown("The page text is unchanged.", whole)
        return Shown(wrap(page, changes, ' showing="changes"'), whole)

    def _is_same(self, page: PageText) -> bool:
        return self._last is not None and (self._last.document, self._last.url) == (page.document, page.url)


def search(page: PageText, query: str) -> Shown:
    wanted = " ".join(query.lower().split())
    parts = _Parts(page)
    hits = [index for index, line in enumerate(page.lines) if wanted in line.lower()]
    if not hits:
        return Shown("No line of the page holds that text.")
    # With few matches there is room for their neighbours: a value often follows its label.
    reach = (-1, 0, 1) if len(hits) <= MAX_MATCHES // 4 else (0,)
    shown = {hit + step for hit in hits[:MAX_MATCHES] for step in reach if 0 <= hit + step < len(page.lines)}
    shown |= {page.headings[hit] for hit in hits[:MAX_MATCHES] if hit in page.headings}
    lines = []
    for index in sorted(shown):
        line = page.lines[index]
        at = max(0, line.lower().find(wanted))
        start = max(0, at - MATCH_CHARS // 2) if len(line) > MATCH_CHARS else 0
        excerpt = (
            "…" * (start > 0) + line[start : start + MATCH_CHARS] + "…" * (len(line) > start + MATCH_CHARS)
        )
        label = f"(part {parts.holding(index, at)})" if wanted in line.lower() else "  (context)"
        lines.append(f"{label} {excerpt}")
    limit = f"; these are the first {MAX_MATCHES}" if len(hits) > MAX_MATCHES else ""
    return Shown(f"Matching lines: {len(hits)}{limit}.\n" + wrap(page, lines, ' showing="matches"'))


def wrap(page: PageText, lines: list[str], extra: str = "") -> str:
    opening = f'<page url="{_attribute(page.url)}" title="{_attribute(page.title)}"{extra}>'
    return "\n".join([opening, *lines, "</page>"])


def _attribute(text: str) -> str:
    text = text if len(text) <= 2000 else text[:2000] + "…"
    return text.replace('"', "&quot;").replace("<", "&lt;").replace(">", "&gt;")


class _Parts:
    """A page cut between lines into parts of at most PART_CHARS. An overlong line is cut too."""

    def __init__(self, page: PageText) -> None:
        self._page = page
        self._parts: list[list[str]] = [[]]
        self._starts = [(0, 0)]
        size = 0
        for index, line in enumerate(page.lines):
            offset = 0
            while offset < len(line):
                end = offset + LINE_CHARS
                if end < len(line):
                    end = line.rfind(" ", offset, end) + 1 or end
                piece = line[offset:end]
                if size + len(piece) + 1 > PART_CHARS or (index in page.breaks and not offset):
                    self._parts.append([])
                    self._starts.append((index, offset))
                    size = 0
                self._parts[-1].append(piece)
                size += len(piece) + 1
                offset = end
        self.count = len(self._parts)

    def lines(self, part: int) -> list[str]:
        heading = self._page.headings.get(self.span(part).start)
        repeated = [] if heading is None else [f"(headings) {self._page.lines[heading][:LINE_CHARS]}"]
        return repeated + self._parts[part - 1]

    def span(self, part: int) -> range:
        end = self._starts[part][0] if part < self.count else len(self._page.lines)
        return range(self._starts[part - 1][0], end)

    def holding(self, line: int, offset: int = 0) -> int:
        return bisect_right(self._starts, (line, offset))
