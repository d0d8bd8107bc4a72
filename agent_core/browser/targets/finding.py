"""Finding the one element that a description names, or saying why there is none."""

import asyncio
import json
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, Outcome
from agent_core.browser.actions.places import Point, to_screen
from agent_core.browser.collecting.buttons import loads_more, turns_page, uncounted
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import MAX_FRAMES
from agent_core.browser.refs import Target
from agent_core.browser.secrets import NAME
from agent_core.browser.targets.candidates import Candidate, fitting
from agent_core.browser.targets.description import Description, Targets

POLL_SECONDS = 0.2
Call = partial[Coroutine[Any, Any, str | Outcome]]


class Missing(ActionError):
    """Nothing on the page fits the description, or what fits is disabled."""


def check_question(browser: Browser, tool: str, wanted: Targets) -> None:
    asked = browser.windows.dialogs.message
    if asked is not None and (tool != "dialog" or wanted.asks not in (None, asked)):
        raise ActionError(f"The page asks {browser.quote(asked)}, which the routine does not expect.")


async def pointed_at(browser: Browser, wanted: Targets, call: Call) -> Call:
    """The tool's call, with the refs or points of what is wanted."""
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
        if described.at:
            await script.call(target.frame, "pointFromCorner", target.local_ref, described.at, True)
            points.append((target, described.at, x, y))
            arguments[ref] = None
        else:
            arguments[ref] = name = f"{ref}: {target.ref}"
            browser.named[name] = target
    for target, at, x, y in points:  # only now, since reaching one may have moved the other
        arguments[x], arguments[y] = await _point(target, at)
    call = partial(call, **arguments)
    return call if wanted.checked is None else partial(_set_checked, target, wanted.checked, call)


async def _set_checked(target: Target, checked: bool, click: Call) -> str | Outcome:
    """A click turns a box over, so it is made only if the box is not yet as it should be."""
    state = "checked" if checked else "unchecked"
    if target.facts["checked"] == checked:
        return f"{target.ref} is already {state}."
    outcome = await click()
    with suppress(Error):  # the click led to another page
        now = await script.call(target.frame, "inspect", target.local_ref)
        if now and (now["document"], now["checked"]) == (target.facts["document"], not checked):
            raise ActionError(f"{target.ref} was clicked, but it is not {state}.")
    return outcome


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
            return await _find_one(browser, wanted.squeezed())
        except (ActionError, Error) as error:
            is_late = time.monotonic() - began > browser.deadlines.target
            if is_late or (isinstance(error, Error) and browser.page.is_closed()):
                raise
        await asyncio.sleep(POLL_SECONDS)


async def _find_one(browser: Browser, wanted: Description) -> Target:
    name, mask = browser.options.secrets.mask(str(wanted)), browser.options.secrets.mask
    parts = re.split(rf"\{{\{{{NAME}\}}\}}", wanted.name)
    if (loads_more(wanted.name) or turns_page(wanted.name)) and wanted.role not in ("text", "words"):
        parts = [*re.findall(r"[^\W\d]+|[>›»]", uncounted(wanted.name)), "", ""]  # whatever its count
    found, others, columns = [], 0, None
    for path, frame in await _frames(browser, wanted.frame):
        candidates = [
            Candidate.read(c, mask) for c in await script.call(frame, "lookAlikes", wanted.role, parts)
        ]
        found += [(path, frame, candidate) for candidate in fitting(candidates, wanted)]
        others += sum(uncounted(candidate.name) == uncounted(wanted.name) for candidate in candidates)
        if not wanted.columns and (near := fitting(candidates, wanted.anywhere())):
            columns = [near[0].first_columns[phrase] for phrase in wanted.context]
    if not found:
        elsewhere = f" Others of that name, in another context: {others}." if others else ""
        if columns:
            elsewhere += f" One has that under columns = {json.dumps(columns)}: add this, if it is meant."
        raise Missing(f"{name} is missing from the page.{elsewhere}")
    number, count = wanted.position or (1, 1)
    if len(found) != count or number > count:
        raise ActionError(f"{name} is ambiguous: the page has {len(found)} such, not {count}.")
    path, frame, candidate = found[number - 1]
    if (facts := await script.call(frame, "inspect", candidate.ref)) is None:
        raise ActionError(f"{name} has left the page.")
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
