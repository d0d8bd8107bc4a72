"""The selected run, in the room that a table of runs leaves."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from storage.database import StorageError
from tui.dashboard import labels
from tui.dashboard.store import RunStore, Trace
from tui.dashboard.widgets.lines import Drawing
from tui.dashboard.widgets.pane import RunPane

LOWEST_PANE = 10
SETTLE_SECONDS = 0.03  # for a key's effect to be painted


class Preview(Widget):
    """A pane, or on a short screen one line, since the rows come first."""

    def __init__(self, store: RunStore) -> None:
        super().__init__()
        self._store = store
        self._pane = RunPane(store)
        self._line = Drawing(self._summary, id="selected-run")
        self._trace: Trace | None = None
        self._unprepared: list[Trace] = []
        self._is_preparing = False

    def compose(self) -> ComposeResult:
        yield from (self._pane, self._line)

    def show_under(self, rows: int, trace: Trace | None, neighbours: Sequence[Trace] = ()) -> None:
        screen = self.app.size.height
        height = min(screen // 2, max(screen - rows - 6, screen // 3))
        has_pane = height >= LOWEST_PANE
        self._trace, self.display = trace, trace is not None
        self._pane.display, self._line.display = has_pane, not has_pane
        self.styles.height = height if has_pane else 1
        self._pane.show(trace if has_pane else None)
        self._line.redraw()
        self._unprepared = [one for one in neighbours if self._pane.trace and not self._pane.has_drawn(one)]
        if self._unprepared and not self._is_preparing:
            self._is_preparing = True
            self.call_after_refresh(self.run_worker, self._prepare)

    async def _prepare(self) -> None:
        """Draw the charts of the runs above and below, so that an arrow key finds its chart ready."""
        with suppress(StorageError):  # it is said once the run is selected
            await asyncio.sleep(SETTLE_SECONDS)
            while self._unprepared:
                trace = self._unprepared.pop()
                await self._store.load_all_calls(trace)
                self._pane.prepare(trace)
                await asyncio.sleep(SETTLE_SECONDS)
        self._is_preparing = False

    def _summary(self, width: int, height: int) -> list[Text]:
        if not self._trace:
            return []
        run = self._trace.run
        return [labels.joined(*labels.alerts(run, self._store.now())[:1], run.task, labels.activity(run))]
