"""What passes between a runner and the others: the feed, controls, and taking a run over."""

import asyncio
from decimal import Decimal

import pytest

from storage import controls, queries
from storage.database import StorageError
from storage.feed import Changes, Feed
from storage.writer import Writer, open_writer
from tests.support.records import a_run, save_step


@pytest.fixture
def silent(writer):
    """A runner that beats only when it is flushed."""
    return Writer(writer.database)


async def fall_silent(runner, heartbeat=1000.0):
    await runner.flush()
    async with runner.database.transaction() as connection:
        await connection.execute(
            "UPDATE runners SET heartbeat = ? WHERE id = ?", (heartbeat, runner.runner_id)
        )


def states(changes):
    return [(run.id, run.status) for run in changes.runs]


async def test_a_dead_runners_run_is_interrupted_with_its_call_in_flight_counted(silent, reader):
    clock = {"active_seconds": 5.0, "active_since": 990.0}
    silent.save(a_run(status="paused", cost=Decimal(1), pending_cost=Decimal("0.25"), **clock))
    silent.save(a_run("run2"))
    await fall_silent(silent)
    [run] = await queries.search_runs(reader, queries.RunFilter(statuses=("interrupted",)))
    assert (run.id, run.reason, run.ended_at) == ("run1", queries.INTERRUPTED_REASON, 1000)
    assert (run.cost, run.estimated, run.elapsed(now=9999)) == (Decimal("1.25"), True, 15)
    assert await queries.live_runs(reader) == []


async def test_the_feed_starts_with_live_runs_and_then_gives_only_changes(writer, reader):
    feed, live = Feed(reader), a_run("live", status="running")
    writer.save(a_run("ended"))
    save_step(writer, live)
    await writer.flush()
    assert await feed.poll() == Changes([live], [])
    await writer.flush()
    assert await feed.poll() == Changes([], [])

    call = save_step(writer, live, state="pending")
    await writer.flush()
    assert await feed.poll() == Changes([live], [call])
    call.state, live.status = "done", "answered"
    writer.save(call)
    writer.save(live)
    await writer.flush()
    assert await feed.poll() == Changes([live], [call])


async def test_the_feed_tells_when_a_runner_dies_and_when_it_wakes(silent, reader):
    feed = Feed(reader)
    silent.save(a_run(status="running"))
    await silent.flush()
    await feed.poll()
    await fall_silent(silent)
    assert states(await feed.poll()) == [("run1", "interrupted")]
    assert states(await feed.poll()) == []
    await silent.flush()
    assert states(await feed.poll()) == [("run1", "running")]


async def test_a_runner_gets_only_its_own_controls_in_order(writer, silent):
    writer.save(a_run("mine", status="running"))
    silent.save(a_run("theirs", status="running"))
    await asyncio.gather(writer.flush(), silent.flush())
    for order in [("mine", "note", "£ \ud800"), ("theirs", "kill"), ("mine", "pause")]:
        await controls.send(writer.database, *order)
    note, pause = await controls.waiting(writer.database, writer.runner_id, ["mine", "theirs"])
    assert (note.value, pause.kind) == ("£ ?", "pause")


async def test_a_claim_drops_old_orders_and_shuts_the_old_runner_out(writer, silent):
    database, stale = writer.database, a_run(status="running")
    silent.save(stale)
    await fall_silent(silent)
    await controls.send(database, "run1", "kill")
    await controls.claim(database, await queries.find_run(database, "run1"), writer.runner_id)
    assert await controls.waiting(database, writer.runner_id, ["run1"]) == []

    stale.status = "failed"
    silent.save(stale)
    await silent.flush()
    assert (await queries.find_run(database, "run1")).status == "running"
    assert (silent.lost, writer.lost) == ({"run1"}, set())


async def test_a_runner_that_was_shut_out_cannot_overwrite_the_new_runners_calls(writer, silent):
    database, stale = writer.database, a_run(status="running")
    silent.save(stale)
    await fall_silent(silent)
    run = await queries.find_run(database, "run1")
    await controls.claim(database, run, writer.runner_id)
    call = save_step(writer, run, page="the new runner's page")
    await writer.flush()

    save_step(silent, stale, page="the old runner's page", state="cancelled")
    await silent.flush()
    assert await queries.calls(database, "run1") == [call]
    assert [action.title for action in await queries.actions(database, "run1")] == ["the new runner's page"]


async def test_of_two_claims_at_once_one_wins(writer, path):
    writer.save(run := a_run(status="killed"))
    await writer.flush()
    async with open_writer(path) as first, open_writer(path) as second:
        claims = (controls.claim(one.database, run, one.runner_id) for one in (first, second))
        outcomes = await asyncio.gather(*claims, return_exceptions=True)
    assert sorted(map(str, outcomes)) == ["None", "run run1 has gone on in another process"]


async def test_a_run_that_went_on_since_it_was_read_cannot_be_claimed(writer):
    writer.save(run := a_run(status="killed"))
    await writer.flush()
    as_read = await queries.find_run(writer.database, run.id)
    save_step(writer, run)
    await writer.flush()
    with pytest.raises(StorageError, match="has gone on"):
        await controls.claim(writer.database, as_read, "another")
