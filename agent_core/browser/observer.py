"""Looking at the current tab once an action has played out."""

import asyncio
import re
from contextlib import suppress

from playwright.async_api import Error

from agent_core.browser import script
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.hosts import HostRules
from agent_core.browser.observation import Screenshot
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import PageText, quote, read_page
from agent_core.browser.tab import is_navigation
from agent_core.browser.windows import Windows

_READABLE = ("http:", "https:", "blob:", "about:blank")
_CAUSES = {
    "ERR_CERT_": "its certificate is not trusted; the user can allow that with --ignore-certificate-errors",
    "ERR_INVALID_AUTH_CREDENTIALS": "it needs HTTP authentication, which the user can give with --http-auth",
    "ERR_UNEXPECTED_PROXY_AUTH": "the proxy in HTTP_PROXY wants a valid user name and password",
}
_LOADING = re.compile(r"(#+ )?(loading|please wait)(\b.{0,30}(…|\.\.\.))?", re.IGNORECASE)


class Observer:
    def __init__(
        self, windows: Windows, rules: HostRules, options: PageOptions, deadlines: Deadlines
    ) -> None:
        self._windows = windows
        self._rules = rules
        self._options = options
        self._deadlines = deadlines
        self._stuck_document = ""
        self._reported_document = ""

    async def look(self, *, picture: bool, urls: bool = False) -> tuple[PageText, Screenshot | None]:
        page, screenshot = await self._capture(picture, urls)
        if page.content_type == "application/pdf":
            await self._save_pdf()
            page, screenshot = await self._capture(picture, urls)
        if page.document != self._stuck_document and _is_placeholder(page):
            await self._outwait(page)
            page, screenshot = await self._capture(picture, urls)
        if page.status >= 400 and page.document != self._reported_document:
            self._reported_document = page.document
            self._windows.tell(f"The server answered with HTTP status {page.status}.")
        if page.parsing:
            self._windows.tell("The page is still loading.")
        if picture and screenshot is None:
            self._windows.tell("No screenshot could be taken.")
        return page, screenshot

    async def load_failure(self) -> str | None:
        """Why the tab shows Chromium's error page, if it does."""
        tab = self._windows.current
        if not (url := tab.unreachable_url):
            return None
        reason = await self._rules.why_unreachable(url)
        if reason is None:
            with suppress(Error):
                reason = await tab.page.evaluate("document.querySelector('.error-code')?.textContent")
        address, reason = quote(url, self._options.secrets), reason or tab.load_error or "no answer"
        cause = next((f" ({words})" for code, words in _CAUSES.items() if code in reason), "")
        return f"Could not open {address}: {reason}{cause}. Use back to return."

    async def _capture(self, picture: bool, urls: bool) -> tuple[PageText, Screenshot | None]:
        while True:
            tab = self._windows.current
            shot = asyncio.create_task(tab.screenshot(self._options.screenshot_size)) if picture else None
            try:
                return await self._read(urls), await shot if shot else None
            except Error as error:
                if not (is_navigation(error) or tab.page.is_closed()):
                    raise
                await self._windows.settle()
            finally:
                if shot:
                    shot.cancel()

    async def _read(self, urls: bool = False) -> PageText:
        tab, secrets = self._windows.current, self._options.secrets
        if not tab.page.url.startswith(_READABLE):
            return PageText(secrets.mask(tab.url))
        return await read_page(tab.page.main_frame, secrets, self._deadlines.frame, urls=urls)

    async def _outwait(self, page: PageText) -> None:
        """Give an app that has drawn nothing yet some time. One that stays so is not waited for again."""
        try:
            async with asyncio.timeout(self._deadlines.placeholder):
                while _is_placeholder(page):
                    await asyncio.sleep(0.1)
                    page, _ = await self._capture(picture=False, urls=False)
        except TimeoutError:
            self._stuck_document = page.document

    async def _save_pdf(self) -> None:
        """A PDF that a script made has reached Chromium's viewer, which has no text. Save it, and return."""
        tab, downloads = self._windows.current, self._windows.downloads
        await script.call(tab.page.main_frame, "saveDocument")
        downloads.is_due = True
        await downloads.wait()
        if not (await tab.back() or await self._windows.close_current()):
            await tab.go("about:blank")
        await self._windows.settle()


def _is_placeholder(page: PageText) -> bool:
    if not page.url.startswith("http") or page.content_type != "text/html" or page.status >= 400:
        return False
    return not page.lines or (len(page.lines) < 40 and any(map(_LOADING.fullmatch, page.lines)))
