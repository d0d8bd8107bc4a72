"""Opening the record for a command that only reads it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TypeVar

from storage.database import Database, open_database

Found = TypeVar("Found")


def open_existing(db: Path) -> AbstractAsyncContextManager[Database]:
    """Never creates or upgrades the file, which may be a colleague's."""
    return open_database(db, read_only=True)


def read(db: Path, query: Callable[[Database], Awaitable[Found]]) -> Found:
    async def opened() -> Found:
        async with open_existing(db) as database:
            return await query(database)

    return asyncio.run(opened())
