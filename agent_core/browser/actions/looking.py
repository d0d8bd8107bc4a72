"""Tools that leave the page as it is."""

import asyncio

from agent_core.browser.actions.base import Browser, Outcome, action, action_if
from agent_core.browser.observation import ActionError

MAX_WAIT_SECONDS = 30


@action
async def read(
    browser: Browser, /, part: int | None = None, find: str | None = None, urls: bool = False
) -> Outcome:
    """Show the page again, or one part of a long page. find lists the lines of all parts that hold that text.
    urls adds each link's address."""
    return Outcome(whole=True, part=part, find=find, urls=urls)


@action
async def wait(browser: Browser, /, seconds: float | None = None, text: str | None = None) -> str:
    """Wait some seconds (at most 30), or until text appears on the page."""
    if seconds is None:
        seconds = 10 if text else 1
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise ActionError(f"seconds must be between 0 and {MAX_WAIT_SECONDS}.")
    if text is None:
        await asyncio.sleep(seconds)
        return f"Waited {seconds:g} s."
    end = asyncio.get_running_loop().time() + seconds
    while not await browser.shows(text):
        if asyncio.get_running_loop().time() >= end:
            raise ActionError(f"That text did not appear within {seconds:g} s.")
        await asyncio.sleep(0.2)
    return "The text is there."


@action_if(lambda options: options.screenshots == "on-demand")
async def screenshot(browser: Browser, /) -> Outcome:
    """See the screen, when the page text is not enough."""
    return Outcome(picture=True)
