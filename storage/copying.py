"""Copying some runs from one database to another."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import aiosqlite

from storage import queries
from storage.database import Database, open_database
from storage.documents import Loader
from storage.records import Run
from storage.rows import columns, to_row
from storage.upkeep import TABLES_BY_RUN

LIVE_REASON = "it was still going when it was exported"
_BLOBS_AT_ONCE = 100


async def copy_runs(source: Database, runs: Sequence[Run], target: Path, study_id: str | None = None) -> None:
    """Write a new file to hand to someone else. Call it within the snapshot that `runs` were read in.

    Checkpoints hold cookies and local storage, so only the blobs that calls and actions use are copied.
    """
    async with open_database(target) as database:
        await database.rows("PRAGMA journal_mode = DELETE")
        async with database.transaction() as copy:
            [(revision,)] = await source.rows("SELECT revision FROM clock")
            await copy.execute("UPDATE clock SET revision = ?", (revision,))
            await _insert(
                copy, "studies", await source.rows("SELECT * FROM studies WHERE id = ?", (study_id,))
            )
            names = f"runs ({', '.join(columns(Run))}, revision)"
            await _insert(copy, names, [(*to_row(_detached(run, study_id)), revision) for run in runs])
            copied: set[str] = set()
            for run in runs:
                for table in ("calls", "actions", "events"):
                    sql = f"SELECT * FROM {table} WHERE run_id = ? ORDER BY rowid"
                    await _insert(copy, table, await source.rows(sql, (run.id,)))
                digests = await _content(source, run)
                await _insert(copy, "run_blobs", [(run.id, digest) for digest in digests])
                await _copy_blobs(source, copy, sorted(digests - copied))
                copied |= digests


def _detached(run: Run, study_id: str | None) -> Run:
    run = replace(run, checkpoint=None, runner_id="")
    if run.study_id != study_id:
        run.study_id = run.study_cell = None
    if run.is_live:
        queries.interrupt(run, LIVE_REASON, time.time())
    if run.status == "interrupted":
        run.stop_kind = "interrupted"  # no runner can come back to a copy
    return run


async def restore_runs(source: Database, target: Database, runner_id: str) -> None:
    """Put a runner's runs, whole, into the file that has taken the place of theirs."""
    own = "(SELECT id FROM runs WHERE runner_id = ?1)"
    wanted = {
        "runs": "runner_id = ?1",
        "studies": "id IN (SELECT study_id FROM runs WHERE runner_id = ?1)",
        "blobs": f"digest IN (SELECT digest FROM run_blobs WHERE run_id IN {own})",
    } | dict.fromkeys(TABLES_BY_RUN, f"run_id IN {own}")
    del wanted["controls"]  # their ids belong to the old file
    async with target.transaction() as copy:
        [(revision,)] = await source.rows("SELECT revision FROM clock")
        await copy.execute("UPDATE clock SET revision = max(revision, ?)", (revision,))
        for table, test in wanted.items():
            async with source.connection.execute(
                f"SELECT * FROM {table} WHERE {test}", (runner_id,)
            ) as found:
                while rows := list(await found.fetchmany(_BLOBS_AT_ONCE)):
                    await _insert(copy, table, rows)


async def _content(source: Database, run: Run) -> set[str]:
    calls, actions = await queries.calls(source, run.id), await queries.actions(source, run.id)
    documents = [digest for call in calls for digest in (call.request, call.detail)]
    documents += [action.text for action in actions]
    screenshots = {action.screenshot for action in actions if action.screenshot}
    return screenshots | await Loader(source).digests_under(set(filter(None, documents)))


async def _copy_blobs(source: Database, copy: aiosqlite.Connection, digests: list[str]) -> None:
    sql = "SELECT * FROM blobs WHERE digest IN (SELECT value FROM json_each(?))"
    for start in range(0, len(digests), _BLOBS_AT_ONCE):
        batch = json.dumps(digests[start : start + _BLOBS_AT_ONCE])
        await _insert(copy, "blobs", await source.rows(sql, (batch,)))


async def _insert(copy: aiosqlite.Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        await copy.executemany(
            f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows
        )
