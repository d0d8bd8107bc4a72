"""What it takes to put a new browser where the run was: its page, cookies and local storage."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from agent_core.browser.login_file import read_login
from agent_core.browser.options import PageOptions
from agent_core.browser.windows import Windows

MAX_STORAGE_CHARS = 100_000  # an origin that holds more is using it as a cache
MAX_TRAIL = 5
_READ_STORAGE = f"""() => {{
    const entries = JSON.stringify([origin, Object.entries(localStorage)]);
    return entries.length <= {MAX_STORAGE_CHARS} ? entries : null;
}}"""


class Checkpoints:
    def __init__(self, options: PageOptions, resumed: dict[str, Any] | None) -> None:
        self._secrets = options.secrets
        login = read_login(options.login) if options.login and not resumed else {}
        state = resumed or login
        self.url: str | None = state.get("url") or options.start_url
        self.trail: list[str] = list(state.get("trail", []))
        self.file: dict[str, Any] | None = state.get("file")
        self._cookies: list[Any] = state.get("cookies", [])
        self._origins: dict[str, Any] = {entry["origin"]: entry for entry in state.get("origins", [])}

    def storage_state(self) -> Any:
        return {"cookies": self._cookies, "origins": list(self._origins.values())}

    async def take(self, windows: Windows, resumed_trail: list[str], seconds: float) -> dict[str, Any]:
        """The state now. Whatever the browser cannot supply in time stays as it last was."""
        tab = windows.current
        if tab.url.startswith("http"):
            self.url = tab.url

        async def cookies() -> None:
            self._cookies = list(await windows.context.cookies())

        async def trail() -> None:
            self.trail = [*resumed_trail, *(entry["url"] for entry in await tab.earlier_entries())]

        async def storage() -> None:
            if not windows.dialogs.question and (found := await tab.page.evaluate(_READ_STORAGE)):
                origin, entries = json.loads(found)
                items = [{"name": name, "value": value} for name, value in sorted(entries)]
                self._origins[origin] = {"origin": origin, "localStorage": items}

        with suppress(Error, TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(cookies(), trail(), storage(), return_exceptions=True)
        return self._without_secrets()

    def _without_secrets(self) -> dict[str, Any]:
        """An entry that holds a secret is left out.

        Masking it and filling it in on resume would let a page ask for any secret by storing its name.
        """
        mask = self._secrets.mask

        def clean(entries: list[Any]) -> list[Any]:
            return [e for e in entries if mask(e["name"]) == e["name"] and mask(e["value"]) == e["value"]]

        origins = [(origin, clean(entry["localStorage"])) for origin, entry in self._origins.items()]
        return {
            "url": self.url and mask(self.url),
            "trail": [mask(url) for url in self.trail[-MAX_TRAIL:]],
            "cookies": clean(self._cookies),
            "origins": [
                {"origin": mask(origin), "localStorage": items} for origin, items in origins if items
            ],
        }
