"""Tools that use the mouse."""

from playwright.async_api import TimeoutError as PlaywrightTimeout

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, action
from agent_core.browser.observation import ActionError
from agent_core.browser.refs import Target


@action
async def click(browser: Browser, /, ref: str) -> str:
    """Click an element."""
    target = await browser.find(ref, "aim")
    if target.facts["type"] == "file":
        raise ActionError(browser.windows.file_wanted)
    await click_on(browser, target)
    return f"Clicked {target.ref}."


@action
async def hover(browser: Browser, /, ref: str | None = None, text: str | None = None) -> str:
    """Move the mouse onto ref, or onto text that has no ref."""
    page = browser.windows.current.page
    if ref:
        await (await (await browser.find(ref)).element()).hover()
    elif text:
        if not await browser.shows(text):  # the masked text, or hovering could test guesses at a secret
            raise ActionError("That text is not on the page.")
        await script.call(page.main_frame, "beginAction")
        await page.get_by_text(text).filter(visible=True).first.hover()
    else:
        raise ActionError("Give ref or text.")
    return "Hovering."


async def click_on(browser: Browser, target: Target) -> None:
    page = browser.windows.current.page
    if "point" in target.facts and target.frame is page.main_frame:
        await page.mouse.click(*target.facts["point"])
        return
    if target.facts.get("boxless"):
        await (await target.element()).dispatch_event("click")
        return
    # Slower, but it finds its way into frames and waits for a cover to go.
    try:
        await (await target.element()).click(no_wait_after=True)
    except PlaywrightTimeout:
        cover = target.facts.get("cover")
        reason = f"covered by {browser.quote(cover, 120)}" if cover else "hidden or covered"
        raise ActionError(f"{target.ref} cannot be clicked: it is {reason}.") from None
