"""Tools that use the mouse."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, Literal

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, Missed, action
from agent_core.browser.actions.places import Point, by_ref_or_text, by_text, spell, to_screen
from agent_core.browser.observation import ActionError
from agent_core.browser.refs import Target

How = Literal["single", "double", "triple", "right", "shift", "control"]
_VERBS = {"single": "Clicked"}
_CLICKS = {"double": 2, "triple": 3}
_HELD_KEYS = {"shift": "Shift", "control": "ControlOrMeta"}
# Sortable lists look at the mouse on a timer, and want it past the middle of the item to be displaced.
_DRAG_STEPS, _DRAG_PAUSE, _DRAG_START, _PAST_MIDDLE = 12, 0.08, 6, 3


@action
async def click(
    browser: Browser,
    /,
    ref: str | None = None,
    text: str | None = None,
    x: float | None = None,
    y: float | None = None,
    how: How = "single",
) -> str:
    """Click ref, the one place that shows text, or the point x, y."""
    verb = _VERBS.get(how, f"{how.capitalize()}-clicked")
    target = await _named(browser, ref, text, x, y)
    if target is None:
        point = _given_point(browser, x, y)
        name = await _name_point(browser, point)
        await _press(browser, point, how)
        return f"{verb} {name}."
    if target.facts["type"] == "file":
        raise ActionError(browser.windows.file_wanted)
    await click_on(browser, target, how)
    if how == "single" and target.facts["download"]:  # a frame of another site cannot say so itself
        browser.windows.downloads.is_due = True
    if how == "single" and await _stayed(browser, target):
        return (
            f"{verb} {target.ref}, but it is still {'checked' if target.facts['checked'] else 'unchecked'}."
        )
    if how in _CLICKS:
        with suppress(Error):  # the click led to another page
            if selected := await browser.selected_text(target.frame):
                return f"{verb} {target.ref}. The selected text is {browser.quote(selected)}."
    return f"{verb} {target.ref}."


@action
async def hover(
    browser: Browser,
    /,
    ref: str | None = None,
    text: str | None = None,
    x: float | None = None,
    y: float | None = None,
) -> str:
    """Move the mouse there."""
    if target := await _named(browser, ref, text, x, y):
        point, name = await _aim(browser, target), target.ref
    else:
        point = _given_point(browser, x, y)
        name = await _name_point(browser, point)
    await browser.page.mouse.move(*point)
    return f"Hovering over {name}."


@action
async def drag(
    browser: Browser,
    /,
    ref: str | None = None,
    to: str | None = None,
    x: float | None = None,
    y: float | None = None,
    to_x: float | None = None,
    to_y: float | None = None,
) -> str:
    """Drag from ref or x, y onto to or to_x, to_y. ref and to may also be text."""
    source = await by_ref_or_text(browser, ref) if ref else None
    goal = await by_ref_or_text(browser, to) if to else None
    if goal:
        await _aim(browser, goal, middle=True)
        await script.call(goal.frame, "takeMissed")  # the press is not meant for it
    start = await _grip(browser, source) if source else _given_point(browser, x, y, "ref, or x and y")
    end = None if goal else _given_point(browser, to_x, to_y, "to, or to_x and to_y")
    names = [
        source.ref if source else await _name_point(browser, start),
        goal.ref if goal else spell(end or start),
    ]
    # Things shift once a drag is under way, so the end is fixed now if it can be seen.
    seen = await script.call(goal.frame, "locate", goal.local_ref) if goal else None
    if goal and seen:
        end = (await to_screen(goal.frame))(seen["point"])

    mouse, frame = browser.page.mouse, source.frame if source else browser.page.main_frame
    await script.call(frame, "beginDrag")
    await mouse.move(*start)
    await mouse.down()
    try:
        await mouse.move(*_towards(start, end or (start[0], start[1] + _DRAG_START), _DRAG_START), steps=2)
        await asyncio.sleep(_DRAG_PAUSE)
        if goal:
            end = await _release_point(browser, goal, seen, start)
        assert end
        await mouse.move(*end, steps=_DRAG_STEPS)
        await asyncio.sleep(_DRAG_PAUSE)
        await mouse.move(*end)  # a drop needs a dragover after the last dragenter
    finally:
        await mouse.up()
    await browser.settle()
    said = f"Dragged {names[0]} to {names[1]}"
    with suppress(Error):  # the drop led to another page
        if (await script.call(frame, "dragFacts")).get("refused"):
            return f"{said}, but nothing there took the drop."
        if selected := await browser.selected_text(frame):
            return f"{said}. The selected text is {browser.quote(selected)}."
    return f"{said}."


async def click_on(browser: Browser, target: Target, how: How = "single") -> None:
    if target.facts["tag"] == "area":  # a region of an image map has no box
        await (await target.element()).dispatch_event("click")
        return
    await _press(browser, await _aim(browser, target), how)
    if target.frame.parent_frame:
        with suppress(Error):  # the click led the frame elsewhere
            if await script.call(target.frame, "takeMissed"):
                raise Missed


async def _named(
    browser: Browser, ref: str | None, text: str | None, x: float | None, y: float | None
) -> Target | None:
    if (ref or text) and (x or y):  # some models send 0 for a number that they have no use for
        raise ActionError("Give only one of: ref, text, or x and y.")
    if ref:
        return await browser.find(ref, "aim")
    return await by_text(browser, text) if text else None


def _given_point(
    browser: Browser, x: float | None, y: float | None, usage: str = "ref, text, or x and y"
) -> Point:
    if x is None or y is None:
        raise ActionError(f"Give {usage}.")
    width, height = browser.options.screenshot_size
    if not (0 <= x < width and 0 <= y < height):
        raise ActionError(
            f"{spell((x, y))} is outside the screenshot, which is {width}x{height}. Scroll first."
        )
    if browser.scrolled_unasked:
        raise ActionError("The page had to scroll, so the points that you saw have moved. Look again.")
    return x, y


async def _name_point(browser: Browser, point: Point) -> str:
    ref = await script.call(browser.page.main_frame, "refAt", point)
    return spell(point) + (f" on {ref}" if ref else "")


async def _press(browser: Browser, point: Point, how: How) -> None:
    page, held = browser.page, _HELD_KEYS.get(how)
    try:
        if held:
            await page.keyboard.down(held)
        await page.mouse.click(
            *point, button="right" if how == "right" else "left", click_count=_CLICKS.get(how, 1)
        )
    finally:
        if held:
            await page.keyboard.up(held)


async def _aim(browser: Browser, target: Target, *, middle: bool = False) -> Point:
    """A point of the screen at which the mouse reaches `target`. Waits a while for a cover to go."""
    facts, end = target.facts, time.monotonic() + browser.deadlines.element
    while not facts.get("point"):
        browser.scrolled_unasked |= facts.get("scrolled", False)
        if time.monotonic() > end:
            reason = "hidden or covered"
            if facts.get("cover"):
                reason = f"covered by {browser.quote(facts['cover'], 120)}"
            elif facts.get("coverRef") not in (None, target.local_ref):
                reason = f"covered by {target.path}{facts['coverRef']}"
            raise ActionError(f"{target.ref} cannot be reached: it is {reason}.")
        if "cover" in facts:
            await asyncio.sleep(0.1)
        facts = await script.call(target.frame, "aim", target.local_ref, {"middle": middle})
        if facts is None or facts["identity"] != target.facts["identity"]:
            raise ActionError(f"{target.ref} has changed. Check it on the page below.")
    browser.scrolled_unasked |= facts["scrolled"]
    if facts["resting"]:  # jQuery UI's menus give the first move to the row that opened under the mouse
        await browser.page.mouse.move(*(await to_screen(target.frame))(facts["resting"]))
    if target.frame.parent_frame:
        await _show_frame(browser, target, facts["point"])
    return (await to_screen(target.frame))(facts["point"])


async def _show_frame(browser: Browser, target: Target, point: Point) -> None:
    """Playwright scrolls the frames around the target's, and checks that nothing in them covers it."""
    owner = await target.frame.frame_element()
    place = await to_screen(target.frame)
    (left, top), (x, y) = place((0, 0)), place(point)
    try:
        await owner.hover(position={"x": x - left, "y": y - top})
    except PlaywrightTimeout:
        raise ActionError(f"{target.ref} cannot be reached: its frame is hidden or covered.") from None
    if (await to_screen(target.frame))(point) != (x, y):
        browser.scrolled_unasked = True
        await asyncio.sleep(0.1)  # until it is painted, the mouse is routed by where the frame was


async def _stayed(browser: Browser, target: Target) -> bool:
    """Did a checkbox, switch or radio button keep the state that the click was to change?"""
    before = target.facts["checked"]
    if before is None or (before and target.facts["radio"]):
        return False
    await browser.settle()
    with suppress(Error):
        after = await script.call(target.frame, "inspect", target.local_ref)
        return bool(after) and (after["document"], after["checked"]) == (target.facts["document"], before)
    return False


async def _grip(browser: Browser, source: Target) -> Point:
    """Text is taken by its first letter, so that a drag from it selects it all."""
    point = await _aim(browser, source, middle=True)
    seen = await script.call(source.frame, "locate", source.local_ref)
    return (await to_screen(source.frame))(seen["first"]) if seen and seen["first"] else point


async def _release_point(browser: Browser, goal: Target, seen: dict[str, Any] | None, start: Point) -> Point:
    if seen is None:
        seen = await script.call(goal.frame, "locate", goal.local_ref, True)
        browser.scrolled_unasked = True
    if seen is None:
        raise ActionError(f"{goal.ref} left the page during the drag.")
    place = await to_screen(goal.frame)
    if seen["last"] and (await script.call(goal.frame, "dragFacts")).get("selecting"):
        return place(seen["last"])
    end = place(seen["point"])
    return _towards(start, end, math.dist(start, end) + _PAST_MIDDLE, beyond=True)


def _towards(start: Point, end: Point, length: float, *, beyond: bool = False) -> Point:
    share = length / (math.dist(start, end) or 1)
    share = share if beyond else min(share, 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
