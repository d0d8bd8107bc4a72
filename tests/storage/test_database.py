import asyncio
import os
import sqlite3
import stat
from contextlib import closing

import pytest

from storage import controls, migrations, queries
from storage.database import StorageError, default_path, open_database
from storage.writer import open_writer
from tests.support.records import a_run

either_way = pytest.mark.parametrize("read_only", [False, True])
NEXT_STEP = "ALTER TABLE runs ADD COLUMN colour TEXT NOT NULL DEFAULT 'red'; CREATE TABLE later (id TEXT);"


@pytest.fixture
async def recorded(path):
    async with open_writer(path) as writer:
        writer.save(a_run())
    return path


def run_sql(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def add_step(monkeypatch, step):
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, step))


async def run_ids(path, read_only=False):
    async with open_database(path, read_only=read_only) as database:
        return [run.id for run in await queries.search_runs(database)]


async def assert_refused_untouched(path, words, read_only=False):
    before = path.read_bytes()
    with pytest.raises(StorageError, match=words) as refusal:
        await run_ids(path, read_only)
    assert str(path) in str(refusal.value)
    assert path.read_bytes() == before


async def test_a_new_step_is_applied_once_and_keeps_the_runs(recorded, monkeypatch):
    add_step(monkeypatch, NEXT_STEP)
    assert await asyncio.gather(*(run_ids(recorded) for _ in range(4))) == [["run1"]] * 4
    assert run_sql(recorded, "SELECT colour FROM runs") == [("red",)]
    assert run_sql(recorded, "PRAGMA user_version") == [(len(migrations.MIGRATIONS),)]


async def test_a_step_that_fails_leaves_the_file_as_it_was(recorded, monkeypatch):
    add_step(monkeypatch, NEXT_STEP + "DROP TABLE absent")
    before = run_sql(recorded, "SELECT * FROM sqlite_schema, pragma_user_version")
    with pytest.raises(StorageError, match="no such table: absent"):
        await run_ids(recorded)
    assert run_sql(recorded, "SELECT * FROM sqlite_schema, pragma_user_version") == before


async def test_an_older_file_is_read_in_the_new_format_and_left_unchanged(recorded, monkeypatch):
    before = recorded.read_bytes()
    add_step(monkeypatch, NEXT_STEP)
    async with open_database(recorded, read_only=True) as database:
        assert [tuple(row) for row in await database.rows("SELECT id, colour FROM runs")] == [("run1", "red")]
    assert recorded.read_bytes() == before


@either_way
async def test_a_newer_file_is_refused(recorded, read_only):
    run_sql(recorded, f"PRAGMA user_version = {len(migrations.MIGRATIONS) + 1}")
    await assert_refused_untouched(recorded, "newer cachewatch", read_only)


@either_way
@pytest.mark.parametrize(
    "sql", ["CREATE TABLE runs (miles REAL)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"]
)
async def test_another_programs_database_is_refused(path, sql, read_only):
    run_sql(path, sql)
    await assert_refused_untouched(path, "another program's database", read_only)


@either_way
async def test_a_file_that_is_no_database_is_refused(path, read_only):
    path.write_text("title,price\n")
    await assert_refused_untouched(path, "not a database", read_only)


@either_way
@pytest.mark.parametrize("filler", [b"", b"\xff"], ids=["cut short", "overwritten"])
async def test_a_corrupt_file_is_named(recorded, filler, read_only):
    whole = recorded.read_bytes()
    recorded.write_bytes(whole[:8192] + filler * (len(whole) - 8192))
    await assert_refused_untouched(recorded, "is corrupt", read_only)


async def test_a_locked_file_stops_a_new_runner_but_no_reader(impatient, recorded):
    with closing(sqlite3.connect(recorded)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StorageError, match="locked by another program"):
            async with open_writer(recorded):
                pass
        assert await run_ids(recorded, read_only=True) == ["run1"]


async def test_a_path_that_cannot_hold_a_database_is_named(recorded, tmp_path):
    for bad, words in [
        (tmp_path, "no database file at"),
        (recorded / "below.db", "cannot be created"),
        (tmp_path / ("n" * 300), "name too long"),
    ]:
        with pytest.raises(StorageError, match=words):
            await run_ids(bad)


async def test_signs_that_mean_something_in_a_uri_are_part_of_the_name(tmp_path):
    odd = tmp_path / "50% of #1?mode=memory é.db"
    async with open_writer(odd) as writer:
        writer.save(a_run())
    assert list(tmp_path.iterdir()) == [odd]
    assert await run_ids(odd, read_only=True) == ["run1"]


async def test_reading_creates_no_file(path):
    with pytest.raises(StorageError, match="no database file"):
        await run_ids(path, read_only=True)
    assert not path.exists()


async def test_a_reader_cannot_write(reader):
    with pytest.raises(StorageError, match="open read-only"):
        await controls.send(reader, "run1", "kill")
    with pytest.raises(StorageError, match="is read-only"):
        await reader.rows("DELETE FROM runs")


async def test_a_file_in_a_folder_that_cannot_be_written_is_read_without_side_files(recorded, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    assert await run_ids(recorded, read_only=True) == ["run1"]
    assert list(recorded.parent.iterdir()) == [recorded]


async def test_a_failed_transaction_changes_nothing(writer):
    with pytest.raises(ZeroDivisionError):
        async with writer.database.transaction() as connection:
            await connection.execute("DELETE FROM clock")
            raise ZeroDivisionError
    assert len(await writer.database.rows("SELECT * FROM clock")) == 1


async def test_a_snapshot_holds_still_while_a_runner_writes(writer, reader):
    async with reader.snapshot():
        assert await queries.search_runs(reader) == []
        writer.save(a_run())
        await writer.flush()
        assert await queries.search_runs(reader) == []
    assert len(await queries.search_runs(reader)) == 1


@pytest.mark.parametrize("touched_first", [False, True])
async def test_the_file_and_its_side_files_are_private(tmp_path, touched_first):
    path, usual = tmp_path / "data" / "record.db", os.umask(0)
    try:
        if touched_first:
            path.parent.mkdir(0o700)
            path.touch()
        async with open_writer(path):
            modes = {f.name: stat.S_IMODE(f.stat().st_mode) for f in (path.parent, *path.parent.iterdir())}
    finally:
        os.umask(usual)
    assert modes == {"data": 0o700, "record.db": 0o600, "record.db-wal": 0o600, "record.db-shm": 0o600}


def test_the_environment_names_the_default_file(monkeypatch, path):
    monkeypatch.setenv("CACHEWATCH_DB", str(path))
    assert default_path() == path
    monkeypatch.setenv("CACHEWATCH_DB", "")
    assert default_path().parts[-2:] == ("cachewatch", "cachewatch.db")
