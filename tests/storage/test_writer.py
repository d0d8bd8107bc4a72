import asyncio
import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from storage import queries
from storage.database import StorageError, open_database
from storage.documents import Loader
from storage.records import Action, Call, Event, Limits, Miss, Pruned, Run, Study, Tokens
from storage.rows import columns
from storage.writer import open_writer
from tests.support.dashboard import until
from tests.support.records import a_run, save_step


async def test_records_come_back_equal_with_exact_money(writer, reader):
    tokens, money = Tokens(1, 2, 3, 4, 1, True), Decimal("0.10000000000000000001")
    run = a_run(
        answer="'); DROP TABLE runs; --\x00£",
        simulated=True,
        spec={"b": [1], "a": None},
        limits=Limits(5, None, Decimal("0.10"), 1.5),
        tokens=tokens,
        cost=money,
        no_cache_cost=None,
    )
    miss = Miss("pruned", "messages[2]", money, 9, "a", "b")
    call = Call(run.id, 1, 2.0, "compaction", "done", tokens, None, True, 0.5, Pruned("budget", 1, 2), miss)
    action = Action(run.id, 1, 0, "click", '{"b":1,"a":2}')
    event, study = Event(run.id, 3.0, 1, "note", "007"), Study("study1", "Books", 1.0, {"repeats": 3})
    for record in (run, call, action, event, study):
        writer.save(record)
    await writer.flush()
    assert await queries.find_run(reader, run.id) == run
    assert await queries.calls(reader, run.id) == [call]
    assert await queries.actions(reader, run.id) == [action]
    assert await queries.events(reader, run.id) == [event]
    assert await queries.studies(reader) == [study]


@pytest.mark.parametrize("kind", [Run, Call, Action, Event])
async def test_each_column_has_its_field(reader, kind):
    found = {row["name"] for row in await reader.rows(f"PRAGMA table_info({kind.__name__}s)")}
    assert found - {"revision"} == set(columns(kind))


async def test_a_lone_surrogate_does_not_block_the_queue(writer, reader):
    run = a_run(answer="half \ud83d an emoji")
    save_step(writer, run, error="\udc00", miss=Miss("provider", "", None, 1, "\ud83d"))
    await writer.flush()
    assert (await queries.find_run(reader, run.id)).answer == "half ? an emoji"
    assert len(await queries.calls(reader, run.id)) == 1


async def test_records_and_heartbeats_are_written_unasked(monkeypatch, path):
    monkeypatch.setattr("storage.writer.HEARTBEAT_SECONDS", 0.01)
    async with open_writer(path) as writer:
        with closing(sqlite3.connect(path)) as other:
            writer.save(a_run())
            await until(lambda: other.execute("SELECT id FROM runs").fetchall())
            state = "SELECT heartbeat, revision FROM runners, clock"
            [(beat, revision)] = other.execute(state)
            await until(lambda: other.execute(state).fetchall()[0][0] > beat)
            assert other.execute(state).fetchall()[0][1] == revision


async def test_leaving_on_an_error_writes_what_is_queued(path):
    with pytest.raises(ZeroDivisionError):
        async with open_writer(path) as writer:
            save_step(writer, a_run())
            raise ZeroDivisionError
    async with open_database(path) as database:
        assert len(await queries.calls(database, "run1")) == 1
        assert await database.rows("SELECT * FROM runners") == []


async def test_cancelling_a_flush_loses_nothing(writer, reader):
    run = a_run()
    for turns in range(12):
        save_step(writer, run)
        flushing = asyncio.create_task(writer.flush())
        for _ in range(turns):
            await asyncio.sleep(0)
        flushing.cancel()
    await writer.flush()
    assert len(await queries.calls(reader, run.id)) == 12


async def fails_then_loses_nothing(writer, reader, words, mend):
    run, dice = a_run(status="running"), random.Random(0)
    pages = [dice.randbytes(20_000).hex() for _ in range(3)]
    for page in pages:
        call = save_step(writer, run, page=page, state="pending")
        writer.save(Event(run.id, 0.0, call.n, "note", str(call.n)))
        with pytest.raises(StorageError, match=words):
            await writer.flush()
        call.state = "done"
        writer.save(call)
    assert await queries.search_runs(reader) == []

    await mend()
    await until(lambda: writer.failure is None)
    await writer.flush()
    assert await queries.find_run(reader, run.id) == run
    assert [call.state for call in await queries.calls(reader, run.id)] == ["done"] * 3
    assert [event.text for event in await queries.events(reader, run.id)] == ["1", "2", "3"]
    assert [await Loader(reader).document(a.text) for a in await queries.actions(reader, run.id)] == pages
    assert (await reader.rows("PRAGMA integrity_check"))[0][0] == "ok"


async def test_a_full_disk_loses_nothing_once_there_is_room(impatient, writer, reader):
    await writer.database.rows("PRAGMA max_page_count = 1")  # SQLite then reports a full disk
    await fails_then_loses_nothing(
        writer, reader, "the disk is full", lambda: writer.database.rows("PRAGMA max_page_count = 100000")
    )


async def test_a_lock_loses_nothing_once_it_is_lifted(impatient, writer, reader, path):
    async with open_database(path) as other:
        await other.rows("BEGIN IMMEDIATE")
        await fails_then_loses_nothing(writer, reader, "locked", other.connection.rollback)


async def test_a_flush_waits_out_a_short_lock(impatient, writer, reader, path, monkeypatch):
    monkeypatch.setattr("storage.writer.PATIENCE_SECONDS", 60.0)
    async with open_database(path) as other, other.transaction():
        writer.save(a_run())
        flushing = asyncio.create_task(writer.flush())
        await until(lambda: writer.failure)
    await flushing
    assert len(await queries.search_runs(reader)) == 1
