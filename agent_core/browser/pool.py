"""The browsers of one runner. Each run gets a context of its own on the least loaded one."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from playwright.async_api import Browser, HttpCredentials, Playwright, async_playwright

from agent_core.browser import script
from agent_core.browser.checkpoints import Checkpoints
from agent_core.browser.connections import ConnectionLimit, raise_file_limit
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.dialogs import HOLD_FORMS
from agent_core.browser.discovery import find_browser
from agent_core.browser.hosts import HostRules
from agent_core.browser.http_auth import HttpAuth, secrets_in
from agent_core.browser.interceptor import Interceptor
from agent_core.browser.launch import connect, launch, public_name
from agent_core.browser.observation import BrowserLost
from agent_core.browser.options import PageOptions
from agent_core.browser.session import Session
from agent_core.browser.socks_proxy import SocksProxy
from agent_core.browser.upstream_proxy import UpstreamProxies
from agent_core.browser.windows import Windows
from agent_core.errors import SetupError

OPEN_SECONDS = 90


@dataclass
class _Slot:
    url: str | None
    """None for the local browser."""
    browser: Browser | None = None
    interceptor: Interceptor | None = None
    load: int = 0
    problem: str = ""

    @property
    def alive(self) -> bool:
        return self.browser is not None and self.browser.is_connected()


class BrowserPool:
    def __init__(
        self, headed: bool = False, remote_urls: Sequence[str] = (), deadlines: Deadlines | None = None
    ) -> None:
        self.deadlines = deadlines or Deadlines()
        self._headed = headed
        self._slots = [_Slot(url) for url in remote_urls] or [_Slot(None)]
        self._proxies = UpstreamProxies() if remote_urls else UpstreamProxies.from_env()
        self._connections = ConnectionLimit(raise_file_limit())
        self._playwright: Playwright | None = None
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        for slot in self._slots:  # refuse bad set-up before the driver's slow start
            public_name(slot.url) if slot.url is not None else find_browser()
        try:
            await self._start()
        except BaseException:
            await self._stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def open(self, options: PageOptions, checkpoint: dict[str, Any] | None = None) -> Session:
        """A fresh context, in the state of `checkpoint` if one is given."""
        options = self._masking_proxy_credentials(options)
        checkpoints = Checkpoints(options, checkpoint)
        problem = ""
        for _ in range(len(self._slots) + 1):
            slot = await self._least_loaded()
            browser = slot.browser
            try:
                async with asyncio.timeout(OPEN_SECONDS):
                    return await self._open_on(slot, options, checkpoints)
            except Exception as error:  # Playwright reports the death of its driver as a bare Exception
                problem = str(error).split("\n")[0] or "no answer"
                if slot.browser is browser and not await self._answers(browser):
                    slot.browser = None
        raise BrowserLost(f"no browser could open a page: {options.secrets.mask(problem)}")

    def _masking_proxy_credentials(self, options: PageOptions) -> PageOptions:
        """A proxy's error page may quote the request."""
        masked = list(options.secrets.masked_only)
        for proxy in self._proxies.by_scheme.values():
            masked += secrets_in(proxy.variable, proxy.credentials)
        return replace(options, secrets=replace(options.secrets, masked_only=tuple(masked)))

    async def _open_on(self, slot: _Slot, options: PageOptions, checkpoints: Checkpoints) -> Session:
        assert slot.browser
        rules = HostRules(options.start_url, options.allow_domains, self._proxies)
        proxy, interceptor = SocksProxy(rules, self._connections), slot.interceptor
        with ExitStack() as held:
            slot.load += 1
            held.callback(lambda: setattr(slot, "load", slot.load - 1))
            held.callback(proxy.close)
            width, height = options.screenshot_size
            context = await slot.browser.new_context(
                viewport={"width": width, "height": height},
                device_scale_factor=1,
                proxy=None if slot.url else proxy.open(),
                http_credentials=[_for_playwright(auth) for auth in options.http_auth] or None,
                ignore_https_errors=options.ignore_certificate_errors,
                storage_state=checkpoints.storage_state(),
            )
            try:
                context.set_default_timeout(self.deadlines.element * 1000)
                windows = Windows(context, options, self.deadlines)
                await context.add_init_script(script.source() + HOLD_FORMS * bool(options.approval))
                await windows.open_blank()
            except BaseException:
                with suppress(Exception):
                    await asyncio.wait_for(context.close(), self.deadlines.housekeeping)
                raise
            if interceptor:
                interceptor.runs[windows] = rules
                held.callback(interceptor.runs.pop, windows)
            return Session(windows, options, checkpoints, self.deadlines, rules, held.pop_all().close)

    async def _least_loaded(self) -> _Slot:
        async with self._starting:
            if not any(slot.alive for slot in self._slots):
                await self._stop()  # the driver may be what died
                try:
                    await self._start()
                except SetupError as error:
                    raise BrowserLost(str(error)) from None
            return min((slot for slot in self._slots if slot.alive), key=lambda slot: slot.load)

    async def _answers(self, browser: Browser | None) -> bool:
        with suppress(Exception):
            async with asyncio.timeout(self.deadlines.action):
                if browser:
                    await (await browser.new_browser_cdp_session()).detach()
                    return True
        return False

    async def _start(self) -> None:
        self._playwright = playwright = await async_playwright().start()
        if self._slots[0].url is None:
            browser = await launch(playwright, headed=self._headed)
            self._slots[0].interceptor = await Interceptor.attach(browser, is_remote=False)
            self._slots[0].browser = browser
            return
        await asyncio.gather(*(_connect(playwright, slot) for slot in self._slots))
        if not any(slot.alive for slot in self._slots):
            problems = "; ".join(slot.problem for slot in self._slots)
            raise SetupError(f"no remote browser answers ({problems}); check --browser-url")

    async def _stop(self) -> None:
        playwright, self._playwright = self._playwright, None
        for slot in self._slots:
            slot.browser = None
        if playwright:
            with suppress(Exception):  # the driver closes its browsers as it leaves
                await asyncio.wait_for(playwright.stop(), self.deadlines.housekeeping)


def _for_playwright(auth: HttpAuth) -> HttpCredentials:
    user, _, password = auth.credentials.partition(":")
    return {"username": user, "password": password, "origin": auth.origin}


async def _connect(playwright: Playwright, slot: _Slot) -> None:
    assert slot.url
    name = public_name(slot.url)
    try:
        async with asyncio.timeout(OPEN_SECONDS):
            browser = await connect(playwright, slot.url)
            slot.interceptor = await Interceptor.attach(browser, is_remote=True)
            slot.browser = browser
    except Exception as error:
        reason = str(error).split("\n")[0].replace(slot.url, name).partition(": ")[2]
        slot.problem = f"{name}: {reason or 'no answer'}"
