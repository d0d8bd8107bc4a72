"""Making sure that a ref reaches only the element that the model was shown under it."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag

from playwright.async_api import ElementHandle, Frame

from agent_core.browser import script
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import REF, Fingerprint, PageText

MAX_PAGES = 100


@dataclass(frozen=True)
class Target:
    ref: str
    """What to call it: its ref, or the text that it was found by."""
    frame: Frame
    local_ref: str
    facts: dict[str, Any]
    path: str
    """What the refs in its frame begin with."""

    async def element(self) -> ElementHandle:
        element = await script.element(self.frame, self.local_ref)
        if element is None:
            raise ActionError(f"{self.ref} is no longer on the page.")
        return element


class Refs:
    """What the model has seen under each ref of each page.

    The model writes a whole reply before it sees any of that reply's results, so a result counts as seen
    only once the reply is over.
    """

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, Fingerprint]] = {}
        self._unseen: list[tuple[str, dict[str, Fingerprint]]] = []
        self._meant = ""

    def show(self, page: PageText, text: str) -> None:
        """`text`, drawn from `page`, is on its way to the model."""
        shown = re.findall(rf"\[({REF})\]", text)
        prints = {ref: page.fingerprints[ref] for ref in shown if ref in page.fingerprints}
        self._unseen.append((urldefrag(page.url).url, prints))

    def expect(self, page: PageText) -> None:
        """The model chose to go to this page, so the refs in the rest of its reply are this page's."""
        self._meant = urldefrag(page.url).url

    def end_reply(self) -> None:
        for url, prints in self._unseen:
            self._seen[url] = self._seen.pop(url, {}) | prints
            self._meant = url
        self._unseen.clear()
        for url in list(self._seen)[:-MAX_PAGES]:
            del self._seen[url]

    async def find(self, main: Frame, url: str, ref: str, command: str = "inspect") -> Target:
        """The element under `ref` on the page at `url`, with what the script's `command` says of it."""
        ref = ref.strip().strip("[]")
        if not re.fullmatch(REF, ref):
            raise ActionError("A ref looks like e12. Take one from the page.")
        shown = self._seen.get(self._meant, {}).get(ref)
        if shown is None:
            raise ActionError(f"You have not been shown {ref} on this page. Take a ref from the page below.")
        path, local_ref = split(ref)
        frame = await frame_at(main, path)
        facts = await script.call(frame, command, local_ref) if frame else None
        same_document = facts is not None and facts["document"] == shown.document
        if not same_document and urldefrag(url).url != self._meant:
            raise ActionError(f"{ref} belongs to a page that is no longer open. Take a ref from this one.")
        if frame is None or facts is None:
            raise ActionError(f"{ref} is no longer on the page. Take a ref from the page below.")
        # Text near an element may tick by itself, so it counts only after a reload or an unseen action.
        moved = shown.surroundings not in (None, facts["surroundings"]) and (
            self._unseen or not same_document
        )
        if facts["identity"] != shown.identity:
            raise ActionError(f"{ref} has changed since you saw it. Check it on the page below.")
        if moved:
            raise ActionError(
                f"{ref} has look-alikes and the text around it has changed, so nothing was done. "
                "If it is still the one you mean on the page below, send the call again."
            )
        return Target(ref, frame, local_ref, facts, path)


def split(ref: str) -> tuple[str, str]:
    """f1f2e3 is e3 in the frame at f1f2."""
    at = ref.index("e")
    return ref[:at], ref[at:]


async def frame_at(main: Frame, path: str) -> Frame | None:
    frame: Frame | None = main
    for step in re.findall(r"f\d+", path):
        frame = await script.child_frame(frame, step) if frame else None
    return frame
