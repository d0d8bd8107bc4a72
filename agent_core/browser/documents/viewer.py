"""The file that a run has open. It is shown in place of the tab's page, which stays as it was behind it."""

import asyncio
from contextlib import suppress
from typing import Any

from agent_core.browser.documents.content import Content, Unreadable
from agent_core.browser.documents.reader import picture_of, read_file
from agent_core.browser.downloads import SavedFile
from agent_core.browser.observation import ActionError, Screenshot
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import PageText, defuse, quote
from agent_core.browser.windows import Windows

_LOOKING = ("read", "screenshot", "wait")
_LEAVING = ("navigate", "tabs", "dialog", "collect")
_MAX_URL_CHARS = 2000  # a data: address holds the whole file


class Viewer:
    def __init__(self, windows: Windows, options: PageOptions) -> None:
        self.page: PageText | None = None
        self._windows = windows
        self._options = options
        self._file: SavedFile | None = None
        self._content = Content()

    async def open_download(self) -> bool:
        """Open the file that was saved last, if it is new and can be read."""
        file, secrets, tell = self._windows.downloads.take_saved(), self._options.secrets, self._windows.tell
        if file is None:
            return False
        name = quote(file.path.name, secrets)
        try:
            content = await read_file(file.path, secrets)
        except Unreadable as error:
            tell(f"{name} cannot be read: {error}.")
            return False
        lines = await asyncio.to_thread(lambda: defuse("\n".join(content.lines)).split("\n"))
        self._file, self._content = file, content
        self.page = PageText(
            url=secrets.mask(file.url)[:_MAX_URL_CHARS],
            title=file.path.name,
            lines=lines if content.lines else ["(The file holds no text.)"],
            document=str(file.path),
            breaks=frozenset(content.scans[1:]),  # a result holds one picture
            headings={row: start for start, end in content.tables for row in range(start + 1, end)},
        )
        way_back = " Use back to return to the page." * self._covers_a_page()
        tell(" ".join([f"This is the text of {name}.{way_back}", *content.notes]))
        return True

    def close_for(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Get out of the way of a tool that is meant for the page. True if that was all it had to do."""
        if self.page is None or tool in _LOOKING:
            return False
        if tool == "back" and not self._covers_a_page():
            raise ActionError("There is no earlier page. Use navigate.")
        names_its_target = arguments.get("ref") or (tool == "click" and arguments.get("text"))
        if not (tool == "back" or tool in _LEAVING or names_its_target):
            raise ActionError(f"A file is open, so {tool} was not done. Use read with part or find, or back.")
        self.page = None
        return tool == "back"

    async def picture(self, shown: range, *, wanted: bool) -> Screenshot | None:
        """Of the scanned page among the lines shown, or else, if one is wanted, of their first page."""
        pages, tell = self._content.pages, self._windows.tell
        scan = next((line for line in self._content.scans if line in shown), None)
        if scan is not None and self._options.screenshots == "off":
            tell("A scanned page cannot be read, since the user has turned screenshots off.")
        elif self._file and pages and shown and (wanted or scan is not None):
            number = sum(start <= (shown.start if scan is None else scan) for start in pages)
            with suppress(Unreadable):
                picture = await picture_of(self._file.path, number - 1, max(self._options.screenshot_size))
                tell(f"The picture shows page {number}.")
                return picture
            tell(f"Page {number} could not be drawn.")
        return None

    def checkpoint(self) -> dict[str, Any]:
        if not (self.page and self._file):
            return {}
        return {"file": {"name": self.page.title, "url": self.page.url, "over_page": self._covers_a_page()}}

    def restore(self, state: dict[str, Any] | None) -> bool:
        """Open the saved copy: a form's answer cannot be fetched again. True if no page is behind it."""
        folder = self._options.download_dir
        if not (state and folder and (path := folder / state["name"]).parent == folder and path.is_file()):
            return False
        self._windows.downloads.saved = SavedFile(path, state["url"])
        return not state["over_page"]

    def _covers_a_page(self) -> bool:
        return self._windows.current.url != "about:blank"
