"""JavaScript dialogs. A notice is acknowledged and passed on; a question waits for the model."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from playwright.async_api import Dialog, Error

from agent_core.browser.observation import ActionError
from agent_core.browser.reading import quote
from agent_core.browser.secrets import Secrets

T = TypeVar("T")
# scripts/forms.js holds a form with a confirm dialog that begins so. The user answers it, not the model.
_FORM = "cachewatch holds a form: "
HOLD_FORMS = f';window.__cachewatch.call("holdForms", ["{_FORM}"])'


class DialogOpen(Exception):
    """The page is frozen until its question is answered."""


class Dialogs:
    def __init__(
        self, secrets: Secrets, tell: Callable[[str], None], approval: Callable[[str], Awaitable[bool]] | None
    ) -> None:
        self.seen = False
        """Whether the model has had the chance to read the open question."""
        self._secrets = secrets
        self._tell = tell
        self._approval = approval
        self._questions: list[Dialog] = []
        self._asked = asyncio.Event()

    @property
    def question(self) -> str | None:
        self._questions = [d for d in self._questions if not (d.page and d.page.is_closed())]
        if not self._questions:
            self._asked.clear()
            return None
        dialog = self._questions[0]
        return (
            f"A {dialog.type} dialog is open: {quote(dialog.message, self._secrets)}. Answer it with dialog."
        )

    @property
    def message(self) -> str | None:
        """The open question in the page's own words."""
        if not self.question or self.holds_form:
            return None
        return self._secrets.mask(" ".join(self._questions[0].message.split()))

    @property
    def holds_form(self) -> bool:
        return bool(self._approval and self.question) and self._questions[0].message.startswith(_FORM)

    async def put_form_to_user(self) -> bool:
        """Let the form that is held go, or stop it, as the user says."""
        assert self._approval
        dialog = self._questions[0]
        is_approved = await self._approval(self._secrets.mask(dialog.message.removeprefix(_FORM)))
        self._questions = [other for other in self._questions if other is not dialog]
        self.seen = False
        with suppress(Error):  # its page has gone
            await (dialog.accept() if is_approved else dialog.dismiss())
        return is_approved

    async def on_dialog(self, dialog: Dialog) -> None:
        if dialog.type in ("confirm", "prompt"):
            self._questions.append(dialog)
            self._asked.set()
            return
        if dialog.type == "alert":
            self._tell(f"The page showed an alert dialog: {quote(dialog.message, self._secrets)}.")
        else:
            self._tell("The page warned of unsaved changes (a beforeunload dialog) and was left anyway.")
        with suppress(Error):
            await dialog.accept()

    async def turn_away(self, dialog: Dialog) -> None:
        """For a tab that the model is never in."""
        if self._approval and dialog.message.startswith(_FORM):
            self._tell(
                "A page's own form was not sent, as it needs the user's approval. Use navigate for that."
            )
        with suppress(Error):
            await (dialog.accept() if dialog.type == "beforeunload" else dialog.dismiss())

    async def answer(self, accept: bool, text: str | None = None) -> str:
        if not self.question or self.holds_form:
            raise ActionError("No dialog is open.")
        dialog = self._questions.pop(0)
        self.seen = False
        with suppress(Error):  # its page has gone
            await (
                dialog.accept(dialog.default_value if text is None else text) if accept else dialog.dismiss()
            )
        return f"{'Accepted' if accept else 'Dismissed'} the {dialog.type} dialog."

    async def unless_asked(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work`, or raise DialogOpen: every call into a page hangs while its question is open."""
        if self.question:
            work.close()
            raise DialogOpen
        task, asked = asyncio.create_task(work), asyncio.create_task(self._asked.wait())
        try:
            await asyncio.wait([task, asked], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise DialogOpen
        finally:
            task.cancel()
            asked.cancel()
            await asyncio.wait([task])  # it may have tabs to close, and rows to keep
