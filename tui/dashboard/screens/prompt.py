"""A call's whole prompt, with the part that was cached and the first block that changed."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from agent_core.analysis.misses import shared_length
from agent_core.analysis.prompts import Billing, MarkedPrompt, Prompts
from agent_core.errors import SetupError
from policies.prompt import Block
from storage.database import StorageError
from storage.records import Call
from tui.dashboard import charts, labels
from tui.dashboard.labels import figure, fitted, joined, styled
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.theme import BAD, MUTED, READ, UNCACHED, WARNING, WRITE
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.lines import Drawing
from tui.dashboard.widgets.long_text import LongText, Passage
from tui.dashboard.widgets.table import Column, Table
from tui.text import count, dollars, duration, one_line

EXCERPT_CHARS = 160
REFRESH_SECONDS = 0.3
_COLOURS: dict[Billing, str] = {
    "read": READ,
    "partly read": READ,
    "written": WRITE,
    "uncached": UNCACHED,
    "unknown": MUTED,
}


class PromptScreen(Screen[int]):
    """Gives the number of the call that was last on show.

    A row is a block's place in the prompt. Rows below zero are the blocks that were removed.
    """

    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "back", "back", tooltip="Back"),
        Binding("left", "sideways(-1)", "earlier", tooltip="The call before"),
        Binding("right", "sideways(1)", "later", tooltip="The call after"),
        Binding("tab", "app.focus_next", "text", tooltip="Between the blocks and the block's text"),
        Binding("c", "to_change", "change", tooltip="Go to the first changed or new block"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]

    def __init__(self, store: RunStore, trace: Trace, call: Call) -> None:
        super().__init__()
        self._store, self._trace, self._call = store, trace, call
        self._marked: MarkedPrompt | None = None
        self.table: Table[int] = Table([], lambda place: place, id="blocks", moved=self._show_selected)
        self.table.add_class("framed")
        self.table.empty = "Reading the prompt…"
        self._text = LongText(id="block-text")
        self._summary = Drawing(self._summary_lines, id="prompt-summary")
        self._title = TitleBar(store, self._heading)

    def compose(self) -> ComposeResult:
        yield from (self._title, self._summary)
        yield Container(self.table, self._text, id="prompt")
        yield KeyBar(lambda: self.KEYS)

    def on_mount(self) -> None:
        self.action_sideways(0)
        self.set_interval(REFRESH_SECONDS, self._load_if_changed)

    def _load_if_changed(self) -> None:
        """A call in flight gets its prompt, and later its counters."""
        if self._call.state == "pending" and self._call not in self._trace.calls:
            self.action_sideways(0)

    def _heading(self) -> Text:
        run = self._trace.run
        return joined(styled(f"Prompt of call {self._call.n}", "bold"), styled(run.id, MUTED), run.task)

    def action_back(self) -> None:
        self.dismiss(self._call.n)

    def action_sideways(self, by: int) -> None:
        if call := next((call for call in self._trace.calls if call.n == self._call.n + by), None):
            self._call = call
            self.run_worker(self._load(), exclusive=True)

    async def _load(self) -> None:
        prompts = Prompts(self._store.database, self._trace.run, self._trace.calls)
        is_on_show = self._marked and self._marked.current.call.n == self._call.n
        try:
            self._marked = await prompts.marked(self._call)
        except (SetupError, StorageError) as error:
            self._marked, self.table.columns, self.table.empty = None, [], ""
            self.table.show([])
            self._text.border_title = self._text.border_subtitle = None
            self._text.show([(f"Call {self._call.n}: {error}.", WARNING)])
        else:
            self.table.columns = _columns(self._marked, self.app.no_color)
            self.table.show(_rows(self._marked))
            if not is_on_show:  # else the reader keeps their place
                self.action_to_change()
        self._title.redraw()
        self._summary.redraw()

    def action_to_change(self) -> None:
        if marked := self._marked:
            rows = self.table.rows
            first = next((row for row in rows if not 0 <= row < marked.shared), rows[-1] if rows else 0)
            self.table.select(first, lines_after=3)
            self._show_selected()

    def _show_selected(self) -> None:
        if (marked := self._marked) and (place := self.table.selected) is not None:
            marker = _block(marked, place).marker if place >= 0 else None
            self._text.border_title = joined(styled(_where(marked, place), "bold"), _kind(marked, place))
            self._text.border_subtitle = f"⚑ cache marker, for {duration(marker)}" if marker else None
            self._text.show(*_passages(marked, place))

    def _summary_lines(self, width: int, height: int) -> list[Text]:
        if not (marked := self._marked):
            return []
        return [_counters(marked, width, self.app.no_color), _verdict(marked, width)]


def _rows(marked: MarkedPrompt) -> list[int]:
    blocks, shared = marked.current.prompt.blocks, marked.shared
    rows = [*range(shared), *range(-len(marked.removed), 0), *range(shared, len(blocks))]
    # A request that sets nothing still has a block for its settings.
    return [row for row in rows if row < 0 or blocks[row].text != "{}" or row == marked.first_change]


def _block(marked: MarkedPrompt, place: int) -> Block:
    return (marked.removed if place < 0 else marked.current.prompt.blocks)[place]


def _where(marked: MarkedPrompt, place: int) -> str:
    if place < 0 and marked.previous:
        return marked.previous.prompt.where(marked.shared + len(marked.removed) + place)
    return marked.current.prompt.where(place)


def _changed_row(marked: MarkedPrompt) -> int | None:
    return -len(marked.removed) or marked.first_change


def _kind(marked: MarkedPrompt, place: int) -> str:
    block = _block(marked, place)
    return one_line(block.role or "text") if block.kind == "text" else block.kind.replace("_", " ")


def _columns(marked: MarkedPrompt, plain: bool) -> list[Column[int]]:
    def billed(place: int) -> Text:
        if place < 0:
            return Text()
        billing = marked.billing[place]
        return joined(charts.swatch(_COLOURS[billing], plain), styled(billing, _COLOURS[billing]), gap=" ")

    def start(place: int) -> Text:
        block = _block(marked, place)
        change = " ADDED " if marked.was_added else " CHANGED "
        flag = " REMOVED " if place < 0 else change if place == _changed_row(marked) else ""
        marker = styled("⚑", "bold") if block.marker and place >= 0 else None
        badge = Text.assemble((flag, f"bold reverse {WARNING}"))
        return joined(badge, marker, styled(block.text, MUTED), gap=" ")

    return [
        Column("billed", 2 + max(map(len, marked.billing), default=6), billed),
        Column("where", 13, lambda place: _where(marked, place)),
        Column("what", 11, lambda place: _kind(marked, place)),
        Column("tokens", 6, lambda place: f"~{count(marked.sizes[place])}" if place >= 0 else "", right=True),
        Column("", 1, start, grows=True),
    ]


def _counters(marked: MarkedPrompt, width: int, plain: bool) -> Text:
    call = marked.current.call
    if not marked.current.is_whole:
        return styled("The provider added earlier turns that were not recorded, so this is only a part.")
    if call.state != "done" or not call.tokens.cache_reported:
        why = labels.call_remark(call) if call.state != "done" else "cache not reported"
        return joined(figure(f"~{sum(marked.sizes):,}", "tokens"), why)
    tokens = call.tokens
    sizes: dict[Billing, int] = {
        "read": tokens.cache_read,
        "written": tokens.cache_write,
        "uncached": tokens.uncached,
    }
    parts = [
        joined(charts.swatch(_COLOURS[name], plain), figure(f"{size:,}", name), gap=" ")
        for name, size in sizes.items()
    ]
    return fitted(width, *parts, styled("(blocks: estimated)", MUTED), gap="  ")


def _verdict(marked: MarkedPrompt, width: int) -> Text:
    call, previous, change = marked.current.call, marked.previous, _changed_row(marked)
    if previous is None:
        said = "No earlier call to compare with"
    elif change is None:
        said = f"All of call {previous.call.n}'s prompt is unchanged"
    else:
        said = f"First change since call {previous.call.n}: {_where(marked, change)}"
    lost = figure(dollars(call.miss.wasted), "lost", WARNING) if call.miss else None
    return fitted(width, said, labels.call_remark(call) if call.miss else None, lost)


def _passages(marked: MarkedPrompt, place: int) -> tuple[list[Passage], int]:
    """A block's text, and the passage to start at. The changed block is cut at the line that differs."""
    block = _block(marked, place)
    text = block.text or "(no readable text)"
    if place < 0 and marked.previous:
        note = f"Call {marked.previous.call.n} had this block, and this call does not:"
        return [(note, f"bold {WARNING}"), (text, BAD)], 0
    if place != _changed_row(marked) or not marked.previous:
        return [(text, "")], 0
    before, n = marked.previous.prompt.blocks[place].text, marked.previous.call.n
    if marked.was_added:
        return [(f"This call has this block, and call {n} did not:", f"bold {WARNING}"), (text, WRITE)], 0
    if before == block.text:
        note = f"Since call {n}, its data, role or id has changed, but not this text:"
        return [(note, WARNING), (text, "")], 0
    same = shared_length(before, block.text)
    cut = max(text.rfind("\n", 0, same) + 1, same - EXCERPT_CHARS // 4)
    old, new = (one[same : same + EXCERPT_CHARS].partition("\n")[0] for one in (before, text))
    changed = [
        (f"▼ The first change, at character {same + 1:,}. Call {n} had:", f"bold {WARNING}"),
        (before[cut:same] + old or "(nothing)", BAD),
        ("This call has:", f"bold {WARNING}"),
        (text[cut:same] + new, WRITE),
        (text[same + len(new) :].removeprefix("\n"), ""),
    ]
    return ([(text[:cut].removesuffix("\n"), ""), *changed], 1) if cut else (changed, 0)
