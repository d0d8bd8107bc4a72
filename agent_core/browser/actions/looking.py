"""Tools that leave the page as it is."""

import asyncio
from collections import defaultdict
from dataclasses import replace

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, Outcome, action, action_if
from agent_core.browser.actions.places import spell, to_screen
from agent_core.browser.labels import Box
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import read_page
from agent_core.browser.refs import frame_at, split

MAX_WAIT_SECONDS = 30


@action
async def read(
    browser: Browser,
    /,
    part: int | None = None,
    find: str | None = None,
    urls: bool = False,
    positions: bool = False,
) -> Outcome:
    """Show the page again, or one part. find searches all parts. urls adds link addresses. positions
    locates and labels the refs in the screenshot."""
    shown = Outcome(whole=True, part=part, find=find, urls=urls)
    if not positions:
        return shown
    boxes = await _boxes_on_screen(browser)
    listed = [
        f"{ref} {spell(((left + right) / 2, (top + bottom) / 2))} {right - left:.0f}x{bottom - top:.0f}"
        for ref, (left, top, right, bottom) in boxes.items()
    ]
    said = f"The middle and size of each ref on screen: {'; '.join(listed) or 'none'}."
    return replace(shown, said=said, picture=browser.options.screenshots != "off", labels=boxes)


@action
async def wait(browser: Browser, /, seconds: float | None = None, text: str | None = None) -> str:
    """Wait up to 30 seconds, or until text appears."""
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
    """See the screen."""
    return Outcome(picture=True)


async def _boxes_on_screen(browser: Browser) -> dict[str, Box]:
    main, (width, height) = browser.page.main_frame, browser.options.screenshot_size
    page = await read_page(main, browser.options.secrets, browser.deadlines.frame)
    by_frame = defaultdict(list)
    for path, local_ref in map(split, page.fingerprints):
        by_frame[path].append(local_ref)
    boxes = {}
    for path, local_refs in by_frame.items():
        if frame := await frame_at(main, path):
            place = await to_screen(frame)
            for local_ref, box in (await script.call(frame, "boxesOnScreen", local_refs)).items():
                (left, top), (right, bottom) = place(box[:2]), place(box[2:])
                left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
                if left < right and top < bottom:
                    boxes[path + local_ref] = (left, top, right, bottom)
    return boxes
