"""Host rules for a remote browser, which cannot reach a gate on this machine.

Playwright's routes miss redirect hops, and a new tab's first request leaves before anyone can attach to
the tab. So requests are paused for the browser as a whole, and traced back to their run.
"""

from contextlib import suppress
from typing import Any

from playwright.async_api import Browser, CDPSession, Error

from agent_core.browser.hosts import HostRules
from agent_core.browser.windows import Windows


class Interceptor:
    def __init__(self, cdp: CDPSession) -> None:
        self._cdp = cdp
        self.runs: dict[Windows, HostRules] = {}

    @classmethod
    async def attach(cls, browser: Browser) -> "Interceptor":
        cdp = await browser.new_browser_cdp_session()
        interceptor = cls(cdp)
        cdp.on("Fetch.requestPaused", interceptor._decide)
        await cdp.send("Fetch.enable", {"patterns": [{"urlPattern": "http*"}]})
        return interceptor

    async def _decide(self, event: dict[str, Any]) -> None:
        request = {"requestId": event["requestId"]}
        with suppress(Error):  # the request or the browser went away
            if await self._permitted(event["request"]["url"], event.get("frameId", "")):
                await self._cdp.send("Fetch.continueRequest", request)
            else:
                await self._cdp.send("Fetch.failRequest", request | {"errorReason": "BlockedByClient"})

    async def _permitted(self, url: str, frame_id: str) -> bool:
        runs = dict(self.runs)
        objectors = [run for run, rules in runs.items() if await rules.refusal(url)]
        if not objectors:
            return True
        if owner := next((run for run in runs if run.has_frame(frame_id)), None):
            return owner not in objectors
        try:
            target = await self._cdp.send("Target.getTargetInfo", {"targetId": frame_id})
        except Error:
            return False  # it may be an objector's
        return all(run.context_id != target["targetInfo"].get("browserContextId") for run in objectors)
