"""Opening a database file, and saying plainly when that fails."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiosqlite

from storage import migrations

BUSY_SECONDS = 5.0
_PLAIN_WORDS = {
    sqlite3.SQLITE_BUSY: "is locked by another program",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full or failing",
    sqlite3.SQLITE_CORRUPT: "is corrupt; `sqlite3 FILE .recover` can salvage it, and --db names another",
    sqlite3.SQLITE_NOTADB: "is not a database, or is corrupt; --db names another",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened",
}


class StorageError(Exception):
    """The message is one line for the user."""


def default_path() -> Path:
    from platformdirs import user_data_path

    return Path(os.environ.get("CACHEWATCH_DB") or user_data_path("cachewatch") / "cachewatch.db")


class Database:
    def __init__(self, connection: aiosqlite.Connection, path: Path, read_only: bool) -> None:
        self.connection = connection
        self.path = path
        self.read_only = read_only
        self._writing = asyncio.Lock()
        self._file = _identity(path)

    @property
    def is_detached(self) -> bool:
        """The file was deleted, moved or replaced. SQLite would go on writing to it without a word."""
        return _identity(self.path) != self._file

    async def reattach(self) -> None:
        """Open the file that is at the path now."""
        connection = await _open(self.path, self.read_only)
        async with self._writing:
            old, self.connection, self._file = self.connection, connection, _identity(self.path)
            await old.close()

    async def rows(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with explained(self.path):
            return list(await self.connection.execute_fetchall(sql, values))

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[None]:
        """For a connection that only reads: all its queries within see the file as the first one did."""
        await self.rows("BEGIN")
        try:
            yield
        finally:
            await self.connection.rollback()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        if self.read_only:
            raise StorageError(f"{self.path} is open read-only")
        if self.is_detached:
            raise StorageError(f"the database {self.path} was deleted or replaced while it was open")
        async with self._writing:
            with explained(self.path):
                try:
                    await self.connection.execute("BEGIN IMMEDIATE")
                    yield self.connection
                    await self.connection.commit()
                except BaseException:
                    await self.connection.rollback()
                    raise

    async def shrink(self) -> None:
        """Give free pages back. Within another task's transaction, this would commit it half done."""
        async with self._writing:
            with explained(self.path):
                # Only a script runs this pragma to its end; as a statement it frees one page.
                await self.connection.executescript("PRAGMA incremental_vacuum")
            await self.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        words = _PLAIN_WORDS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"failed: {error}")
        raise StorageError(f"the database {path} {words}") from error


@asynccontextmanager
async def open_database(path: Path, *, read_only: bool = False) -> AsyncIterator[Database]:
    """Open a file, creating or upgrading it unless `read_only`."""
    database = Database(await _open(path, read_only), path, read_only)
    try:
        yield database
    finally:
        await database.connection.close()


async def _open(path: Path, read_only: bool) -> aiosqlite.Connection:
    _prepare_file(path, read_only)
    with explained(path):
        connection = await _connect(_read_only_uri(path) if read_only else path.resolve().as_uri())
        try:
            is_current = await _format_version(connection, path) == len(migrations.MIGRATIONS)
            if read_only and not is_current:
                original, connection = connection, await scratch_copy(connection)
                await original.close()
            if not is_current:
                await _migrate(Database(connection, path, read_only=False))
            if not read_only:
                await _use_wal(connection)
        except BaseException:
            await connection.close()
            raise
    return connection


def _prepare_file(path: Path, read_only: bool) -> None:
    try:
        leftovers = [side for side in (Path(f"{path}-wal"), Path(f"{path}-shm")) if side.exists()]
        if not (read_only or path.exists()):
            for side in leftovers:  # of a deleted file, and perhaps still in use for it
                side.unlink(missing_ok=True)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # SQLite gives its side files the same mode
        if not path.is_file():
            raise StorageError(f"there is no database file at {path}")
        if not (read_only or path.stat().st_size):  # as `touch` leaves it
            path.chmod(0o600)
    except OSError as error:
        verb = "opened" if read_only else "created"
        raise StorageError(f"the database {path} cannot be {verb}: {error.strerror}") from error


def _read_only_uri(path: Path) -> str:
    # A reader of a WAL file needs side files, which it cannot create in a folder that is not its own.
    is_frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return path.resolve().as_uri() + ("?immutable=1" if is_frozen else "?mode=ro")


async def _connect(uri: str) -> aiosqlite.Connection:
    connection = await aiosqlite.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
    connection.row_factory = sqlite3.Row
    await connection.create_function(
        "casefold", 1, str.casefold, deterministic=True
    )  # lower() knows only ASCII
    return connection


async def scratch_copy(original: aiosqlite.Connection) -> aiosqlite.Connection:
    copy = await _connect("")
    await original.backup(copy)
    return copy


async def _format_version(connection: aiosqlite.Connection, path: Path) -> int:
    [(owner, version, tables)] = await connection.execute_fetchall(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    )
    if (tables or owner or version) and owner != migrations.APPLICATION_ID:
        raise StorageError(f"{path} is another program's database; --db names another file")
    if version > len(migrations.MIGRATIONS):
        raise StorageError(f"the database {path} was written by a newer cachewatch; upgrade to open it")
    return int(version)


async def _migrate(database: Database) -> None:
    # Takes effect only on a new file. It lets deleted runs give their space back without a rewrite.
    await database.connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    async with database.transaction() as connection:
        # Read again under the lock: another process may have just done the same.
        for step in migrations.MIGRATIONS[await _format_version(connection, database.path) :]:
            for statement in step.split(";"):
                await connection.execute(statement)
        await connection.execute(f"PRAGMA application_id = {migrations.APPLICATION_ID}")
        await connection.execute(f"PRAGMA user_version = {len(migrations.MIGRATIONS)}")


async def _use_wal(connection: aiosqlite.Connection) -> None:
    await connection.execute("PRAGMA synchronous = NORMAL")
    # This switch ignores the busy timeout, so processes that create a file together must wait by hand.
    for attempts_left in range(int(BUSY_SECONDS / 0.05), -1, -1):
        try:
            await connection.execute_fetchall("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            await asyncio.sleep(0.05)
