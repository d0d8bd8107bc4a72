"""Finding the one element that a description names, or saying why there is none."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.places import Point, to_screen
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import MAX_FRAMES
from agent_core.browser.refs import Target
from agent_core.browser.secrets import NAME
from agent_core.browser.targets.candidates import Candidate, fitting
from agent_core.browser.targets.description import Description, Targets

POLL_SECONDS = 0.2


class Missing(ActionError):
    """Nothing on the page fits the description."""


class AlreadyDone(Exception):
    """The page is as the action would leave it."""


async def find_targets(browser: Browser, wanted: Targets) -> dict[str, Any]:
    """The arguments that point a tool at them."""
    browser.named.clear()
    if wanted.focus:
        target = await _await_one(browser, wanted.focus)
        if not await script.call(target.frame, "holdsFocus", target.local_ref):
            raise ActionError(f"{target.ref} does not have the focus.")
    arguments: dict[str, Any] = {}
    points = []
    for described, ref, x, y in ((wanted.to, "to", "to_x", "to_y"), (wanted.on, "ref", "x", "y")):
        if described is None:
            continue
        target = await _await_one(browser, described)
        if wanted.checked is not None and target.facts["checked"] == wanted.checked:
            raise AlreadyDone(f"{target.ref} is already {'checked' if wanted.checked else 'unchecked'}.")
        if described.at:
            await script.call(target.frame, "pointFromCorner", target.local_ref, described.at, True)
            points.append((target, described.at, x, y))
            arguments[ref] = None
        else:
            arguments[ref] = name = f"{ref}: {target.ref}"
            browser.named[name] = target
    for target, at, x, y in points:  # only now, since reaching one may have moved the other
        arguments[x], arguments[y] = await _point(target, at)
    return arguments


async def check_effect(browser: Browser, wanted: Targets) -> None:
    if wanted.checked is None:
        return
    for target in browser.named.values():
        with suppress(Error):  # the click led to another page
            now = await script.call(target.frame, "inspect", target.local_ref)
            if now and (now["document"], now["checked"]) == (target.facts["document"], not wanted.checked):
                raise ActionError(f"{target.ref} was clicked, but it did not change.")


async def frame_name(browser: Browser, frame: Frame) -> str | None:
    if frame.parent_frame is None:
        return None
    title = await (await frame.frame_element()).get_attribute("title")
    return browser.options.secrets.mask(title or urlsplit(frame.url).path)


async def _await_one(browser: Browser, wanted: Description) -> Target:
    """A page may draw it late, or still show the look-alikes of the view before."""
    began = time.monotonic()
    while True:
        try:
            return await _find_one(browser, wanted)
        except (ActionError, Error) as error:
            is_late = time.monotonic() - began > browser.deadlines.target
            if is_late or (isinstance(error, Error) and browser.page.is_closed()):
                raise
        await asyncio.sleep(POLL_SECONDS)


async def _find_one(browser: Browser, wanted: Description) -> Target:
    name, mask = browser.options.secrets.mask(str(wanted)), browser.options.secrets.mask
    parts = re.split(rf"\{{\{{{NAME}\}}\}}", wanted.name)
    found, others = [], 0
    for path, frame in await _frames(browser, wanted.frame):
        candidates = [Candidate.read(c, mask) for c in await script.call(frame, "lookAlikes", wanted.role, parts)]
        found += [(path, frame, candidate) for candidate in fitting(candidates, wanted)]
        others += len(candidates)
    if not found:
        elsewhere = f" Others of that name, in another context: {others}." if others else ""
        raise Missing(f"{name} is missing from the page.{elsewhere}")
    number, count = wanted.position or (1, 1)
    if len(found) != count or number > count:
        raise ActionError(f"{name} is ambiguous: the page has {len(found)} such, not {count}.")
    path, frame, candidate = found[number - 1]
    if (facts := await script.call(frame, "inspect", candidate.ref)) is None:
        raise Missing(f"{name} has left the page.")
    if facts["disabled"]:
        raise Missing(f"{name} is disabled.")
    return Target(name, frame, candidate.ref, facts, path)


async def _frames(browser: Browser, name: str | None) -> list[tuple[str, Frame]]:
    frames = [("", browser.page.main_frame)]
    if name is None:
        return frames
    for path, frame in frames:
        for ref in await script.call(frame, "shownFrames"):
            if len(frames) <= MAX_FRAMES and (child := await script.child_frame(frame, ref)) and child.url:
                frames.append((path + ref, child))
    return [(path, frame) for path, frame in frames if await frame_name(browser, frame) == name]


async def _point(target: Target, at: tuple[int, int]) -> Point:
    point = await script.call(target.frame, "pointFromCorner", target.local_ref, at, False)
    if point is None:
        raise ActionError(f"The point {list(at)} of {target.ref} is covered, or outside it.")
    return (await to_screen(target.frame))(point)
