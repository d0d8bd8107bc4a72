"""Questions answered with one key, and forms."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, Static

from agent_core.errors import SetupError
from storage.database import StorageError
from tui.dashboard.labels import joined, styled
from tui.dashboard.theme import BAD, MUTED
from tui.dashboard.widgets.bars import hint
from tui.text import clean


class Question(ModalScreen[str | None]):
    """Gives the key of the choice that was made. Enter and Escape choose nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,n", "answer")]

    def __init__(
        self, title: str, lines: Sequence[Text], choices: dict[str, str], *, otherwise: str = "cancel"
    ) -> None:
        super().__init__()
        self._heading, self._lines = title, lines
        self._hints = [*(hint(key, meaning) for key, meaning in choices.items()), hint("esc", otherwise)]
        for key in choices:
            self._bindings.bind(key, f"answer('{key}')")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self._heading
            yield Static(Text("\n").join(self._lines))
            yield Static(joined(*self._hints, gap="    "), classes="hints")

    def action_answer(self, key: str | None = None) -> None:
        self.dismiss(key)


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    label: str
    value: str = ""
    placeholder: str = ""
    suggestions: Sequence[str] = ()


class Form(ModalScreen[None]):
    """Stays open, with all that was typed, until `submit` takes the values without complaint."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        # With priority the next field has the focus before the next key is routed, however fast it follows.
        Binding("tab,down", "move(1)", priority=True),
        Binding("shift+tab,up", "move(-1)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        lines: Sequence[Text],
        fields: Sequence[Field],
        verb: str,
        submit: Callable[[dict[str, str]], Awaitable[None]],
        confirmation: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._lines, self._fields = title, lines, fields
        self._verb, self._submit, self._confirmation = verb, submit, confirmation
        self._is_busy = self._is_done = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = self._heading
            if self._lines:
                yield Static(Text("\n").join(self._lines), classes="intro")
            for field in self._fields:
                with Horizontal(classes="field"):
                    yield Label(field.label)
                    yield Input(
                        clean(field.value),
                        field.placeholder,
                        suggester=SuggestFromList([clean(text) for text in field.suggestions]),
                        id=field.name,
                        compact=True,
                    )
            yield Static(id="outcome")
            hints = [hint("enter", self._verb), hint("tab", "next field") if self._fields[1:] else None]
            yield Static(joined(*hints, hint("esc", "cancel"), gap="    "), classes="hints")

    def action_move(self, by: int) -> None:
        (self.focus_next if by > 0 else self.focus_previous)()

    def on_input_submitted(self) -> None:
        if not self._is_busy:  # a second Enter must not start a second run
            self._is_busy = True
            self._say(styled("Working…", MUTED))
            # The app's worker, so that closing the form does not abandon a runner that is starting.
            self.app.run_worker(self._finish(list(self.query(Input))))

    async def _finish(self, inputs: list[Input]) -> None:
        # Each field has its own queue of keys, and an earlier one may still be taking them in.
        while any(field.message_queue_size and field.is_running for field in inputs):
            await asyncio.sleep(0.01)
        values = {field.id or "": field.value.strip() for field in inputs}
        try:
            await self._submit(values)
        except (SetupError, StorageError) as error:
            self._is_busy = False
            if self.is_attached:
                self._say(styled(f"✕ {error}", BAD))
            else:
                self.app.notify(clean(str(error)), severity="error", markup=False)
        else:
            self._say(Text())
            if self._confirmation:
                self.app.notify(self._confirmation, markup=False, timeout=3)
            self._is_done = True
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        if self._is_done and self.is_attached and self.app.screen is self:
            self.dismiss()

    def _say(self, text: Text) -> None:
        for outcome in self.query("#outcome").results(Static):
            outcome.update(text)
            outcome.display = bool(text)
