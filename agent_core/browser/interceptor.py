"""Pausing requests for a browser as a whole: to save each PDF, and to apply host rules to a remote browser.

Playwright's routes miss redirect hops, and a new tab's first request leaves before anyone can attach to
the tab. So requests are paused for the whole browser, and traced back to their run.
"""

from contextlib import suppress
from typing import Any

from playwright.async_api import Browser, CDPSession, Error

from agent_core.browser.hosts import HostRules
from agent_core.browser.windows import Windows

_DOCUMENT_RESPONSES = {"urlPattern": "http*", "resourceType": "Document", "requestStage": "Response"}
_ALL_REQUESTS = {"urlPattern": "http*"}


class Interceptor:
    def __init__(self, cdp: CDPSession) -> None:
        self._cdp = cdp
        self.runs: dict[Windows, HostRules] = {}

    @classmethod
    async def attach(cls, browser: Browser, *, is_remote: bool) -> "Interceptor":
        """A remote browser cannot reach a SOCKS proxy on this machine, so its requests are checked here."""
        cdp = await browser.new_browser_cdp_session()
        interceptor = cls(cdp)
        cdp.on("Fetch.requestPaused", interceptor._decide)
        await cdp.send("Fetch.enable", {"patterns": [_DOCUMENT_RESPONSES, *[_ALL_REQUESTS] * is_remote]})
        return interceptor

    async def _decide(self, event: dict[str, Any]) -> None:
        request = {"requestId": event["requestId"]}
        is_response = "responseStatusCode" in event or "responseErrorReason" in event
        with suppress(Error):  # the request or the browser went away
            if is_response and _is_pdf(event):
                await self._take_pdf(event)
            elif is_response or await self._permitted(event["request"]["url"], event.get("frameId", "")):
                await self._cdp.send("Fetch.continueRequest", request)
            else:
                await self._cdp.send("Fetch.failRequest", request | {"errorReason": "BlockedByClient"})

    async def _take_pdf(self, event: dict[str, Any]) -> None:
        request, frame_id = {"requestId": event["requestId"]}, event["frameId"]
        if (await self._target(frame_id)).get("type") == "page":
            await self._cdp.send("Fetch.continueResponse", request | _as_attachment(event))
            return
        if not _header(event, "content-disposition").lower().startswith("attachment"):
            for run in self.runs:
                if run.has_frame(frame_id):
                    run.downloads.mention_embedded(event["request"]["url"])
        await self._cdp.send("Fetch.continueRequest", request)

    async def _permitted(self, url: str, frame_id: str) -> bool:
        runs = dict(self.runs)
        objectors = [run for run, rules in runs.items() if await rules.refusal(url)]
        if not objectors:
            return True
        if owner := next((run for run in runs if run.has_frame(frame_id)), None):
            return owner not in objectors
        target = await self._target(frame_id)  # an unknown one may be an objector's
        return bool(target) and all(run.context_id != target.get("browserContextId") for run in objectors)

    async def _target(self, frame_id: str) -> dict[str, Any]:
        try:
            return dict((await self._cdp.send("Target.getTargetInfo", {"targetId": frame_id}))["targetInfo"])
        except Error:
            return {}


def _header(event: dict[str, Any], name: str) -> str:
    return next((one["value"] for one in event.get("responseHeaders", []) if one["name"].lower() == name), "")


def _is_pdf(event: dict[str, Any]) -> bool:
    kind = _header(event, "content-type").partition(";")[0].strip().lower()
    return kind in ("application/pdf", "text/pdf") and event["responseStatusCode"] // 100 == 2


def _as_attachment(event: dict[str, Any]) -> dict[str, Any]:
    """Chromium's viewer has no text, and a form's answer or a one-time link cannot be fetched again."""
    _, semicolon, filename = _header(event, "content-disposition").partition(";")
    headers = [one for one in event["responseHeaders"] if one["name"].lower() != "content-disposition"]
    headers.append({"name": "Content-Disposition", "value": f"attachment{semicolon}{filename}"})
    return {"responseCode": event["responseStatusCode"], "responseHeaders": headers}
