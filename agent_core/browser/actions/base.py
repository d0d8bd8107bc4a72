"""What a browser tool is given, what it gives back, and the decorator that makes it one."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from playwright.async_api import Error, Frame, Page

from agent_core.browser import script
from agent_core.browser.collecting.table import RunTable
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.hosts import HostRules
from agent_core.browser.labels import Box
from agent_core.browser.observation import ActionError
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import quote, read_page
from agent_core.browser.refs import Refs, Target
from agent_core.browser.windows import Windows
from agent_core.tools import Tool
from storage.records import Json


class Missed(ActionError):
    def __init__(self) -> None:
        super().__init__("The page moved under the mouse, so nothing was clicked. Try again.")


@dataclass(frozen=True)
class Outcome:
    """What a tool says that it did, and how the page is shown after it. A plain sentence will do for most."""

    said: str = ""
    whole: bool = False
    """Show the page, not only its change."""
    part: int | None = None
    find: str | None = None
    urls: bool = False
    picture: bool = False
    labels: Mapping[str, Box] = field(default_factory=dict)
    """Refs to write onto the picture."""
    scrolled: bool = False
    """Of a long page, show the part that is now on screen."""
    travelled: bool = False
    """The model chose this page, so the refs in the rest of its reply are this page's."""
    unseen: bool = False
    """The work was done out of sight, so the screen needs no new picture."""
    collected: Json | None = None


Function = TypeVar("Function", bound=Callable[..., Awaitable[str | Outcome]])
ACTIONS: dict[Tool, Callable[[PageOptions], bool]] = {}
"""Every browser tool, and whether a run with given options is offered it."""


def action_if(offered: Callable[[PageOptions], bool]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        ACTIONS[Tool(function)] = offered
        return function

    return register


def action(function: Function) -> Function:
    """Make `async def name(browser: Browser, /, …)` a tool of every run."""
    return action_if(lambda _: True)(function)


@dataclass
class Browser:
    """One run's browser, as its tools use it."""

    windows: Windows
    refs: Refs
    rules: HostRules
    options: PageOptions
    deadlines: Deadlines
    earlier_urls: list[str] = field(default_factory=list)
    """Pages visited before the run was resumed, which this browser's history lacks."""
    table: RunTable = field(default_factory=RunTable)
    named: dict[str, Target] = field(default_factory=dict)
    """What was found for a routine's step, under the names that its tool is given as refs."""
    clipboard: str = ""
    scrolled_unasked: bool = False
    """Since the model last saw the screen, an action scrolled to reach its element."""
    keys_left: int = 0
    """Of the action that is under way, after the one being pressed."""

    @property
    def page(self) -> Page:
        return self.windows.current.page

    async def settle(self) -> None:
        """Let what was just done play out."""
        if await self.windows.settle():
            raise Missed

    async def selected_text(self, frame: Frame) -> str | None:
        """None if it could be part of a secret or a password."""
        found = await script.call(frame, "selectedText")
        return str(found[0]) if found and self.options.secrets.mask(found[1]) == found[1] else None

    async def find(self, ref: str, command: str = "inspect") -> Target:
        if target := self.named.get(ref):
            facts = await script.call(target.frame, command, target.local_ref)
            if not facts or any(facts[key] != target.facts[key] for key in ("identity", "surroundings")):
                raise ActionError(f"{target.ref} changed as it was about to be used.")
            return replace(target, facts=facts)
        page = self.windows.current.page
        target = await self.refs.find(page.main_frame, self.options.secrets.mask(page.url), ref, command)
        if target.facts["disabled"]:
            raise ActionError(f"{target.ref} is disabled.")
        return target

    async def shows(self, text: str) -> bool:
        await self.windows.settle()
        with suppress(Error):  # between two documents
            main = self.windows.current.page.main_frame
            page = await read_page(main, self.options.secrets, self.deadlines.frame)
            return " ".join(text.lower().split()) in " ".join(page.lines).lower()
        return False

    def quote(self, text: str, limit: int = 300) -> str:
        return quote(text, self.options.secrets, limit)
