"""Tools that use the keyboard."""

import re

from playwright.async_api import Error

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, action
from agent_core.browser.observation import ActionError

# The clipboard is the user's, and would carry a secret past its domain.
_PASTE = re.compile(r".*(control|meta).*\+(key)?v|.*shift.*\+insert|paste", re.IGNORECASE)
_KEY_NAMES = {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter"}
_TEXT_INPUTS = ("text", "search", "email", "url", "tel")
_DATE_INPUTS = {
    "date": "2026-12-31",
    "time": "23:59",
    "datetime-local": "2026-12-31T23:59",
    "month": "2026-12",
    "week": "2026-W52",
}


@action
async def type(browser: Browser, /, ref: str, text: str, submit: bool = False) -> str:
    """Replace the text of a field. submit presses Enter afterwards."""
    target = await browser.find(ref)
    if target.facts["tag"] == "select":
        raise ActionError(f"{target.ref} is a dropdown. Use select.")
    element = await target.element()
    # The handle is tied to its document, so the domain checked here is the one that gets the value.
    value = browser.options.secrets.fill(text, target.frame.url)
    if value != text:
        await script.call(target.frame, "conceal", target.local_ref, text)
    await element.fill(value)
    if value == text and target.facts["concealed"]:
        await script.call(target.frame, "reveal", target.local_ref)
    # Such a field is left empty by any other spelling, and the form would go without it.
    if (example := _DATE_INPUTS.get(target.facts["type"])) and value and not await element.input_value():
        raise ActionError(f"{target.ref} did not take that. Write it as {example}.")
    keyboard = browser.windows.current.page.keyboard
    if submit:
        await keyboard.press("Enter")
    elif target.facts["type"] in _TEXT_INPUTS:
        await keyboard.press("End")  # suggestion lists often listen for keys, not for input
    return f"Typed into {target.ref}{' and pressed Enter' * submit}."


@action
async def press(browser: Browser, /, key: str, ref: str | None = None) -> str:
    """Press a key, such as Enter, Escape, ArrowDown or Shift+Tab, on ref or where the focus is."""
    key = "+".join(_KEY_NAMES.get(part.lower(), part) for part in key.split("+"))
    if _PASTE.fullmatch(key):
        raise ActionError("Pasting is not allowed. Use type.")
    if ref:
        await (await (await browser.find(ref)).element()).focus()
    keyboard = browser.windows.current.page.keyboard
    try:
        await keyboard.press(key)
    except Error:
        for modifier in ("Control", "Shift", "Alt", "Meta"):  # an unknown key leaves them held down
            await keyboard.up(modifier)
        raise
    return f"Pressed {browser.quote(key)}."
