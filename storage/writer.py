"""A runner's one writer: it queues records, commits them in batches, and renews the runner's lease."""

import asyncio
import json
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from secrets import token_hex
from typing import Any, NamedTuple

import aiosqlite

from storage.copying import restore_runs
from storage.database import Database, StorageError, explained, open_database, scratch_copy
from storage.documents import Packer
from storage.records import Action, Call, Event, Fingerprint, Run, Study
from storage.rows import columns, to_row

HEARTBEAT_SECONDS = 2.0
BATCH_SECONDS = 0.05
RETRY_SECONDS = 0.5
PATIENCE_SECONDS = 30.0  # how long `flush` waits out a locked or full database

log = logging.getLogger(__name__)


def _insert(table: str, kind: type, *, revised: bool = False) -> str:
    names, values = list(columns(kind)), ["?"] * len(columns(kind))
    if revised:
        names.append("revision")
        values.append("(SELECT revision FROM clock)")
    return f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) VALUES ({', '.join(values)})"


_STATEMENTS = {
    Run: _insert("runs", Run, revised=True),
    Call: _insert("calls", Call, revised=True),
    Action: _insert("actions", Action),
    Event: _insert("events", Event),
    Fingerprint: _insert("fingerprints", Fingerprint),
    Study: _insert("studies", Study),
}
_SAVE_BLOB = "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)"
_LINK_BLOB = "INSERT OR IGNORE INTO run_blobs VALUES (?, ?)"
_RELEASE = "DELETE FROM reservations WHERE id = ?"
_RENEW_LEASE = (
    "INSERT INTO runners (id, pid, heartbeat) VALUES (?, ?, ?) "
    "ON CONFLICT DO UPDATE SET heartbeat = excluded.heartbeat WHERE NOT revoked"
)
_OWNERS = "SELECT id, runner_id FROM runs WHERE id IN (SELECT value FROM json_each(?))"
_BAD_ROW = (sqlite3.IntegrityError, sqlite3.DataError, sqlite3.ProgrammingError, OverflowError)

Record = Run | Call | Action | Event | Fingerprint | Study


class _Row(NamedTuple):
    statement: str
    run_id: str
    values: tuple[Any, ...]


class Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.on_save: Callable[[Record], None] | None = None  # for showing progress
        self.on_notice: Callable[[str], None] | None = None
        self.runner_id = token_hex(8)
        self.failure: StorageError | None = None  # set while the queue cannot be written
        # Runs that were resumed elsewhere or deleted while this runner was silent. Their rows are dropped.
        self.lost: set[str] = set()
        self.unwritable: dict[str, str] = {}  # runs of which SQLite refused a row, with its words
        self._listeners: list[Callable[[Record], None]] = []
        self._queue: list[_Row] = []
        self._writing: list[_Row] = []  # taken from the queue, and not committed yet
        self._runs: dict[str, Run] = {}
        self._live: set[str] = set()  # as the file has them
        self._rescued: Database | None = None  # a copy of a deleted file, until the new one has its runs
        self._has_work = asyncio.Event()
        self._committing = asyncio.Lock()

    def save(self, record: Record) -> None:
        if isinstance(record, Run):
            record.runner_id = self.runner_id
            self._runs[record.id] = record  # changes often, so only its latest state is written
        else:
            run_id = "" if isinstance(record, Study) else record.run_id
            self._queue.append(_Row(_STATEMENTS[type(record)], run_id, to_row(record)))
        self._has_work.set()
        if self.on_save:
            self.on_save(record)
        for listener in self._listeners:
            listener(record)

    @contextmanager
    def listening(self, listener: Callable[[Record], None]) -> Iterator[None]:
        """Inside, the listener gets each record as it is saved. It must be quick, and must not raise."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def release(self, reservation: str) -> None:
        """Give back what was set aside of the daily budget, in one commit with all that is queued."""
        self._queue.append(_Row(_RELEASE, "", (reservation,)))
        self._has_work.set()

    @property
    def unwritten_calls(self) -> int:
        rows = (row for row in self._writing + self._queue if row.statement == _STATEMENTS[Call])
        return len({row.values[:2] for row in rows})

    def packer(self, run_id: str) -> Packer:
        def save_blob(digest: str, compressed: bool, data: bytes) -> None:
            self._queue.append(_Row(_SAVE_BLOB, run_id, (digest, compressed, data)))
            self._queue.append(_Row(_LINK_BLOB, run_id, (run_id, digest)))

        return Packer(save_blob)

    async def flush(self) -> None:
        """Return once all that was saved is in the file. On StorageError it stays queued."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        # Shielded, so that a killed run cannot abort a transaction that holds other runs' records.
        while failure := await asyncio.shield(self._commit()):
            if time.monotonic() > deadline:
                raise failure
            await asyncio.sleep(RETRY_SECONDS)

    async def keep_writing(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self._has_work.wait()
            await asyncio.sleep(RETRY_SECONDS if self.failure else BATCH_SECONDS)
            await asyncio.shield(self._commit())

    async def _commit(self) -> StorageError | None:
        async with self._committing:
            try:
                if self.database.is_detached or self._rescued:
                    await self._restore()
                await self._write_queue()
            except StorageError as error:
                self.failure = error
            except Exception as error:
                log.exception("the record could not be written")
                self.failure = StorageError(f"the record could not be written: {error!r}")
            else:
                self.failure = None
            if self.failure:
                self._has_work.set()
            return self.failure

    async def _write_queue(self) -> None:
        self._has_work.clear()
        queued, runs = self._queue, self._runs
        rows = queued + [_Row(_STATEMENTS[Run], run.id, to_row(run)) for run in runs.values()]
        live = (self._live - runs.keys()) | {run.id for run in runs.values() if run.is_live}
        self._writing, self._queue, self._runs = queued, [], {}
        try:
            async with self.database.transaction() as connection:
                lost = await self._renew_lease(connection, self._live | {row.run_id for row in rows})
                await self._write(connection, [row for row in rows if row.run_id not in lost])
        except BaseException:
            self._queue, self._runs = queued + self._queue, runs | self._runs
            raise
        finally:
            self._writing = []
        self._live, self.lost = live | (self._live & lost), lost

    async def _renew_lease(self, connection: aiosqlite.Connection, run_ids: set[str]) -> set[str]:
        """Gives those of the runs that are no longer this runner's."""
        renewal = await connection.execute(_RENEW_LEASE, (self.runner_id, os.getpid(), time.time()))
        if not renewal.rowcount:
            return run_ids
        rows = await connection.execute_fetchall(_OWNERS, [json.dumps(list(run_ids))])
        taken = {run_id for run_id, owner in rows if owner != self.runner_id}
        deleted = self._live - {run_id for run_id, _ in rows}
        return taken | deleted

    async def _write(self, connection: aiosqlite.Connection, rows: list[_Row]) -> None:
        if not rows:
            return
        await connection.execute("UPDATE clock SET revision = revision + 1")
        await connection.execute("SAVEPOINT batch")
        try:
            for statement, group in groupby(
                sorted(rows, key=lambda row: row.statement), lambda row: row.statement
            ):
                await connection.executemany(statement, [row.values for row in group])
        except _BAD_ROW:
            await connection.execute("ROLLBACK TO batch")
            await self._write_singly(connection, rows)

    async def _write_singly(self, connection: aiosqlite.Connection, rows: list[_Row]) -> None:
        """Trying a refused row again would block every other for good."""
        for row in rows:
            try:
                await connection.execute(row.statement, row.values)
            except _BAD_ROW as error:
                log.exception("a record of run %s could not be written", row.run_id)
                self.unwritable[row.run_id] = str(error)

    async def _restore(self) -> None:
        """Start a new file in place of one that was deleted, with this runner's runs in it."""
        database = self.database
        with explained(database.path):
            if not self._rescued:
                self._rescued = Database(
                    await scratch_copy(database.connection), database.path, read_only=True
                )
            if database.is_detached:
                await database.reattach()
            await restore_runs(self._rescued, database, self.runner_id)
            await self._rescued.connection.close()
        self._rescued = None
        words = f"the database {database.path} was deleted or replaced; it has this process's runs again"
        log.warning(words)
        if self.on_notice:
            self.on_notice(words)
        for run_id in self._live:
            self.save(Event(run_id, time.time(), 0, "warning", words))

    async def sign_off(self) -> None:
        try:
            await self.flush()
        except StorageError as error:
            if count := self.unwritten_calls:
                raise StorageError(f"{error}; calls missing from the record: {count:,}") from error
            raise
        finally:
            if self._rescued:
                await self._rescued.connection.close()
        async with self.database.transaction() as connection:
            await connection.execute("DELETE FROM runners WHERE id = ? AND NOT revoked", (self.runner_id,))


@asynccontextmanager
async def open_writer(path: Path) -> AsyncIterator[Writer]:
    async with open_database(path) as database:
        writer = Writer(database)
        # One attempt only: a database that is unusable from the start is a set-up error.
        if failure := await writer._commit():
            raise failure
        task = asyncio.create_task(writer.keep_writing())
        try:
            yield writer
        finally:
            task.cancel()
            await writer.sign_off()
