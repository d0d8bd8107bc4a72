"""Saving what a page downloads."""

import asyncio
import itertools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Download, Error

from agent_core.browser.deadlines import Deadlines
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import quote


@dataclass(frozen=True)
class SavedFile:
    path: Path
    url: str


class Downloads:
    def __init__(self, options: PageOptions, deadlines: Deadlines, tell: Callable[[str], None]) -> None:
        self.is_due = False
        """The page asked for a download."""
        self.is_possible = False
        """A navigation ended without a page. If its answer is a file, Chromium says so a moment later."""
        self.saved: SavedFile | None = None
        """The latest file, until it is taken."""
        self._options = options
        self._deadlines = deadlines
        self._tell = tell
        self._fresh: set[asyncio.Task[None]] = set()
        self._running: set[asyncio.Task[None]] = set()

    @property
    def has_news(self) -> bool:
        return bool(self._fresh or self.saved)

    def take_saved(self) -> SavedFile | None:
        saved, self.saved = self.saved, None
        return saved

    def begin(self, download: Download) -> None:
        task = asyncio.create_task(self._save(download))
        self._fresh.add(task)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def mention_embedded(self, url: str) -> None:
        """A PDF inside a page is not saved unasked."""
        self._tell(
            f"The page embeds a PDF. To read it, navigate to {quote(url, self._options.secrets, 2000)}."
        )

    async def wait(self) -> None:
        """Give new downloads time to begin and end. A slow one is reported with a later result."""
        seconds = self._deadlines.download
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds if self.is_due else self._deadlines.download_notice):
                while (self.is_due or self.is_possible) and not self._fresh:
                    await asyncio.sleep(0.02)
        fresh, self._fresh = self._fresh, set()
        if self.is_due and not fresh:
            self._tell("The page asked for a download, which has not begun yet.")
        self.is_due = self.is_possible = False
        if fresh and (await asyncio.wait(fresh, timeout=seconds))[1]:
            self._tell("A download is still in progress. Use wait to read it.")

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def _save(self, download: Download) -> None:
        folder, secrets = self._options.download_dir, self._options.secrets
        name = secrets.mask(download.suggested_filename)
        path, saved = None, False
        try:
            if folder is None:
                self._tell(f"{quote(name, secrets)} is a download. This run has no folder to save it in.")
                await download.cancel()
                return
            path = _claim(folder, name)
            await download.save_as(path)
            saved, self.saved = True, SavedFile(path, download.url)
            self._tell(
                f"Downloaded {quote(path.name, secrets)} ({path.stat().st_size:,} bytes) for the user."
            )
        except (Error, OSError) as error:
            self._tell(f"The download of {quote(name, secrets)} failed: {quote(str(error), secrets, 120)}.")
        finally:
            if path and not saved:
                path.unlink(missing_ok=True)


def _claim(folder: Path, suggested: str) -> Path:
    """Create an empty file in `folder` under a harmless name that no other file has."""
    name = Path(re.sub(r"[^\w.{} -]", "_", suggested)[-60:].strip(". ") or "download")
    folder.mkdir(parents=True, exist_ok=True)
    copies = itertools.count(2)
    path = folder / name
    while True:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            path = folder / f"{name.stem}-{next(copies)}{name.suffix}"
        else:
            return path
