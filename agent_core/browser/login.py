"""Logging in by hand once, so that runs can start logged in."""

import json
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

from playwright.async_api import Error, ProxySettings, async_playwright

from agent_core.browser.connections import ConnectionLimit, raise_file_limit
from agent_core.browser.hosts import AnyHost
from agent_core.browser.launch import launch
from agent_core.browser.options import checked_host
from agent_core.browser.socks_proxy import SocksProxy
from agent_core.browser.upstream_proxy import UpstreamProxies
from agent_core.errors import SetupError


async def save_login(
    url: str, path: Path, done: Callable[[], Awaitable[None]], *, ignore_certificate_errors: bool = False
) -> None:
    """Open `url` in a window, wait for `done`, then save the cookies and storage for this user only."""
    checked_host(url)
    rules = AnyHost(None, (), UpstreamProxies.from_env())
    if path.is_dir():
        raise SetupError(f"{path} is a folder; name a file for the login")
    # Made first, so that a bad path is found before anyone logs in; private from its first byte.
    try:
        draft = tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False)  # noqa: SIM115
    except OSError as error:
        raise SetupError(f"cannot write {path} ({error.strerror}); choose another place") from None
    try:
        with draft, closing(SocksProxy(rules, ConnectionLimit(raise_file_limit()))) as proxy:
            settings = proxy.open() if rules.proxies.by_scheme else None
            json.dump(await _log_in(url, done, settings, ignore_certificate_errors), draft)
        Path(draft.name).replace(path)
    finally:
        Path(draft.name).unlink(missing_ok=True)


async def _log_in(
    url: str,
    done: Callable[[], Awaitable[None]],
    proxy: ProxySettings | None,
    ignore_certificate_errors: bool,
) -> object:
    async with async_playwright() as playwright:
        browser = await launch(playwright, headed=True, flags=())
        context = await browser.new_context(
            no_viewport=True, proxy=proxy, ignore_https_errors=ignore_certificate_errors
        )
        context.on("dialog", lambda _: None)  # without a listener Playwright dismisses them
        try:
            await (await context.new_page()).goto(url, wait_until="commit")
        except Error as error:
            raise SetupError(f"cannot open {url} ({error.message.splitlines()[0]})") from None
        await done()
        try:
            return await context.storage_state(indexed_db=True)
        except Error:
            raise SetupError("the browser was closed before the login was saved; leave it open") from None
