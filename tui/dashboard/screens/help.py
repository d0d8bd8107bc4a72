"""Every key and sign, on one page. The keys come from the screens' own bindings."""

from collections.abc import Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from tui.dashboard import charts
from tui.dashboard.labels import styled
from tui.dashboard.screens.base import CONTROLS
from tui.dashboard.screens.history import HistoryScreen
from tui.dashboard.screens.inspector import InspectorScreen
from tui.dashboard.screens.live import LiveScreen
from tui.dashboard.screens.prompt import PromptScreen
from tui.dashboard.screens.searching import LIST_KEYS
from tui.dashboard.screens.spend import SpendScreen
from tui.dashboard.theme import ACCENT, MUTED, READ, UNCACHED, WRITE

Section = tuple[str, list[tuple[Text, str]]]
_MOVE = Binding("up", "", key_display="arrows", tooltip="Select a run")
_TERMS = (
    'boots  task:"red boots"  tag:team=ops',
    "model:haiku  policy:auto  status:failed",
    "since:7d  until:2026-12-01  date:today",
    "cost>0.5  lost>0.1  cache<50%",
    "calls>=20  tokens>200k  time>5m",
)
_STEP = (
    Binding("up", "", key_display="↑ ↓", tooltip="Step through the calls"),
    Binding("tab", "", tooltip="Between the calls and the call's detail"),
    Binding("left", "", key_display="← → 1-6", tooltip="Change tab"),
)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss")]

    def __init__(self, everywhere: Sequence[Binding]) -> None:
        super().__init__()
        self._everywhere = everywhere

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", id="help") as page:
            page.border_title, page.border_subtitle = "Help", "↑↓ scroll · esc close"
            with Horizontal():
                yield _column(
                    self._keys("The selected run", CONTROLS),
                    self._keys("Live view and history", [_MOVE, *LIST_KEYS]),
                    self._keys("Live view", _own(LiveScreen.KEYS)),
                    self._keys("Everywhere", self._everywhere),
                    ("Search: a run must match every term", [(Text(), terms) for terms in _TERMS]),
                )
                yield _column(
                    self._signs(),
                    self._keys("Inspector", [*_STEP, *_own(InspectorScreen.KEYS)]),
                    self._keys("A call's prompt", _own(PromptScreen.KEYS)),
                    self._keys("History", _own(HistoryScreen.KEYS)),
                    self._keys("Spend", _own(SpendScreen.KEYS)),
                )

    def _keys(self, title: str, keys: Sequence[Binding]) -> Section:
        return title, [(styled(self.app.get_key_display(k), f"bold {ACCENT}"), k.tooltip) for k in keys]

    def _signs(self) -> Section:
        plain = self.app.no_color
        return "The chart: one bar for each call's prompt", [
            (charts.swatch(READ, plain), "Read from cache: the cheapest"),
            (charts.swatch(WRITE, plain), "Written to cache: often the costliest"),
            (charts.swatch(UNCACHED, plain), "Uncached: the list price"),
            (styled(charts.IN_FLIGHT, MUTED), "In flight, or cut short"),
            (styled("▼", MUTED), "The history was pruned"),
            (styled("×", WRITE), "A cache miss of another cause"),
            (styled("~"), "An estimate"),
            (styled("sim", MUTED), "Simulated: no money was spent"),
        ]


def _own(keys: Sequence[Binding]) -> list[Binding]:
    return [key for key in keys if key not in (*CONTROLS, *LIST_KEYS) and key.key != "escape"]


def _column(*sections: Section) -> Static:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", no_wrap=True)
    for title, rows in sections:
        grid.add_row("", styled(title, "bold"))
        for key, meaning in rows:
            grid.add_row(key, styled(meaning, MUTED))
        grid.add_row()
    return Static(grid)
