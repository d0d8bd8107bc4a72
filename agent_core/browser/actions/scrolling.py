"""The tool that scrolls."""

import re
import time
from dataclasses import dataclass
from typing import Any, Literal

from playwright.async_api import Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, Outcome, action
from agent_core.browser.actions.places import Fit, best_matches, find_text, refuse_several
from agent_core.browser.observation import ActionError

Direction = Literal["down", "up", "left", "right", "top", "bottom"]
SEARCH_SHARE = 0.8
"""Of the time for an action. A search that needs more says how far it got."""


@dataclass(frozen=True)
class _Pane:
    frame: Frame
    path: str
    index: int
    scrolls: bool
    is_page: bool

    async def call(self, command: str, *arguments: object) -> Any:
        return await script.call(self.frame, command, self.index, *arguments)


@action
async def scroll(
    browser: Browser,
    /,
    direction: Direction | None = None,
    ref: str | None = None,
    text: str | None = None,
    until: str | None = None,
    pixels: int | None = None,
) -> Outcome:
    """Scroll the page, or the pane that holds ref or text: a screen, pixels, or until a text appears."""
    if pixels is not None and pixels < 0:
        raise ActionError("pixels cannot be negative. Use direction.")
    way = direction or "down"
    if ref or text:
        panes = [await _pane_holding(browser, way, ref, text)]
    else:
        panes = await _likely_panes(browser.page.main_frame, "", way)
    if until and until.strip():
        ways: list[Direction] = [direction] if direction else ["down", "up"]
        return Outcome(await _search(browser, panes, ways, until), scrolled=True)
    moved = await panes[0].call("scrollPane", way, pixels or None)
    percent, name = await _describe(browser, panes[0], way)
    said = f"Scrolled to {percent} of {name}." if moved else f"There is no further to scroll {way} in {name}."
    return Outcome(said, scrolled=True)


async def _search(browser: Browser, panes: list[_Pane], ways: list[Direction], text: str) -> str:
    end = time.monotonic() + browser.deadlines.action * SEARCH_SHARE
    for pane in panes:
        for way in ways:
            more = True
            while True:
                found = await pane.call("findInPane", text)
                if matches := best_matches(browser, pane.frame, pane.path, found):
                    await script.call(pane.frame, "showMatch", matches[0].local_ref)
                    percent, name = await _describe(browser, pane, way)
                    return f"Found {matches[0].line}, at {percent} of {name}."
                if not more:
                    break
                if time.monotonic() > end:
                    percent, name = await _describe(browser, pane, way)
                    length = (await pane.call("describePane", way))["length"]
                    raise ActionError(
                        f"Not found yet, at {percent} of {name}, which is {length} pixels long. "
                        "Scroll again to go on, or jump by pixels."
                    )
                more = pane.scrolls and await pane.call("advancePane", way)
            await pane.call("restorePane", way)
    names = [(await _describe(browser, pane, ways[0]))[1] for pane in panes]
    raise ActionError(
        f"That text did not appear, scrolling {' and '.join(ways)} in {' and in '.join(names)}."
    )


async def _choose(frame: Frame, path: str, way: Direction, held: list[str]) -> list[tuple[_Pane, str | None]]:
    """The script's panes, each with its ref if it is a frame."""
    found = await script.call(frame, "choosePanes", way, held)
    return [
        (_Pane(frame, path, n, each["scrolls"], each["page"]), each["frame"]) for n, each in enumerate(found)
    ]


async def _pane_holding(browser: Browser, way: Direction, ref: str | None, text: str | None) -> _Pane:
    if ref:
        target = await browser.find(ref)
        [(pane, _)] = await _choose(target.frame, target.path, way, [target.local_ref])
    else:
        assert text
        matches = await find_text(browser, text, Fit.PART_OF_WORD)
        panes = []
        for path, frame in {match.path: match.frame for match in matches}.items():
            held = [match.local_ref for match in matches if match.path == path]
            panes += [pane for pane, _ in await _choose(frame, path, way, held)]
        # The page holds its panes' text too, so it is no rival to them.
        panes = [pane for pane in panes if pane.path or not pane.is_page] or panes
        if len(panes) != 1:
            await refuse_several(browser, text, matches)
        pane = panes[0]
    while not pane.scrolls and pane.frame.parent_frame:
        *outer, owner = re.findall(r"f\d+", pane.path)
        [(pane, _)] = await _choose(pane.frame.parent_frame, "".join(outer), way, [owner])
    return pane


async def _likely_panes(frame: Frame, path: str, way: Direction) -> list[_Pane]:
    panes = []
    for pane, frame_ref in await _choose(frame, path, way, []):
        if frame_ref is None:
            panes.append(pane)
        elif (child := await script.child_frame(frame, frame_ref)) and child.url:
            panes += [inner for inner in await _likely_panes(child, path + frame_ref, way) if inner.scrolls]
    return panes


async def _describe(browser: Browser, pane: _Pane, way: Direction) -> tuple[str, str]:
    """How far the pane is scrolled, and which pane it is."""
    facts = await pane.call("describePane", way)
    percent = f"{facts['percent']}%{' of the width' * (way in ('left', 'right'))}"
    if pane.is_page:
        return percent, f"frame {pane.path}" if pane.path else "the page"
    if facts["label"]:
        return percent, f"the pane {browser.quote(facts['label'], 60)}"
    if facts["ref"]:
        return percent, pane.path + facts["ref"]
    return percent, f"the pane that shows {browser.quote(facts['shows'], 60)}"
