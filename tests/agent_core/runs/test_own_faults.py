"""Faults on our side: in our code, in a row, or in the database's file."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from agent_core import api
from agent_core.runs import controls
from agent_core.sandbox.model import Call, Reply
from storage import queries
from storage.database import open_database
from storage.feed import Feed
from storage.records import Action
from tests.agent_core.proxy.rig import before_stub
from tests.support.rig import FINISH, NEXT, until, walk

pytestmark = pytest.mark.usefixtures("paper")


def broken(*_, **__):
    raise TypeError("our own mistake")


@pytest.mark.parametrize("place", ["miss_tracker.MissTracker.observe", "ledger.call_detail", "drift._stuck"])
async def test_our_own_bug_fails_the_run_once_and_keeps_its_call(rig, monkeypatch, caplog, place):
    monkeypatch.setattr(f"agent_core.runs.{place}", broken)
    box = await rig.serve([NEXT])
    run = await rig.run()
    [call] = await rig.calls(run)
    assert (run.status, run.stop_kind, len(box.ledger)) == ("failed", "internal_error", 1)
    assert (call.state, call.tokens, run.cost) == ("done", box.ledger[0].tokens, call.cost)
    assert "cachewatch itself" in run.reason
    assert "Traceback" in caplog.text and "our own mistake" in caplog.text


async def test_a_row_that_cannot_be_written_stops_only_its_own_run(rig):
    box = await rig.serve([FINISH])
    box.inject("stall")
    unlucky = await rig.start()
    await until(lambda: box.ledger)
    rig.writer.save(Action(unlucky.id, 1, 0, None, "{}"))
    stored = await rig.ended(unlucky)
    assert (stored.status, stored.calls) == ("failed", 1)
    assert "could not be written" in stored.reason
    assert (await rig.run()).status == "answered"


async def test_a_fault_in_the_poller_is_logged_and_a_kill_still_lands(rig, monkeypatch, caplog):
    box = await rig.serve([FINISH])
    box.inject("stall")
    run = await rig.start()
    await until(lambda: box.ledger)
    monkeypatch.setattr(controls, "changed_by_control", broken)
    await rig.send(run, "limits", "{}")
    await rig.send(run, "kill")
    assert (await rig.ended(run)).status == "killed"
    assert "our own mistake" in caplog.text


@pytest.mark.parametrize("reply", [Reply(), Reply(" \n"), Call("click", '{"ref": ')])
async def test_a_model_that_gives_nothing_usable_is_stopped_early(rig, reply):
    await rig.serve([reply] * 4 + [NEXT] + [reply])
    run = await rig.run()
    assert (run.status, run.calls) == ("failed", 10)
    assert run.reason == "the model gave 5 empty or unusable replies in a row"


def delete(path, pattern):
    for file in path.parent.glob(path.name + pattern):
        file.unlink()


@pytest.mark.parametrize("pattern", ["", "*"], ids=["the file", "with its side files"])
async def test_a_deleted_database_is_written_anew_with_every_call(rig, pattern):
    script = walk(5)

    def deleting(request):
        if len(script.requests) == 2:
            delete(rig.path, pattern)
        return script(request)

    box = await rig.serve(deleting, keep_bodies=True)
    run = await rig.run()
    assert "was deleted" in (await rig.events(run, "warning"))[0]
    stored = await api.get_run(run.id, db=rig.path)
    assert (stored["status"], len(stored["call_log"])) == ("answered", 5)
    assert [await api.get_request(run.id, n, db=rig.path) for n in range(1, 6)] == [
        e.body for e in box.ledger
    ]
    with closing(sqlite3.connect(rig.path)) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_a_kill_and_the_dashboard_follow_a_database_that_was_deleted(rig):
    box = await rig.serve([FINISH])
    box.inject("stall")
    run = await rig.start()
    await rig.send(run, "note", "This takes the first number.")
    await until(lambda: rig.events(run, "note"))
    async with open_database(rig.path) as watching:
        feed = Feed(watching)
        await feed.poll()
        delete(rig.path, "*")
        await rig.writer.flush()
        assert [seen.id for seen in (await feed.poll()).runs] == [run.id]
        await api.kill(run.id, db=rig.path)
        await asyncio.wait_for(rig.runner.wait(), 30)
        await rig.writer.flush()
        assert (await queries.find_run(watching, run.id)).status == "killed"


async def test_the_proxy_says_that_its_database_was_deleted_and_loses_no_call(tmp_path):
    async with before_stub(tmp_path) as proxy:
        await proxy.post(path="/run/job/v1/messages")
        await proxy.runs(1)
        delete(proxy.database.path, "*")
        await proxy.post(path="/run/job/v1/messages")
        await until(lambda: any("was deleted" in line for line in proxy.said))
    [run] = await api.list_runs(db=proxy.database.path)
    assert (run["calls"], run["tokens"]["output"]) == (2, 6)
