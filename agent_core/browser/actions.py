"""The tools that do something. Each takes the tool's arguments and returns a sentence on what it did."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from agent_core.browser import script
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.hosts import HostRules
from agent_core.browser.observation import ActionError
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import quote, read_page
from agent_core.browser.refs import Refs, Target
from agent_core.browser.tools import MAX_WAIT_SECONDS
from agent_core.browser.windows import Windows

# The clipboard is the user's, and would carry a secret past its domain.
_PASTE = re.compile(r".*(control|meta).*\+(key)?v|.*shift.*\+insert|paste", re.IGNORECASE)
_KEY_NAMES = {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter"}
_TEXT_INPUTS = ("text", "search", "email", "url", "tel")
_DATE_INPUTS = {
    "date": "2026-12-31",
    "time": "23:59",
    "datetime-local": "2026-12-31T23:59",
    "month": "2026-12",
    "week": "2026-W52",
}


class Actions:
    def __init__(
        self, windows: Windows, refs: Refs, rules: HostRules, options: PageOptions, deadlines: Deadlines
    ) -> None:
        self.trail: list[str] = []
        """Pages visited before the run was resumed, which this browser's history lacks."""
        self._windows = windows
        self._refs = refs
        self._rules = rules
        self._options = options
        self._deadlines = deadlines

    async def navigate(self, url: str) -> str:
        url = url.strip()
        if refusal := await self._rules.refusal(url):
            raise ActionError(f"Could not open {self._quote(url)}: {refusal}.")
        tab = self._windows.current
        await tab.go(url)
        if tab.load_error == "net::ERR_ABORTED":
            return "That address gave no page to show."
        return "Navigated."

    async def back(self) -> str:
        if await self._windows.current.back() or await self._windows.close_current():
            return "Went back."
        if not self.trail:
            raise ActionError("There is no earlier page. Use navigate.")
        await self.navigate(self.trail.pop())
        await self._windows.current.settle()
        await self._windows.current.cdp.send("Page.resetNavigationHistory")
        return "Went back."

    async def click(self, ref: str) -> str:
        target = await self._find(ref, "aim")
        if target.facts["type"] == "file":
            raise ActionError(self._windows.file_wanted)
        await self._click(target)
        return f"Clicked {target.ref}."

    async def hover(self, ref: str | None = None, text: str | None = None) -> str:
        page = self._windows.current.page
        if ref:
            await (await (await self._find(ref)).element()).hover()
        elif text:
            if not await self._shows(text):  # the masked text, or hovering could test guesses at a secret
                raise ActionError("That text is not on the page.")
            await script.call(page.main_frame, "beginAction")
            await page.get_by_text(text).filter(visible=True).first.hover()
        else:
            raise ActionError("Give ref or text.")
        return "Hovering."

    async def type(self, ref: str, text: str, submit: bool = False) -> str:
        target = await self._find(ref)
        if target.facts["tag"] == "select":
            raise ActionError(f"{target.ref} is a dropdown. Use select.")
        element = await target.element()
        # The handle is tied to its document, so the domain checked here is the one that gets the value.
        value = self._options.secrets.fill(text, target.frame.url)
        if value != text:
            await script.call(target.frame, "conceal", target.local_ref, text)
        await element.fill(value)
        if value == text and target.facts["concealed"]:
            await script.call(target.frame, "reveal", target.local_ref)
        # Such a field is left empty by any other spelling, and the form would go without it.
        if (example := _DATE_INPUTS.get(target.facts["type"])) and value and not await element.input_value():
            raise ActionError(f"{target.ref} did not take that. Write it as {example}.")
        keyboard = self._windows.current.page.keyboard
        if submit:
            await keyboard.press("Enter")
        elif target.facts["type"] in _TEXT_INPUTS:
            await keyboard.press("End")  # suggestion lists often listen for keys, not for input
        return f"Typed into {target.ref}{' and pressed Enter' * submit}."

    async def select(self, ref: str, option: str) -> str:
        target = await self._find(ref)
        if target.facts["tag"] != "select":
            raise ActionError(f"{target.ref} is not a native dropdown. Click it, then click the option.")
        options = await script.call(target.frame, "optionsOf", target.local_ref)
        labels = [self._options.secrets.mask(label) for label, _ in options]
        for names in (labels, [value for _, value in options]):
            with suppress(ValueError):
                index = [name.casefold() for name in names].index(option.strip().casefold())
                await (await target.element()).select_option(index=index)
                return f"Selected {self._quote(labels[index])} in {target.ref}."
        raise ActionError(f"{target.ref} has no such option. It has: {self._quote(', '.join(labels), 4000)}")

    async def press(self, key: str, ref: str | None = None) -> str:
        key = "+".join(_KEY_NAMES.get(part.lower(), part) for part in key.split("+"))
        if _PASTE.fullmatch(key):
            raise ActionError("Pasting is not allowed. Use type.")
        if ref:
            await (await (await self._find(ref)).element()).focus()
        keyboard = self._windows.current.page.keyboard
        try:
            await keyboard.press(key)
        except Error:
            for modifier in ("Control", "Shift", "Alt", "Meta"):  # an unknown key leaves them held down
                await keyboard.up(modifier)
            raise
        return f"Pressed {self._quote(key)}."

    async def scroll(self, direction: str = "down", ref: str | None = None) -> str:
        target = await self._find(ref) if ref else None
        frame = target.frame if target else self._windows.current.page.main_frame
        percent = await script.call(frame, "scrollPane", direction, target and target.local_ref)
        return "It scrolls no further that way." if percent is None else f"Scrolled to {percent}%."

    async def wait(self, seconds: float | None = None, text: str | None = None) -> str:
        if seconds is None:
            seconds = 10 if text else 1
        if not 0 <= seconds <= MAX_WAIT_SECONDS:
            raise ActionError(f"seconds must be between 0 and {MAX_WAIT_SECONDS}.")
        if text is None:
            await asyncio.sleep(seconds)
            return f"Waited {seconds:g} s."
        end = asyncio.get_running_loop().time() + seconds
        while not await self._shows(text):
            if asyncio.get_running_loop().time() >= end:
                raise ActionError(f"That text did not appear within {seconds:g} s.")
            await asyncio.sleep(0.2)
        return "The text is there."

    async def tabs(self, switch: int | None = None, close: int | None = None) -> str:
        if close is not None:
            await self._windows.close(close)
        await self._windows.leave_closed()
        if switch is not None:
            await self._windows.switch(switch)
        return self._windows.listing()

    async def upload(self, ref: str, file: str) -> str:
        path = self._upload_path(file)
        target = await self._find(ref, "aim")
        if target.facts["type"] == "file":
            await (await target.element()).set_input_files(path)
        else:
            try:
                async with self._windows.current.page.expect_file_chooser() as chooser:
                    await self._click(target)
            except PlaywrightTimeout:
                raise ActionError(f"{target.ref} was clicked, but it asked for no file.") from None
            await (await chooser.value).set_files(path)
            self._windows.retract(self._windows.file_wanted)
        return f"Attached {self._quote(path.name)}."

    async def _find(self, ref: str, command: str = "inspect") -> Target:
        page = self._windows.current.page
        target = await self._refs.find(page.main_frame, self._options.secrets.mask(page.url), ref, command)
        if target.facts["disabled"]:
            raise ActionError(f"{target.ref} is disabled.")
        return target

    async def _click(self, target: Target) -> None:
        page = self._windows.current.page
        if "point" in target.facts and target.frame is page.main_frame:
            await page.mouse.click(*target.facts["point"])
            return
        if target.facts.get("boxless"):
            await (await target.element()).dispatch_event("click")
            return
        # Slower, but it finds its way into frames and waits for a cover to go.
        try:
            await (await target.element()).click(no_wait_after=True)
        except PlaywrightTimeout:
            cover = target.facts.get("cover")
            reason = f"covered by {self._quote(cover, 120)}" if cover else "hidden or covered"
            raise ActionError(f"{target.ref} cannot be clicked: it is {reason}.") from None

    async def _shows(self, text: str) -> bool:
        await self._windows.settle()
        with suppress(Error):  # between two documents
            main = self._windows.current.page.main_frame
            page = await read_page(main, self._options.secrets, self._deadlines.frame)
            return " ".join(text.lower().split()) in " ".join(page.lines).lower()
        return False

    def _upload_path(self, file: str) -> Path:
        assert self._options.upload_dir  # the tool is not offered otherwise
        folder = self._options.upload_dir.resolve()
        with suppress(OSError, ValueError, RuntimeError):
            path = (folder / file).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
        names = ", ".join(sorted(path.name for path in folder.glob("[!.]*")))
        raise ActionError(f"The upload folder has no such file. It holds: {self._quote(names, 2000)}")

    def _quote(self, text: str, limit: int = 300) -> str:
        return quote(text, self._options.secrets, limit)
