"""Starting a local Chromium, or connecting to a remote one."""

import json
import os
import re
import sys
from collections.abc import Sequence
from urllib.parse import urlsplit

from playwright.async_api import Browser, Error, Playwright

from agent_core.browser.discovery import find_browser, is_root
from agent_core.browser.switches import PROXY_ONLY, without_address_bar
from agent_core.errors import SetupError

CONNECT_SECONDS = 30


async def launch(playwright: Playwright, *, headed: bool, flags: Sequence[str] = PROXY_ONLY) -> Browser:
    path = find_browser()
    if headed and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise SetupError(
            "a browser window needs a display, and DISPLAY is not set; use a desktop or xvfb-run"
        )
    try:
        return await playwright.chromium.launch(
            executable_path=path,
            headless=not headed,
            chromium_sandbox=not is_root(),
            args=[*flags, "--disable-auto-reload", *([] if headed else without_address_bar())],
            # The runner decides what a signal means. Chromium exits by itself when its pipe closes.
            handle_sigint=False,
            handle_sigterm=False,
            handle_sighup=False,
        )
    except Error as error:
        if re.search("sandboxing failed|No usable sandbox", error.message):
            raise SetupError(
                f"{path} cannot start its sandbox here; install Google Chrome or your system's Chromium "
                "package, or allow unprivileged user namespaces"
            ) from None
        reason = error.message.splitlines()[0].removeprefix("BrowserType.launch: ")
        raise SetupError(
            f"the browser {path} did not start ({reason}); set CACHEWATCH_BROWSER to another"
        ) from None


def public_name(url: str) -> str:
    """A remote's address without its path and query, which often hold a token."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("ws", "wss", "http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise SetupError("--browser-url takes a ws:// Playwright server, or an http:// or ws:// CDP endpoint")


async def connect(playwright: Playwright, url: str) -> Browser:
    """Nothing in a WebSocket URL says for sure which protocol it speaks, so both may be tried."""
    chromium, timeout = playwright.chromium, CONNECT_SECONDS * 1000
    if url.startswith("ws") and "/devtools/" not in url:
        try:
            return await chromium.connect(url, timeout=timeout)
        except Error as error:
            if "Executable doesn't exist" in error.message:
                # A server without Playwright's download may have a browser where this machine has one.
                options = json.dumps({"executablePath": find_browser()})
                return await chromium.connect(
                    url, timeout=timeout, headers={"x-playwright-launch-options": options}
                )
    return await chromium.connect_over_cdp(url, timeout=timeout)
