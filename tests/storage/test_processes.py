import asyncio
import sys
from asyncio.subprocess import PIPE

import pytest

from storage import queries
from storage.database import open_database
from storage.documents import Loader
from storage.feed import Feed

STEPS = 25


@pytest.fixture
async def start(path, pytestconfig):
    started = []

    async def start_runner(*arguments):
        command = (sys.executable, "-m", "tests.storage.runner", path, *map(str, arguments))
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, cwd=pytestconfig.rootpath
        )
        started.append(process)
        return process

    yield start_runner
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def finish(process):
    process.stdin.close()
    said = (await asyncio.wait_for(process.stdout.read(), 120)).decode()
    assert await process.wait() == 0
    return said


async def assert_whole(path, runs):
    async with open_database(path, read_only=True) as database:
        found, loader = await queries.search_runs(database), Loader(database)
        assert [(run.status, run.calls) for run in found] == [("answered", STEPS)] * runs
        for run in found:
            assert len(await queries.calls(database, run.id)) == STEPS
            pages = [await loader.document(action.text) for action in await queries.actions(database, run.id)]
            assert pages == [f"{run.id} {step}" for step in range(STEPS)]
        assert (await database.rows("PRAGMA integrity_check"))[0][0] == "ok"


async def test_eight_writers_lose_no_row_beside_a_dashboard_and_a_reader_that_holds_on(start, path):
    async with open_database(path) as dashboard, open_database(path, read_only=True) as holder:
        feed, seen = Feed(dashboard), set()
        await feed.poll()
        # The reader lets go only when all have ended, so a writer that waited for it would never end.
        async with holder.snapshot():
            assert await queries.search_runs(holder) == []
            ended = asyncio.gather(*[finish(await start(f"run{n}", STEPS)) for n in range(8)])
            while not ended.done():
                seen |= {(call.run_id, call.n) for call in (await feed.poll()).calls}
                await asyncio.sleep(0.02)
            assert await ended == ["ready\n"] * 8
            assert await queries.search_runs(holder) == []
        seen |= {(call.run_id, call.n) for call in (await feed.poll()).calls}
    assert len(seen) == 8 * STEPS
    await assert_whole(path, 8)


async def test_runners_can_create_the_file_together(start, path):
    await asyncio.gather(*[finish(await start(f"run{n}", STEPS)) for n in range(4)])
    await assert_whole(path, 4)


async def test_a_write_that_the_system_refuses_is_made_good_later(start, path):
    assert "the disk is full" in await finish(await start("run1", STEPS, 300_000))
    await assert_whole(path, 1)


async def test_a_killed_runners_run_reads_interrupted_and_keeps_its_calls(start, path, monkeypatch):
    runner = await start("run1", 3)
    assert await runner.stdout.readline() == b"ready\n"
    runner.kill()
    await runner.wait()
    async with open_database(path, read_only=True) as database:
        monkeypatch.setattr(queries, "DEAD_AFTER_SECONDS", 3600)
        assert (await queries.find_run(database, "run1")).status == "running"
        monkeypatch.setattr(queries, "DEAD_AFTER_SECONDS", 0)
        assert (await queries.find_run(database, "run1")).status == "interrupted"
        assert len(await queries.calls(database, "run1")) == 3
