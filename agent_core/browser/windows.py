"""A run's tabs, which of them the model is in, and what happened there that it should be told."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from playwright.async_api import BrowserContext, Dialog, Download, Error, FileChooser, Page

from agent_core.browser.deadlines import Deadlines
from agent_core.browser.dialogs import Dialogs
from agent_core.browser.downloads import Downloads
from agent_core.browser.observation import ActionError
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import quote
from agent_core.browser.tab import Tab

MAX_TABS = 10
MAX_NOTES = 8


class Windows:
    current: Tab

    def __init__(self, context: BrowserContext, options: PageOptions, deadlines: Deadlines) -> None:
        self.context = context
        self.context_id = ""
        self.dialogs = Dialogs(options.secrets, self.tell, options.approval)
        self.downloads = Downloads(options, deadlines, self.tell)
        remedy = "Use upload." if options.upload_dir else "The user has not allowed uploads."
        self.file_wanted = f"The page asks for a file. {remedy}"
        self._secrets = options.secrets
        self._deadlines = deadlines
        self._tabs: dict[int, Tab] = {}
        self._background: dict[Page, Tab] = {}
        self._opened = 0
        self._notes: list[str] = []
        self._popups: list[Page] = []
        self._no_popup_due = asyncio.Event()
        self._no_popup_due.set()
        context.on("dialog", self._on_dialog)
        context.on("page", self._on_page)

    def tell(self, note: str) -> None:
        if note not in self._notes and len(self._notes) < MAX_NOTES:
            self._notes.append(note)

    def retract(self, note: str) -> None:
        self._notes = [kept for kept in self._notes if kept != note]

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def has_frame(self, frame_id: str) -> bool:
        return any(frame_id in tab.frame_ids for tab in (*self._tabs.values(), *self._background.values()))

    async def open_blank(self) -> None:
        page = await self.context.new_page()
        self._popups.remove(page)
        await self._adopt(page)
        self.context_id = self.current.context_id

    @asynccontextmanager
    async def background_tab(self) -> AsyncIterator[Tab]:
        """A tab that the model is never in. Its dialogs, downloads and popups are turned away."""
        page = await self.context.new_page()
        self._popups.remove(page)
        page.remove_listener("download", self._on_download)
        page.on("download", _cancel)
        page.on("popup", self._close_popup)
        try:
            self._background[page] = await Tab.attach(page, self._deadlines, lambda: None)
            yield self._background[page]
        finally:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(page.close(), self._deadlines.housekeeping)
            self._background.pop(page, None)

    async def settle(self) -> bool:
        """Let the action play out, following tabs that open and close. True if a click missed."""
        missed = False
        while True:
            await self.leave_closed()
            try:
                settled = await self.current.settle()
                missed |= settled.missed
                self.downloads.is_possible |= self.current.take_uncommitted()
                self.downloads.is_due |= settled.download
            except Error:
                if not self.current.page.is_closed():
                    raise
            if not self._no_popup_due.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._no_popup_due.wait(), self._deadlines.parsing)
                self._no_popup_due.set()
            if self._popups:
                await self._follow_popup()
            elif not self.current.page.is_closed():
                return missed

    async def leave_closed(self) -> None:
        """Forget tabs that have closed, and move on if the current one is among them."""
        self._tabs = {number: tab for number, tab in self._tabs.items() if not tab.page.is_closed()}
        if self.current in self._tabs.values():
            return
        if self._tabs:
            opener = await self.current.page.opener()
            number = next((n for n, tab in self._tabs.items() if tab.page is opener), max(self._tabs))
            await self.switch(number)
            self.tell(f"That tab closed. You are now in tab {number}.")
        else:
            await self.open_blank()

    async def switch(self, number: int) -> None:
        self.current = self._numbered(number)
        await self.current.page.bring_to_front()

    async def close(self, number: int) -> None:
        await self._numbered(number).page.close()

    async def close_current(self) -> bool:
        """Close the current tab, unless it is the only one."""
        if len(self._tabs) < 2:
            return False
        await self.current.page.close()
        await self.leave_closed()
        return True

    async def replace_current(self) -> None:
        """Give up on a crashed or frozen tab. Cookies and storage belong to the context, and stay."""
        dead = self.current
        await self.open_blank()
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(dead.page.close(), self._deadlines.housekeeping)

    @property
    def number(self) -> int:
        """Of the current tab."""
        return next((number for number, tab in self._tabs.items() if tab is self.current), 0)

    def listing(self) -> str:
        return "\n".join(
            f"Tab {number}{' (current)' * (tab is self.current)}: {quote(tab.url, self._secrets)}"
            for number, tab in self._tabs.items()
        )

    def _numbered(self, number: int) -> Tab:
        if number not in self._tabs:
            raise ActionError(f"There is no tab {number}.\n{self.listing()}")
        return self._tabs[number]

    async def _follow_popup(self) -> None:
        page = self._popups[0]
        try:
            if not page.url:  # the headless shell keeps a tab that only downloaded
                await page.close()
            elif len(self._tabs) >= MAX_TABS:
                self.tell(f"A new tab was refused: {MAX_TABS} are open. Close some with tabs.")
                await page.close()
            else:
                await self._adopt(page)
                self.tell(f"A new tab opened, and you are now in it: tab {self._opened}.")
        except Error:
            self.tell("A new tab opened and closed itself.")
        self._popups.remove(page)  # only now, since a dialog in the popup can cut this short

    async def _adopt(self, page: Page) -> None:
        self.current = await Tab.attach(page, self._deadlines, self._no_popup_due.clear)
        self._opened += 1
        self._tabs[self._opened] = self.current

    def _on_page(self, page: Page) -> None:
        page.on("download", self._on_download)
        # Listening from the start also keeps the system's file picker from opening.
        page.on("filechooser", self._on_file_picker)
        self._popups.append(page)
        self._no_popup_due.set()

    async def _close_popup(self, page: Page) -> None:
        self._popups.remove(page)
        with suppress(Error):
            await page.close()

    async def _on_dialog(self, dialog: Dialog) -> None:
        is_unseen = dialog.page in self._background
        await (self.dialogs.turn_away(dialog) if is_unseen else self.dialogs.on_dialog(dialog))

    def _on_file_picker(self, _: FileChooser) -> None:
        self.tell(self.file_wanted)
        self._no_popup_due.set()

    def _on_download(self, download: Download) -> None:
        self.downloads.begin(download)
        self._no_popup_due.set()  # a new tab that only downloads never appears


async def _cancel(download: Download) -> None:
    with suppress(Error):
        await download.cancel()
