"""Calling the script that runs inside every document (the files in scripts/)."""

import asyncio
import json
import time
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from playwright.async_api import ElementHandle, Frame


class Settled(NamedTuple):
    missed: bool = False
    """The last click missed its target."""
    download: bool = False
    """The document asked for a download, which may not have begun."""


@cache
def source() -> str:
    """All the files, in one scope. activity.js takes the globals first, and acting.js exports last."""
    scripts = [
        file for file in (files("agent_core.browser") / "scripts").iterdir() if file.name.endswith(".js")
    ]
    scripts.sort(key=lambda file: (file.name != "activity.js", file.name == "acting.js", file.name))
    parts = [file.read_text("utf-8") for file in scripts]
    return "(() => { if (window.__cachewatch) return;\n" + "\n".join(parts) + "})()"


async def call(frame: Frame, command: str, *arguments: object) -> Any:
    expression = f"window.__cachewatch?.call({json.dumps(command)}, {json.dumps(arguments)})"
    reply = await frame.evaluate(expression)
    if reply is None:  # a new frame's first, empty document can come before the init script
        await frame.evaluate(source())
        reply = await frame.evaluate(expression)
    return json.loads(reply or "null")


async def settle(frame: Frame, seconds: float) -> Settled:
    """Wait for the document's own work to end."""
    end = time.monotonic() + seconds
    while (facts := await call(frame, "finish", seconds * 1000)) is None and time.monotonic() < end:
        await asyncio.sleep(0.05)
    return Settled(**facts or {})


async def element(frame: Frame, ref: str) -> ElementHandle | None:
    handle = await frame.evaluate_handle("ref => window.__cachewatch?.elementOf(ref)", ref)
    return handle.as_element()


async def child_frame(frame: Frame, ref: str) -> Frame | None:
    owner = await element(frame, ref)
    return await owner.content_frame() if owner else None
