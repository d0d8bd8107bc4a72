"""A runner's one writer: it queues records without blocking, commits them in batches, and beats the heart."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

from storage.database import Database, StorageError, open_database
from storage.documents import Packer
from storage.records import Action, Call, Event, Run, Study
from storage.rows import columns, to_row

HEARTBEAT_SECONDS = 2.0
BATCH_SECONDS = 0.05
RETRY_SECONDS = 0.5
PATIENCE_SECONDS = 30.0  # how long `flush` waits out a locked or full database


def _insert(table: str, kind: type, *, revised: bool = False, verb: str = "INSERT OR REPLACE") -> str:
    names, values = list(columns(kind)), ["?"] * len(columns(kind))
    if revised:
        names.append("revision")
        values.append("(SELECT revision FROM clock)")
    return f"{verb} INTO {table} ({', '.join(names)}) SELECT {', '.join(values)}"


_RUN_CHANGES = ", ".join(f"{name} = excluded.{name}" for name in (*columns(Run)[1:], "revision"))
# A runner that was given up for dead must not overwrite a run that another has resumed, nor its steps.
_UNLESS_TAKEN_OVER = " WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = ? AND runner_id != ?)"
_STATEMENTS = {
    Run: _insert("runs", Run, revised=True, verb="INSERT")
    + f" WHERE true ON CONFLICT DO UPDATE SET {_RUN_CHANGES} WHERE runner_id = excluded.runner_id",
    Call: _insert("calls", Call, revised=True) + _UNLESS_TAKEN_OVER,
    Action: _insert("actions", Action) + _UNLESS_TAKEN_OVER,
    Event: _insert("events", Event),
    Study: _insert("studies", Study),
}
_SAVE_BLOB = "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)"
_LINK_BLOB = "INSERT OR IGNORE INTO run_blobs VALUES (?, ?)"

Record = Run | Call | Action | Event | Study
Batch = defaultdict[str, list[tuple[Any, ...]]]


class Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.on_save: Callable[[Record], None] | None = None  # for showing progress
        self.runner_id = token_hex(8)
        self.failure: StorageError | None = None  # set while the queue cannot be written
        self._queue: Batch = defaultdict(list)
        self._runs: dict[str, Run] = {}
        self._has_work = asyncio.Event()
        self._committing = asyncio.Lock()

    def save(self, record: Record) -> None:
        if isinstance(record, Run):
            record.runner_id = self.runner_id
            self._runs[record.id] = record  # changes often, so only its latest state is written
        else:
            owner = (record.run_id, self.runner_id) if isinstance(record, Call | Action) else ()
            self._queue[_STATEMENTS[type(record)]].append(to_row(record) + owner)
        self._has_work.set()
        if self.on_save:
            self.on_save(record)

    def packer(self, run_id: str) -> Packer:
        def save_blob(digest: str, compressed: bool, data: bytes) -> None:
            self._queue[_SAVE_BLOB].append((digest, compressed, data))
            self._queue[_LINK_BLOB].append((run_id, digest))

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
            self._has_work.clear()
            batch, runs = self._queue, self._runs
            self._queue, self._runs = defaultdict(list), {}
            try:
                await self._write(batch, [to_row(run) for run in runs.values()])
            except StorageError as error:
                for statement, rows in self._queue.items():
                    batch[statement] += rows
                self._queue, self._runs, self.failure = batch, runs | self._runs, error
                self._has_work.set()
            else:
                self.failure = None
            return self.failure

    async def _write(self, batch: Batch, runs: list[tuple[Any, ...]]) -> None:
        async with self.database.transaction() as connection:
            beat = (self.runner_id, os.getpid(), time.time())
            await connection.execute("INSERT OR REPLACE INTO runners VALUES (?, ?, ?)", beat)
            if batch or runs:
                await connection.execute("UPDATE clock SET revision = revision + 1")
                for statement, rows in (*batch.items(), (_STATEMENTS[Run], runs)):
                    await connection.executemany(statement, rows)

    async def sign_off(self) -> None:
        await self.flush()
        async with self.database.transaction() as connection:
            await connection.execute("DELETE FROM runners WHERE id = ?", (self.runner_id,))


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
