"""Keeping a browser's connections within the process's limit on open files."""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field

WANTED_FILES = 10_240  # the most that macOS grants
RESERVED_FILES = 96  # for the database, the providers, downloads and pipes
IDLE_SECONDS = 1.0


def raise_file_limit() -> int:
    """How many files the process may open, once it has asked for more than macOS's default of 256."""
    if sys.platform == "win32":
        return WANTED_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return WANTED_FILES
    wanted = WANTED_FILES if hard == resource.RLIM_INFINITY else min(WANTED_FILES, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


@dataclass(eq=False)
class Connection:
    last_used: float = field(default_factory=time.monotonic)
    awaits_answer: bool = True

    def used(self, *, awaits_answer: bool) -> None:
        self.last_used, self.awaits_answer = time.monotonic(), awaits_answer


class ConnectionLimit:
    """Shared by a runner's runs. A connection takes two files: to the browser, and to the site."""

    def __init__(self, files: int) -> None:
        self._most = max(8, (files - RESERVED_FILES) // 2)
        self._open: dict[asyncio.Task[None], Connection] = {}

    def add(self, task: asyncio.Task[None], connection: Connection) -> None:
        self._open[task] = connection
        task.add_done_callback(self._open.pop)

    async def make_room(self) -> None:
        """Browsers keep idle connections for minutes, so at the limit the one unused longest is closed."""
        while len(self._open) >= self._most:
            idle = {task: one.last_used for task, one in self._open.items() if not one.awaits_answer}
            oldest = min(idle, key=idle.__getitem__, default=None)
            if oldest and time.monotonic() - idle[oldest] > IDLE_SECONDS:
                oldest.cancel()
            await asyncio.sleep(0.01)
