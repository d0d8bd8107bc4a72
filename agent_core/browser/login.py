"""Logging in by hand once, so that runs can start logged in."""

import json
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from playwright.async_api import Error, async_playwright

from agent_core.browser.launch import launch
from agent_core.browser.options import checked_host
from agent_core.errors import SetupError


async def save_login(url: str, path: Path, done: Callable[[], Awaitable[None]]) -> None:
    """Open `url` in a window, wait for `done`, then save the cookies and storage for this user only."""
    checked_host(url)
    if path.is_dir():
        raise SetupError(f"{path} is a folder; name a file for the login")
    # Made first, so that a bad path is found before anyone logs in; private from its first byte.
    try:
        draft = tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False)  # noqa: SIM115
    except OSError as error:
        raise SetupError(f"cannot write {path} ({error.strerror}); choose another place") from None
    try:
        with draft:
            json.dump(await _log_in(url, done), draft)
        Path(draft.name).replace(path)
    finally:
        Path(draft.name).unlink(missing_ok=True)


async def _log_in(url: str, done: Callable[[], Awaitable[None]]) -> object:
    async with async_playwright() as playwright:
        # A person is at the wheel, and sign-in often passes through other domains: no gate.
        browser = await launch(playwright, headed=True, flags=())
        context = await browser.new_context(no_viewport=True)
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
