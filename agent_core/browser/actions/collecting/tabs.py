"""Opening links out of sight: a few at once, and no faster than a host can bear."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Self, TypeVar
from urllib.parse import urldefrag

from playwright.async_api import Error, Frame, Response

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.trees import Tree, masked
from agent_core.browser.hosts import web_host
from agent_core.browser.reading import MAX_FRAMES
from agent_core.browser.tab import Tab, is_navigation

TABS = 4
GAP_SECONDS = 0.05  # between two pages of one host
SLOWED_GAP_SECONDS = 0.5  # once it has asked for less
RETRIES = 2
MAX_RETRY_SECONDS = 30
_TOO_FAST = (429, 503)
T = TypeVar("T")


class Failed(Exception):
    """Why a link gave no page."""


class TooSlow(Failed):
    def __init__(self) -> None:
        super().__init__("it took too long")


@dataclass(frozen=True, slots=True)
class Loaded:
    url: str
    outline: Outline
    title: str
    asks_password: bool
    is_unfinished: bool
    """A timer or a request of its own is still due."""
    is_partial: bool
    """Not all of its document has arrived."""
    awaits_response: bool


@dataclass(slots=True)
class _Host:
    free_at: float = 0.0
    gap: float = GAP_SECONDS


class BackgroundTabs:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._idle: list[tuple[Tab, AsyncExitStack]] = []
        self._hosts: dict[str, _Host] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(held.aclose() for _, held in self._idle))
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self._browser.page.bring_to_front(), self._browser.deadlines.housekeeping)

    async def each(self, urls: Sequence[str], work: Callable[[str], Awaitable[None]]) -> None:
        waiting = iter(urls)

        async def worker() -> None:
            for url in waiting:
                await work(url)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(TABS):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def visit(self, url: str, read: Callable[[Frame], Awaitable[T]]) -> T:
        """Raises Failed, unless the browser itself is gone."""
        if refusal := await self._browser.rules.refusal(url):
            raise Failed(refusal)
        host = self._hosts.setdefault(web_host(url), _Host())
        for retries_left in reversed(range(RETRIES + 1)):
            while (wait := host.free_at - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            host.free_at = time.monotonic() + host.gap
            try:
                return await self._attempt(url, read)
            except _TooFast as asked:
                host.gap = SLOWED_GAP_SECONDS
                if not retries_left or asked.seconds > MAX_RETRY_SECONDS:
                    raise
                host.free_at = max(host.free_at, time.monotonic() + asked.seconds)
        raise AssertionError

    async def load(self, url: str, is_ready: Callable[[Loaded], Awaitable[bool]]) -> Loaded:
        """A page that is not ready is read again for as long as it is still at work."""

        async def read(frame: Frame) -> Loaded:
            end = time.monotonic() + self._browser.deadlines.placeholder
            while True:
                page = await read_outline(self._browser, frame)
                if await is_ready(page) or not page.is_unfinished or time.monotonic() > end:
                    return page
                await asyncio.sleep(0.2)

        return await self.visit(url, read)

    async def _attempt(self, url: str, read: Callable[[Frame], Awaitable[T]]) -> T:
        browser = self._browser
        if self._idle:
            tab, held = self._idle.pop()
        else:
            held = AsyncExitStack()
            tab = await held.enter_async_context(browser.windows.background_tab())
        is_sound = False
        try:
            async with asyncio.timeout(browser.deadlines.action):
                result = await self._open(tab, url, read)
            is_sound = True
            return result
        except Failed:
            is_sound = not tab.crashed
            raise
        except (Error, TimeoutError) as error:
            await asyncio.wait_for(browser.windows.context.cookies(), browser.deadlines.action)
            raise TooSlow() if isinstance(error, TimeoutError) else Failed("its tab failed") from None
        finally:
            if is_sound:
                self._idle.append((tab, held))
            else:
                await held.aclose()

    async def _open(self, tab: Tab, url: str, read: Callable[[Frame], Awaitable[T]]) -> T:
        if urldefrag(tab.url).url == urldefrag(url).url:  # or the page would stay, and show the last item
            await tab.page.goto("about:blank", timeout=0)
        responses: list[Response] = []

        def note(response: Response) -> None:
            if response.request.is_navigation_request() and response.frame is tab.page.main_frame:
                responses.append(response)

        tab.page.on("response", note)
        try:
            await tab.go(url)
            while True:
                await tab.settle()
                await self._check(tab, responses[-1] if responses else None)
                try:
                    return await read(tab.page.main_frame)
                except Error as error:
                    if not is_navigation(error):
                        raise
        finally:
            tab.page.remove_listener("response", note)

    async def _check(self, tab: Tab, response: Response | None) -> None:
        if response and response.status in _TOO_FAST:
            after = response.headers.get("retry-after", "")
            raise _TooFast(response.status, int(after) if after.isdecimal() and len(after) < 9 else 1)
        if response and response.status >= 400:
            raise Failed(f"HTTP status {response.status}")
        if tab.unreachable_url:
            reason = await self._browser.rules.why_unreachable(tab.unreachable_url)
            raise Failed(reason or tab.load_error or "no answer")
        # After a download, or an answer with no content, the tab still shows the page before.
        if tab.load_error or tab.went_to_file:
            raise Failed("it is a file, which navigate can open" if tab.went_to_file else "it gave no page")


class _TooFast(Failed):
    def __init__(self, status: int, seconds: int) -> None:
        super().__init__(f"HTTP status {status}")
        self.seconds = seconds


async def read_outline(browser: Browser, frame: Frame) -> Loaded:
    found, secrets = await script.call(frame, "outline"), browser.options.secrets
    tree, title = found["tree"], secrets.mask(found["title"])
    if frame.child_frames:
        await _add_frames(frame, tree, browser.deadlines.frame)

    def build() -> Outline:
        if secrets.entries or secrets.masked_only:
            masked(tree, secrets.mask)
        return Outline(tree, title)

    outline = await asyncio.to_thread(build)
    states = (found[key] for key in ("password", "unfinished", "loading", "awaiting"))
    return Loaded(frame.url, outline, title, *states)


async def _add_frames(parent: Frame, tree: Tree, seconds: float) -> None:
    owners, stack = [], [tree]
    while stack:
        node = stack.pop()
        owners += [node] * ("frame" in node[2])
        stack += [child for child in node[3] if not isinstance(child, str)]
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for owner in owners[:MAX_FRAMES]:
                with suppress(Error):
                    frame = await script.child_frame(parent, owner[2]["frame"])
                    if frame and frame.url and not frame.url.startswith("chrome-error:"):
                        await script.settle(frame, seconds / 2)
                        owner[2]["block"], owner[3] = True, [(await script.call(frame, "outline"))["tree"]]
