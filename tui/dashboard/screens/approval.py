"""The dialog in which the user approves or declines what a run is about to do."""

import time
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Input, Static

from storage import controls
from storage.database import StorageError
from storage.records import Approval, ControlKind, Run
from tui.dashboard import labels
from tui.dashboard.screens.forms import about
from tui.dashboard.store import RunStore
from tui.dashboard.theme import WARNING
from tui.dashboard.widgets.bars import hint
from tui.text import clean

REFRESH_SECONDS = 0.2
GAP_SECONDS = 0.7  # after any dialog, so that a key pressed twice does not approve what nobody has read
QUIET_SECONDS = 1.0  # before an answer counts, in a dialog that nobody asked for


class ApprovalDialog(ModalScreen[None]):
    """Its answer names the one action that it shows, and it closes when the run no longer waits for that."""

    DEFAULT_CSS = """
    ApprovalDialog VerticalScroll { height: auto; max-height: 45vh; margin-top: 1; background: $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "answer('approve')"),
        Binding("n", "answer('decline')"),
        Binding("escape", "dismiss"),
    ]

    def __init__(self, store: RunStore, run: Run, approval: Approval, *, is_unasked: bool = False) -> None:
        """If it opens unasked, keys that were meant for the screen below may still be coming."""
        super().__init__()
        self._takes_keys = not is_unasked
        self._quiet: Timer | None = None
        self._store, self._trace, self._approval = store, store.follow(run), approval
        self._action = VerticalScroll(Static(_action_text(approval)))
        self._footer = Static(classes="hints")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Approve this action?"
            yield Static(Text("\n", no_wrap=True, overflow="ellipsis").join(about(self._trace.run)))
            yield self._action
            yield self._footer

    def on_mount(self) -> None:
        self.call_after_refresh(self._redraw)
        self.set_interval(REFRESH_SECONDS, self._redraw)
        self._await_quiet()

    def on_key(self, _: events.Key) -> None:
        self._await_quiet()

    def _await_quiet(self) -> None:
        if self._quiet:
            self._quiet.stop()
        if not self._takes_keys:
            self._quiet = self.set_timer(QUIET_SECONDS, self._take_keys)

    def _take_keys(self) -> None:
        self._takes_keys = True

    def _redraw(self) -> None:
        run = self._trace.run
        if run.approval != self._approval and self.app.screen is self:
            self.dismiss()
            return
        keys = [hint("y", "approve"), hint("n", "decline")] * self._takes_keys + [
            hint("esc", "later, with p")
        ]
        more = hint("↓", "more below") if self._action.scroll_y < self._action.max_scroll_y else None
        countdown = labels.styled(labels.cache_countdown(run, self._store.now()) or "", WARNING)
        self._footer.update(
            Text("\n").join(filter(None, [countdown, labels.joined(*keys, more, gap="    ")]))
        )

    async def action_answer(self, kind: ControlKind) -> None:
        if not self._takes_keys:
            return
        try:
            await controls.send(self._store.database, self._trace.run.id, kind, self._approval.id)
        except StorageError as error:
            self.notify(clean(f"The answer was not sent: {error}"), severity="error", markup=False)
        else:
            if self.app.screen is self:
                self.dismiss()


class ApprovalOpener:
    """Opens the dialog once for each action, but never over another dialog or while the user types."""

    def __init__(self, app: App[None], store: RunStore) -> None:
        self._app, self._store = app, store
        self._opened: set[str] = set()
        self._busy_at = 0.0

    def check(self) -> None:
        if self._app.screen.is_modal or isinstance(self._app.focused, Input):
            self._busy_at = time.monotonic()
        if self._store.database.read_only or time.monotonic() - self._busy_at < GAP_SECONDS:
            return
        for run in self._store.live_runs:
            if run.approval and run.approval.id not in self._opened:
                self._opened.add(run.approval.id)
                self._app.push_screen(ApprovalDialog(self._store, run, run.approval, is_unasked=True))
                return


def _action_text(approval: Approval) -> Text:
    heading, _, details = clean(approval.action).partition("\n")
    return Text.assemble((heading, "bold"), f"\n{details}".rstrip())
