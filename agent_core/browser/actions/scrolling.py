"""The tool that scrolls."""

from typing import Literal

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, Outcome, action


@action
async def scroll(
    browser: Browser, /, direction: Literal["down", "up", "top", "bottom"] = "down", ref: str | None = None
) -> Outcome:
    """Scroll the page, or the pane that holds ref, to load or see more. Default: one screen down."""
    target = await browser.find(ref) if ref else None
    frame = target.frame if target else browser.windows.current.page.main_frame
    percent = await script.call(frame, "scrollPane", direction, target and target.local_ref)
    said = "It scrolls no further that way." if percent is None else f"Scrolled to {percent}%."
    return Outcome(said, scrolled=True)
