"""Whether a site took what a click or an Enter sent it. A run notes that, and its replay is held to it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.keyboard import focused
from agent_core.browser.actions.places import by_ref_or_text, by_text
from agent_core.browser.observation import ActionError
from agent_core.browser.targets.description import Targets
from agent_core.browser.targets.finding import POLL_SECONDS
from storage.records import Json


@dataclass(frozen=True)
class Submission:
    frame: Frame
    before: Json
    """As scripts/submissions.js gives it."""

    async def outcome(self, browser: Browser, wanted: Targets | None) -> Json:
        """By the keys of `Targets`, and what the `pressed` element now says, if it can be pressed again.

        It raises if the outcome is not what a routine's step expects.
        """
        must_close = bool(wanted and wanted.closes_form)
        end = time.monotonic() + browser.deadlines.target * must_close
        while True:
            is_there = not self.frame.is_detached() and self.frame.page is browser.page
            frame = self.frame if is_there else browser.page.main_frame
            after: Json = {"stays": True}
            with suppress(Error):  # the next page is only now arriving
                after = await script.call(frame, "afterSubmission", self.before)
            if altered := after.get("altered"):
                raise ActionError(_not_as_typed(browser, altered))
            if (rejection := _rejection(browser, after)) or not after["stays"] or time.monotonic() >= end:
                break
            await asyncio.sleep(POLL_SECONDS)
        if must_close and after["stays"]:
            raise ActionError(rejection or "The form is still there, though the saved run went on from it.")
        if rejection and wanted and not wanted.may_fail:
            raise ActionError(rejection)
        if rejection and after.get("blocked"):  # the browser's own bubble is in neither text nor picture
            browser.windows.tell(rejection)
        return {
            "closes_form": bool(self.before["keys"]) and not after["stays"],
            "may_fail": bool(rejection),
            "pressed": after.get("pressed") and browser.quote(after["pressed"]),
        }


async def note_submission(browser: Browser, tool: str, arguments: dict[str, Any]) -> Submission | None:
    is_enter = tool == "press" and arguments["key"].casefold().endswith(("enter", "return"))
    if not (tool == "click" or is_enter or (tool == "type" and arguments.get("submit"))):
        return None
    with suppress(ActionError, Error):  # the tool meets the same fault, and reports it
        if arguments.get("ref"):
            target = await by_ref_or_text(browser, arguments["ref"])
        elif tool != "click":
            target = await focused(browser)
        elif arguments.get("text"):
            target = await by_text(browser, arguments["text"])
        else:
            frame, point = browser.page.main_frame, (arguments.get("x") or 0, arguments.get("y") or 0)
            ref = (await script.call(frame, "placeAt", point)).get("ref", "")
            return Submission(frame, await script.call(frame, "beforeSubmission", ref, False))
        before = await script.call(target.frame, "beforeSubmission", target.local_ref, tool != "click")
        return Submission(target.frame, before)
    return None


def _not_as_typed(browser: Browser, altered: list[Json]) -> str:
    changes = ", and ".join(
        "{} from {} to {}".format(*(browser.quote(field[key]) for key in ("name", "typed", "held")))
        for field in altered
    )
    return f"The page changed {changes}, so the press was held back. If that is right, press again."


def _rejection(browser: Browser, after: Json) -> str | None:
    if after.get("blocked"):
        return f"The browser did not send the form: {browser.quote(after['blocked'])}."
    says = f"page says {browser.quote(after['error'])}" if after.get("error") else ""
    if after.get("status", 0) >= 400:
        return f"The server answered with HTTP status {after['status']}{says and f', and the {says}'}."
    return f"The site turned the form down: the {says}." if says else None
