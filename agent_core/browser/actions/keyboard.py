"""Tools that use the keyboard."""

import re
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, action
from agent_core.browser.actions.mouse import click_on
from agent_core.browser.actions.read_back import Field, Taken, compare, compare_boxes, compare_insertion
from agent_core.browser.observation import ActionError
from agent_core.browser.refs import Target

MAX_KEYS = 200
"""Longer text goes in at once, as if pasted. It is also the limit of `press`."""
_COPY = re.compile(r"(control|meta|controlormeta)\+(key)?[cx]", re.IGNORECASE)
_PASTE = re.compile(r".*(control|meta).*\+(key)?v|.*shift.*\+insert|paste", re.IGNORECASE)
_KEY_NAMES = {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter"}
_VALUE_EXAMPLES = {
    "date": "2026-12-31",
    "time": "23:59",
    "datetime-local": "2026-12-31T23:59",
    "month": "2026-12",
    "week": "2026-W52",
    "color": "#ff8800",
    "range": "50",
}
_NO_ENTER = " Enter was not pressed."
_REFUSALS = {
    "no field": "{} is not an <input> or an editor. Click where the text goes, then type without ref.",
    "read-only": "{} is read-only. A click on it may open a picker.",
    "no focus": "{} did not take the focus, so nothing was typed. It may be hidden or behind a dialog.",
}


@action
async def type(browser: Browser, /, text: str, ref: str | None = None, submit: bool = False) -> str:
    """Replace the text of ref, or without ref type at the caret. submit then presses Enter."""
    target = await browser.find(ref) if ref else await focused(browser)
    if target.facts["tag"] == "select":
        raise ActionError(f"{target.ref} is a dropdown. Use select.")
    return await _enter(browser, target, text, replace=bool(ref), submit=submit)


@action
async def press(browser: Browser, /, key: str, ref: str | None = None, times: int = 1) -> str:
    """Press a key, such as Enter or Control+a, on ref or at the focus."""
    if not 0 <= times <= MAX_KEYS:
        raise ActionError(f"times must be between 1 and {MAX_KEYS}.")
    key = "+".join(_KEY_NAMES.get(part.lower(), part) for part in key.split("+"))
    if ref:
        target = await browser.find(ref)
        if not await script.call(target.frame, "takeFocus", target.local_ref):
            raise ActionError(f"{target.ref} does not take the focus. Click it, then press without ref.")
    # The system's clipboard is the user's, and would carry a secret past its domain. The run has its own.
    if _PASTE.fullmatch(key):
        if not browser.clipboard:
            raise ActionError("Pasting needs text that you selected and copied with Control+c. Or use type.")
        return await _enter(browser, await focused(browser), browser.clipboard, replace=False, pasted=True)
    if _COPY.fullmatch(key):
        selected = await browser.selected_text((await focused(browser)).frame)
        if selected is None:
            raise ActionError("Nothing is copied from where a secret or a password is.")
        browser.clipboard = selected
        if not selected:
            browser.windows.tell("No text was selected.")
    keyboard = browser.page.keyboard
    try:
        for left in reversed(range(times or 1)):
            browser.keys_left = left
            await keyboard.press(key)
    except Error:
        for modifier in ("Control", "Shift", "Alt", "Meta"):  # an unknown key leaves them held down
            await keyboard.up(modifier)
        raise
    return f"Pressed {browser.quote(key)}{f' {times} times' * (times > 1)}."


async def focused(browser: Browser) -> Target:
    frame, path = browser.page.main_frame, ""
    while "frame" in (facts := await script.call(frame, "inspectFocus")):
        child = await script.child_frame(frame, facts["frame"])
        if child is None:
            raise ActionError("The focus is in a frame that has not loaded.")
        frame, path = child, path + facts["frame"]
    return Target(
        path + facts["ref"] if facts["ref"] else "the focused element", frame, facts["name"], facts, path
    )


async def _enter(
    browser: Browser, target: Target, text: str, *, replace: bool, submit: bool = False, pasted: bool = False
) -> str:
    """Put `text` in, and read it back before any Enter."""
    field = await script.call(target.frame, "beginTyping", target.local_ref, replace)
    if field.get("refusal") == "no field" and replace and target.facts["cell"]:
        await click_on(browser, target, "double")  # opens a grid's editor
        await browser.settle()
        target = await focused(browser)
        field = await script.call(target.frame, "beginTyping", target.local_ref, replace)
    if refusal := field.get("refusal"):
        raise ActionError(_REFUSALS[refusal].format(target.ref))
    browser.scrolled_unasked |= field["scrolled"]

    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not field["multiline"]:  # there a line break would be an Enter
        text = text.strip("\n").replace("\n", " ")
    # The handle is tied to its document, so the domain checked here is the one that gets the value.
    element = await target.element()
    value = text if pasted else browser.options.secrets.fill(text, target.frame.url)
    placeholder = text if value != text else None
    in_page = "(_, [command, ...given]) => window.__cachewatch.call(command, given)"
    if example := _VALUE_EXAMPLES.get(field["type"]):
        if await element.evaluate(in_page, ["setValue", value, placeholder]) == "false":
            raise ActionError(f"{target.ref} did not take that. Write it as {example}.")
        replace = True
    elif placeholder:
        if not field["entry"]:
            raise ActionError("A secret can be typed only into a field.")
        await element.evaluate(in_page, ["typeSecret", value, placeholder, field["slow"]])
    elif value or field["selected"] or (replace and field["held"]):
        await _send_keys(browser, target.frame, value, field, pasted)

    await browser.settle()
    fields = await _read_back(target)
    if fields is None:
        return f"Typed into {target.ref}, which then left the page: check what it took.{_NO_ENTER * submit}"
    name = ", ".join(target.path + each.ref for each in fields if each.ref) if len(fields) > 1 else target.ref
    taken = _judge(value, fields, field, replace)
    if taken is Taken.OTHERWISE and not placeholder and all(f.unseen and f.limit < 0 for f in fields):
        if not await browser.shows(text):
            raise ActionError(f"The keys were sent, but the page does not show the text.{_NO_ENTER * submit}")
        taken = Taken.EXACTLY
    if taken is not Taken.OTHERWISE and replace and not placeholder:
        await script.call(target.frame, "revealTyped")
    holds = _describe(browser, fields)
    if taken is Taken.OTHERWISE:
        raise ActionError(f"{name} did not take the text as typed.{holds}{_NO_ENTER * submit}")
    if submit:
        await browser.page.keyboard.press("Enter")
    said = f"{'Pasted' if pasted else 'Typed'} into {name}{' and pressed Enter' * submit}."
    return said + (f" The page reformatted it.{holds}" if taken is Taken.REFORMATTED else "")


async def _send_keys(browser: Browser, frame: Frame, text: str, field: dict[str, Any], pasted: bool) -> None:
    keyboard, slow, editor = browser.page.keyboard, field["slow"], field["editor"]
    if not text:
        await keyboard.press("Delete")
    pieces = list(text)
    # Key by key, a code editor would indent each line. The last key stays real, for those who listen.
    if len(text) > MAX_KEYS or "\n" in text or (pasted and not slow):
        pieces = [*re.findall(r"\n|.+" if editor else r"(?s).+", text[:-1]), text[-1]]
    for number, piece in enumerate(pieces, 1):
        browser.keys_left = len(pieces) - number
        if piece == "\n" and editor:  # a chat box would send on a plain Enter
            await keyboard.press("Shift+Enter")
        elif len(piece) > 1 or not piece.isprintable():
            await keyboard.insert_text(piece)
        elif piece.isascii():
            await keyboard.press(piece)
        else:  # Playwright has keys only for an American keyboard
            cdp = browser.windows.current.cdp
            await cdp.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": piece, "text": piece})
            await cdp.send("Input.dispatchKeyEvent", {"type": "keyUp", "key": piece})
        if slow:
            with suppress(Error):  # the last box may submit the code
                await script.call(frame, "painted")


async def _read_back(target: Target) -> list[Field] | None:
    with suppress(Error):  # its document has gone
        if (fields := await script.call(target.frame, "readBack")) is not None:
            return [Field(**field) for field in fields]
    return None


def _judge(value: str, fields: list[Field], before: dict[str, Any], replace: bool) -> Taken:
    if len(fields) != 1:
        return compare_boxes(value, fields) if fields else Taken.OTHERWISE
    if replace:
        return compare(value, fields[0].held)
    return compare_insertion(value, before["held"], before["selected"], fields[0])


def _describe(browser: Browser, fields: list[Field]) -> str:
    full = [each.limit for each in fields if len(each.held) == each.limit]
    limit = f" Its limit is {full[0]} characters." if len(fields) == len(full) == 1 else ""
    if any(each.private for each in fields):
        return limit
    return f" It reads {', '.join(browser.quote(each.held) for each in fields)}.{limit}"
