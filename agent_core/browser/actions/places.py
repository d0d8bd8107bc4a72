"""Finding what a tool is to act on by its text, and where that is on the screen."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NoReturn

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import REF
from agent_core.browser.refs import Target

Point = tuple[float, float]
MAX_CANDIDATES = 8
CONTEXT_CHARS = 40


class Fit(IntEnum):
    """How well a match fits, best first. scripts/finding.js has the same list."""

    EXACT = 0
    OTHER_CASE = 1
    WORDS = 2
    LABEL = 3
    PART_OF_WORD = 4


@dataclass(frozen=True)
class Match:
    frame: Frame
    path: str
    local_ref: str
    fit: Fit
    line: str
    """The match with a little of its line, quoted."""
    control: str | None
    """The ref, within the frame, of the control that it is in."""
    point: Point | None
    """Where it is in the frame, if it is on the screen."""
    leaves_out_words: bool
    """It is only part of what a button says, as Delete is of Delete all."""


def best_matches(browser: Browser, frame: Frame, path: str, found: list[dict[str, Any]]) -> list[Match]:
    """The script's matches that fit best. None touches a secret, or guesses at it could be tested."""
    mask, matches = browser.options.secrets.mask, []
    for facts in found:
        before, text, after = facts["line"]
        if mask(before) + text + mask(after) == mask(before + text + after):
            line = browser.quote(mask(before)[-CONTEXT_CHARS:] + text + mask(after)[:CONTEXT_CHARS])
            fit = Fit(facts["fit"])
            is_part = fit is Fit.WORDS and facts["inButton"]
            matches.append(
                Match(frame, path, facts["name"], fit, line, facts["ref"], facts["point"], is_part)
            )
    return _best(matches)


async def find_text(browser: Browser, text: str, worst: Fit = Fit.LABEL) -> list[Match]:
    """The best matches in all frames: at least one."""
    matches = _best(await _search(browser, browser.page.main_frame, "", text)) if text.strip() else []
    if not matches or matches[0].fit > worst:
        raise ActionError(f"{browser.quote(text)} is not on the page.")
    return matches


async def by_text(browser: Browser, text: str) -> Target:
    """The one place that shows `text`."""
    matches = await find_text(browser, text)
    match = matches[0]
    if len({(each.path, each.control or each.local_ref) for each in matches}) > 1:
        await refuse_several(browser, text, matches)
    if match.leaves_out_words:
        raise ActionError(
            f"{browser.quote(text)} is only part of {match.line}, so nothing was done. "
            "If that is the one you mean, give all its text or its ref."
        )
    facts = await script.call(match.frame, "inspect", match.local_ref)
    if facts is None:
        raise ActionError(f"{match.line} is no longer on the page.")
    if facts["disabled"]:
        raise ActionError(f"{match.line} is disabled.")
    name = browser.quote(text) + f" in {match.line}" * (match.fit is Fit.WORDS)
    return Target(name, match.frame, match.local_ref, facts, match.path)


async def by_ref_or_text(browser: Browser, name: str) -> Target:
    is_ref = re.fullmatch(rf"\[?{REF}\]?", name.strip())
    return await browser.find(name) if is_ref or name in browser.named else await by_text(browser, name)


async def refuse_several(browser: Browser, text: str, matches: list[Match]) -> NoReturn:
    lines = [
        f"{browser.quote(text)} is in several places, so nothing was done. Use a ref, a point or more text:"
    ]
    for match in matches[:MAX_CANDIDATES]:
        control = f" in {match.path}{match.control}" if match.control else ""
        where = f"at {spell((await to_screen(match.frame))(match.point))}" if match.point else "out of view"
        lines.append(f"{match.line}{control}, {where}")
    raise ActionError("\n".join([*lines, *["and more"] * (len(matches) > MAX_CANDIDATES)]))


async def to_screen(frame: Frame) -> Callable[[Point], Point]:
    """What turns a point of `frame` into one of the screenshot."""
    if frame.parent_frame is None:
        return lambda point: point
    owner = await frame.frame_element()
    box = await owner.bounding_box()
    if box is None:
        raise ActionError("That frame is not shown.")
    left, top, width = await owner.evaluate(
        """owner => [owner.clientLeft + parseFloat(getComputedStyle(owner).paddingLeft),
        owner.clientTop + parseFloat(getComputedStyle(owner).paddingTop), owner.offsetWidth]"""
    )
    scale = box["width"] / (width or 1)
    return lambda point: (box["x"] + (left + point[0]) * scale, box["y"] + (top + point[1]) * scale)


def spell(point: Point) -> str:
    return f"({point[0]:.0f}, {point[1]:.0f})"


async def _search(browser: Browser, frame: Frame, path: str, text: str) -> list[Match]:
    async def inside(ref: str) -> list[Match]:
        with suppress(Error, TimeoutError):  # a frame that is loading shows no text
            async with asyncio.timeout(browser.deadlines.frame):
                if (child := await script.child_frame(frame, ref)) and child.url:
                    return await _search(browser, child, path + ref, text)
        return []

    found = await script.call(frame, "findText", text)
    deeper = await asyncio.gather(*map(inside, found["frames"]))
    return [
        *best_matches(browser, frame, path, found["matches"]),
        *(each for some in deeper for each in some),
    ]


def _best(matches: list[Match]) -> list[Match]:
    best = min((match.fit for match in matches), default=None)
    return [match for match in matches if match.fit == best]
