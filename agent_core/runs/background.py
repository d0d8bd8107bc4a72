"""Work that goes on beside the runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def periodically(chore: Callable[[], Awaitable[None]], seconds: float) -> AsyncIterator[None]:
    """The chore is never cut short, and is done once more on leaving. Its faults are logged."""
    leaving = asyncio.Event()

    async def keep_going() -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(leaving.wait(), seconds)
            is_last = leaving.is_set()
            try:
                await chore()
            except Exception:
                logging.getLogger(__name__).exception("a background task failed, and goes on")

    task = asyncio.create_task(keep_going())
    try:
        yield
    finally:
        leaving.set()
        await task
