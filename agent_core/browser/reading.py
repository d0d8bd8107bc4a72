"""Reading a page, frames included, into one text that is masked and cannot forge our markup."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Error, Frame

from agent_core.browser import script
from agent_core.browser.secrets import Secrets

REF = r"(?:f\d+)*e\d+"
MAX_FRAMES = 30

# scripts/text.js marks these with control characters, which it strips from the page's own text.
_MARKED_REF = re.compile("\x01([ef0-9]+)\x02")
_MARKED_FRAME = re.compile("\x03(f\\d+)")
_MARKED_VIEWPORT = "\x04"


@dataclass(frozen=True)
class Fingerprint:
    """What tells the element under a ref from any other."""

    document: str
    identity: int
    surroundings: int | None


@dataclass(frozen=True)
class PageText:
    url: str
    title: str = ""
    lines: list[str] = field(default_factory=list)
    document: str = ""
    viewport_line: int = 0
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    content_type: str = ""
    status: int = 0
    parsing: bool = False
    breaks: frozenset[int] = frozenset()
    """Lines that start a new part."""
    headings: dict[int, int] = field(default_factory=dict)
    """For a line that is a table's row, the line with that table's headings."""


def defuse(text: str) -> str:
    """Rewrite what would pass for the page wrapper or for a ref."""
    text = re.sub(r"<(?=\s*/?\s*page\b)", "&lt;", text, flags=re.IGNORECASE)
    return re.sub(rf"\[({REF})\]", r"(\1)", text)


def quote(text: str, secrets: Secrets, limit: int = 300) -> str:
    """Untrusted text, fit to stand in one of our own sentences. It is masked before it is cut."""
    text = " ".join("".join(c if c.isprintable() else " " for c in secrets.mask(text)).split())
    return json.dumps(defuse(text[:limit] + "…" * (len(text) > limit)), ensure_ascii=False)


async def read_page(main: Frame, secrets: Secrets, frame_seconds: float, *, urls: bool = False) -> PageText:
    reader = _FrameReader(frame_seconds, urls)
    page = await reader.read(main, "")
    text = _MARKED_REF.sub(r"[\1]", defuse(secrets.mask(page["text"])))
    above, marker, _ = text.partition(_MARKED_VIEWPORT)
    return PageText(
        url=secrets.mask(main.url),
        title=secrets.mask(page["title"])[:300],
        lines=[line for line in text.split("\n") if line and line != _MARKED_VIEWPORT],
        document=page["document"],
        viewport_line=above.count("\n") if marker else 0,
        fingerprints=reader.fingerprints,
        content_type=page["type"],
        status=page["status"],
        parsing=page["parsing"],
    )


class _FrameReader:
    """A ref inside a frame carries the path to it: f2e5 is e5 in the page's second frame."""

    def __init__(self, frame_seconds: float, urls: bool) -> None:
        self.fingerprints: dict[str, Fingerprint] = {}
        self._seconds = frame_seconds
        self._urls = urls
        self._frames = 0

    async def read(self, frame: Frame, path: str) -> dict[str, Any]:
        page: dict[str, Any] = await script.call(frame, "read", self._urls)
        for ref, marks in page["fingerprints"].items():
            self.fingerprints[path + ref] = Fingerprint(page["document"], *marks)
        if path:
            page["text"] = page["text"].replace("\x01", f"\x01{path}").replace(_MARKED_VIEWPORT, "")
        if refs := _MARKED_FRAME.findall(page["text"]):
            texts = await asyncio.gather(*(self._child(frame, ref, path) for ref in refs))
            by_ref = dict(zip(refs, texts, strict=True))
            page["text"] = _MARKED_FRAME.sub(lambda hit: by_ref[hit[1]], page["text"])
        return page

    async def _child(self, parent: Frame, ref: str, path: str) -> str:
        self._frames += 1
        if self._frames > MAX_FRAMES:
            return "(a frame that was not read: the page has too many)"
        try:
            async with asyncio.timeout(self._seconds):
                for _ in range(3):
                    try:
                        return await self._settled_text(parent, ref, path)
                    except Error:  # it navigated while being read
                        continue
        except TimeoutError:
            pass
        return "(a frame that has not loaded)"

    async def _settled_text(self, parent: Frame, ref: str, path: str) -> str:
        frame = await script.child_frame(parent, ref)
        if frame is None or not frame.url:  # a lazy frame has no document until it is scrolled to
            return "(a frame that has not loaded)"
        await script.settle(frame, self._seconds * 0.6)  # leaves time to read it
        if frame.url.startswith("chrome-error:"):
            return "(a frame that is blocked or failed to load)"
        return str((await self.read(frame, path + ref))["text"])
