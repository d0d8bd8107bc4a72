"""Tools that move between pages and tabs."""

from agent_core.browser.actions.base import Browser, Outcome, action
from agent_core.browser.observation import ActionError


@action
async def navigate(browser: Browser, /, url: str) -> Outcome:
    """Open an http(s) URL."""
    url = url.strip()
    if refusal := await browser.rules.refusal(url):
        raise ActionError(f"Could not open {browser.quote(url)}: {refusal}.")
    tab = browser.windows.current
    await tab.go(url)
    if tab.load_error == "net::ERR_ABORTED":
        return Outcome("That address gave no page to show.", travelled=True, whole=True)
    return Outcome("Navigated.", travelled=True, whole=True)


@action
async def back(browser: Browser, /) -> Outcome:
    """Go back one page."""
    if await browser.windows.current.back() or await browser.windows.close_current():
        return Outcome("Went back.", travelled=True)
    if not browser.earlier_urls:
        raise ActionError("There is no earlier page. Use navigate.")
    await navigate(browser, browser.earlier_urls.pop())
    await browser.windows.current.settle()
    await browser.windows.current.cdp.send("Page.resetNavigationHistory")
    return Outcome("Went back.", travelled=True)


@action
async def tabs(browser: Browser, /, switch: int | None = None, close: int | None = None) -> Outcome:
    """List the tabs, or switch to or close one by number."""
    if close is not None:
        await browser.windows.close(close)
    await browser.windows.leave_closed()
    if switch is not None:
        await browser.windows.switch(switch)
    return Outcome(browser.windows.listing(), travelled=True)


@action
async def dialog(browser: Browser, /, accept: bool, text: str | None = None) -> str:
    """Answer an open confirm, or a prompt with text."""
    return await browser.windows.dialogs.answer(accept, text)
