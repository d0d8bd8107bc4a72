"""Noting what an action is about to act on, while the page still shows it."""

import json
import re
from contextlib import suppress
from typing import Any
from zlib import crc32

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.keyboard import focused
from agent_core.browser.actions.places import Point, by_ref_or_text, by_text, to_screen
from agent_core.browser.collecting.buttons import uncounted
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import REF, PageText
from agent_core.browser.refs import Target
from agent_core.browser.targets.candidates import Candidate, describe, rivals_of, titles_and_codes
from agent_core.browser.targets.description import Targets
from agent_core.browser.targets.finding import frame_name
from storage.records import Json

# As scripts/states.js writes a control's states after its name.
_DISABLED = r"( (pressed|selected|current|expanded|collapsed|has-menu|busy|class=\w+))* (class=)?disabled\b"


async def note_targets(browser: Browser, tool: str, arguments: dict[str, Any]) -> Json:
    """By the keys of `Targets`. An element that cannot be described is there as None."""
    noted: Json = {}
    for key, ref, x, y in (("on", "ref", "x", "y"), ("to", "to", "to_x", "to_y")):
        name, text = arguments.get(ref), tool in ("click", "hover") and key == "on" and arguments.get("text")
        if name or text or (x in arguments and y in arguments):
            noted[key] = None
            with suppress(ActionError, Error):  # the tool meets the same fault, and reports it
                if name or text:
                    target = await (by_ref_or_text(browser, name) if name else by_text(browser, str(text)))
                    noted[key] = await _of_target(browser, target, exactly=tool == "drag")
                else:
                    is_plain = tool != "drag" and arguments.get("how", "single") in ("single", "right")
                    noted[key] = await _of_point(browser, (arguments[x], arguments[y]), is_plain)
    if tool in ("type", "press") and not noted:
        with suppress(ActionError, Error):
            if (target := await focused(browser)).facts["tag"] not in ("body", "html"):
                noted["focus"] = await _of_target(browser, target)
    return noted


def note_outcome(browser: Browser, page: PageText | None, noted: Json, wanted: Targets | None) -> Json:
    """What tells a detour from a step that mattered, and a list's end from its middle."""
    windows = browser.windows
    outcome: Json = {
        "tab": windows.number,
        "asking": windows.dialogs.message,
        "rows": len(browser.table.rows),
    }
    if page is None:
        return outcome
    text = re.sub(rf"\[{REF}\]", "", "\n".join(page.lines))
    outcome |= {"status": page.status, "text": crc32(text.encode(errors="replace"))}
    on = wanted.on.to_json() if wanted and wanted.on else (noted.get("on") or {}).get("description")
    if on and on["role"] in ("link", "button", "clickable"):
        names = re.findall(rf'{on["role"]} "((?:[^"\\]|\\.)*)"(?!{_DISABLED})', text)
        name = json.dumps(on["name"], ensure_ascii=False)[1:-1]
        outcome["again"] = uncounted(name) in (uncounted(found[0]) for found in names)
    return outcome


async def _of_target(browser: Browser, target: Target, *, exactly: bool = False) -> Json | None:
    noted = await _of_place(browser, target.frame, target.local_ref, exactly)
    if noted and target.facts["checked"] is not None:
        noted["checked"] = target.facts["radio"] or not target.facts["checked"]
    return noted


async def _of_point(browser: Browser, point: Point, is_plain: bool) -> Json | None:
    frame, found = browser.page.main_frame, await script.call(browser.page.main_frame, "placeAt", point)
    while "frame" in found:
        if (child := await script.child_frame(frame, found["frame"])) is None:
            return None
        left, top = (await to_screen(child))((0, 0))
        frame, found = child, await script.call(child, "placeAt", (point[0] - left, point[1] - top))
    if is_plain and found["anywhere"]:
        facts = await script.call(frame, "inspect", found["ref"])
        return facts and await _of_target(browser, Target("", frame, found["ref"], facts, ""))
    noted = await _of_place(browser, frame, found["ref"], exactly=True)
    if noted:
        noted["description"]["at"] = found["at"]
    return noted


async def _of_place(browser: Browser, frame: Frame, ref: str, exactly: bool) -> Json | None:
    mask = browser.options.secrets.mask
    if (found := await script.call(frame, "describePlace", ref, exactly)) is None:
        return None
    candidates = [Candidate.read(each, mask) for each in found["candidates"]]
    target = candidates[found["index"]]
    described = describe(found["role"], target, candidates)
    shared = {phrase for rival in rivals_of(target, candidates) for phrase in rival.context}
    return {
        "description": described.model_copy(update={"frame": await frame_name(browser, frame)}).to_json(),
        # For `save`, which knows the task and the parameters, and so which phrases the user went by.
        "phrases": target.context if described.context else titles_and_codes(target),
        "shared": [phrase for phrase in target.context if phrase in shared],
        "columns": target.first_columns,
        "link": target.link,
    }
