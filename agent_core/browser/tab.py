"""One tab: whether it is loading, moving it between pages, and taking its picture."""

import asyncio
import base64
import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PIL import Image
from playwright.async_api import CDPSession, Error, Page

from agent_core.browser import script
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.observation import Screenshot

JPEG_QUALITY = 60


class Tab:
    """Follows Chromium's own loading events, so that a step waits exactly as long as the page does."""

    def __init__(self, page: Page, cdp: CDPSession, deadlines: Deadlines) -> None:
        self.page = page
        self.cdp = cdp
        self.context_id = ""
        self.frame_ids: set[str] = set()
        self.crashed = False
        self.unreachable_url: str | None = None
        """The address that failed, while the tab shows Chromium's error page."""
        self.load_error: str | None = None
        """Chromium's code, if the last navigation was a `go` that failed."""
        self.went_to_file = False
        """The last `go` began a download."""
        self._deadlines = deadlines
        self._is_uncommitted = False
        self._id = ""
        self._navigations = 0
        self._arrived = asyncio.Event()
        self._arrived.set()

    @classmethod
    async def attach(cls, page: Page, deadlines: Deadlines, on_popup: Callable[[], None]) -> "Tab":
        cdp = await page.context.new_cdp_session(page)
        tab = cls(page, cdp, deadlines)
        target = (await cdp.send("Target.getTargetInfo"))["targetInfo"]
        tab._id, tab.context_id = target["targetId"], target["browserContextId"]
        tab.frame_ids.add(tab._id)
        page.on("crash", tab._on_crash)
        page.on("close", lambda _: tab._arrived.set())
        cdp.on("Page.frameRequestedNavigation", tab._on_leaving)
        cdp.on("Page.frameStartedNavigating", tab._on_leaving)
        cdp.on("Page.frameNavigated", tab._on_navigated)
        cdp.on("Page.navigatedWithinDocument", tab._on_moved_within)
        cdp.on("Page.frameStoppedLoading", tab._on_stopped)
        cdp.on("Page.frameAttached", lambda event: tab.frame_ids.add(event["frameId"]))
        cdp.on("Page.windowOpen", lambda _: on_popup())
        cdp.on("Page.fileChooserOpened", lambda _: on_popup())  # Playwright tells of it a round trip later
        await cdp.send("Page.enable", {"enableFileChooserOpenedEvent": True})
        # A popup's load may have failed before anyone listened.
        tab.unreachable_url = (await cdp.send("Page.getFrameTree"))["frameTree"]["frame"].get(
            "unreachableUrl"
        )
        return tab

    @property
    def url(self) -> str:
        return self.unreachable_url or self.page.url

    @property
    def navigating(self) -> bool:
        return not self._arrived.is_set()

    async def go(self, url: str) -> None:
        """Start loading `url`."""
        reply = await self.cdp.send("Page.navigate", {"url": url})
        self.went_to_file = bool(reply.get("isDownload"))
        self.load_error = None if self.went_to_file else reply.get("errorText")

    async def earlier_entries(self) -> list[dict[str, Any]]:
        history = await self.cdp.send("Page.getNavigationHistory")
        return [e for e in history["entries"][: history["currentIndex"]] if e["url"].startswith("http")]

    async def back(self) -> bool:
        """Start going back. False if this tab has no earlier page."""
        entries = await self.earlier_entries()
        if entries:
            self._arrived.clear()
            await self.cdp.send("Page.navigateToHistoryEntry", {"entryId": entries[-1]["id"]})
        return bool(entries)

    def take_uncommitted(self) -> bool:
        """Did the last navigation end without a page? Most often its answer was a file."""
        was_uncommitted, self._is_uncommitted = self._is_uncommitted, False
        return was_uncommitted

    async def settle(self) -> script.Settled:
        """Wait until navigation and the page's own work are over."""
        while not (self.page.is_closed() or self.crashed):
            await self._arrived.wait()
            before = self._navigations
            try:
                settled = await script.settle(self.page.main_frame, self._deadlines.parsing)
            except Error as error:
                if not is_navigation(error):
                    raise
                continue
            if before == self._navigations and not self.navigating:
                return settled
        return script.Settled()

    async def interrupt(self) -> bool:
        """Stop whatever load or script holds the tab up. True if it answers again."""
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(self._deadlines.housekeeping):
                if self.navigating:
                    await self.cdp.send("Page.stopLoading")
                    self._arrived.set()
                else:
                    await self.cdp.send("Runtime.terminateExecution")
                await self.page.evaluate("0")
                return True
        return False

    async def screenshot(self, size: tuple[int, int]) -> Screenshot | None:
        """The viewport, or None if the page does not paint in time."""
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(self._deadlines.screenshot):
                jpeg = await self._capture()
                if Image.open(io.BytesIO(jpeg)).size != size:  # a window on a high-density display
                    jpeg = await self.page.screenshot(type="jpeg", quality=JPEG_QUALITY, scale="css")
                return Screenshot(jpeg, *size)
        return None

    async def _capture(self) -> bytes:
        """Unlike Playwright's, this capture does not wait for fonts or visit every frame."""
        settings = {"format": "jpeg", "quality": JPEG_QUALITY}
        while True:
            try:
                return base64.b64decode((await self.cdp.send("Page.captureScreenshot", settings))["data"])
            except Error as error:
                if "Unable to capture" not in error.message:
                    raise
            await asyncio.sleep(0.05)  # a new window has nothing to show until its first paint

    def _on_leaving(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._id and event.get("disposition", "currentTab") == "currentTab":
            self._navigations += 1
            self.load_error = None
            self._is_uncommitted = True
            self._arrived.clear()

    def _on_navigated(self, event: dict[str, Any]) -> None:
        if event["frame"]["id"] == self._id:
            self.unreachable_url = event["frame"].get("unreachableUrl")
            self._is_uncommitted = False
            self._arrived.set()

    def _on_moved_within(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._id:
            self._is_uncommitted = False
            self._arrived.set()

    def _on_stopped(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._id:
            self._arrived.set()

    def _on_crash(self, _: Page) -> None:
        self.crashed = True
        self._arrived.set()


def is_navigation(error: Error) -> bool:
    """Did a call fail only because its document was replaced meanwhile?"""
    return "context was destroyed" in error.message or "navigated" in error.message
