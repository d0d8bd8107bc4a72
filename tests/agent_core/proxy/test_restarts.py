"""What still holds after the proxy has been stopped, or has crashed, and is started again."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from storage import database, writer
from storage.database import StorageError
from storage.records import Limits
from tests.agent_core.proxy.rig import BODY, proxying, stub

NAMED = "/run/job/v1/messages"


def step(n, task="Begin."):
    turns = ({"role": role, "content": f"{role} {k}"} for k in range(n) for role in ("assistant", "user"))
    return BODY | {"messages": [{"role": "user", "content": task}, *turns]}


@pytest.fixture
async def upstream():
    async with stub() as (url, _):
        yield url


@pytest.mark.parametrize("keep_content", [True, False])
@pytest.mark.parametrize("path", [NAMED, "/v1/messages"])
async def test_a_kill_holds(tmp_path, upstream, path, keep_content):
    async with proxying(tmp_path, upstream, keep_content=keep_content) as rig:
        for n in range(2):
            await rig.post(step(n), path)
        await rig.kill((await rig.runs(2))[0])
    for _ in range(2):
        async with proxying(tmp_path, upstream, keep_content=keep_content) as rig:
            refused = await rig.post(step(2), path)
            assert refused.status == 403 and b"killed by the user" in refused.data
    async with proxying(tmp_path, upstream) as rig:
        assert (await rig.post(step(0, "Something else."))).status == 200


@pytest.mark.parametrize("path", [NAMED, "/v1/messages"])
async def test_a_limit_from_the_dashboard_holds_until_the_proxy_is_given_another(tmp_path, upstream, path):
    async with proxying(tmp_path, upstream, limits=Limits(steps=9)) as rig:
        await rig.post(step(0), path)
        await rig.order((await rig.runs(1))[0], "limits", '{"steps": 2}')
        await rig.runs(until=lambda runs: runs[0].limits.steps == 2)
    async with proxying(tmp_path, upstream, limits=Limits(steps=9)) as rig:
        assert [(await rig.post(step(n), path)).status for n in (1, 2)] == [200, 403]
    async with proxying(tmp_path, upstream) as rig:
        assert (await rig.post(step(2), path)).status == 403
    async with proxying(tmp_path, upstream, limits=Limits(steps=3)) as rig:
        assert [(await rig.post(step(n), path)).status for n in (2, 3)] == [200, 403]
        [run] = await rig.runs(3)
    assert (run.calls, run.tokens.total) == (3, 30)


async def test_a_named_run_brings_its_spend_to_the_new_total(tmp_path, upstream):
    async with proxying(tmp_path, upstream) as rig:
        await rig.post(step(0), NAMED)
        [run] = await rig.runs(1)
    async with proxying(tmp_path, upstream, total_cost=Decimal("0.001")) as rig:
        refused = await rig.post(step(0, "Something else."), NAMED)
    assert f"run {run.id} was" in refused.data.decode() and f"${run.cost:.4f} is" in refused.data.decode()


async def test_after_a_crash_the_open_call_counts_and_a_waiting_kill_lands(tmp_path, upstream):
    async with proxying(tmp_path, upstream) as rig:
        await rig.post(step(0), NAMED)
        await rig.post(step(0, "Another."), "/run/other/v1/messages")
        killed, _ = await rig.runs(2)
    with closing(sqlite3.connect(tmp_path / "proxy.db")) as file, file:
        file.execute("UPDATE runs SET status = 'running', stop_kind = NULL, pending_cost = cost, cost = '0'")
        file.execute("UPDATE calls SET state = 'pending'")
        file.execute("INSERT INTO controls (run_id, kind, value) VALUES (?, 'kill', '')", (killed.id,))
    async with proxying(tmp_path, upstream) as rig:
        assert (await rig.post(step(1), NAMED)).status == 403
        assert (await rig.post(step(1, "Another."), "/run/other/v1/messages")).status == 200
        first, second = await rig.runs(3)
    assert (first.status, second.calls, second.cost, second.estimated) == ("killed", 2, 2 * killed.cost, True)


async def test_a_proxy_that_is_still_there_keeps_its_runs(tmp_path, upstream):
    async with proxying(tmp_path, upstream) as first:
        await first.post(step(0), NAMED)
        await first.runs(1)
        async with proxying(tmp_path, upstream):
            assert (await first.post(step(1), NAMED)).status == 200
        [run] = await first.runs(2)
    assert (run.status, run.calls) == ("running", 2)


async def test_calls_that_a_locked_database_never_took_are_counted_aloud(tmp_path, upstream, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 0.3)
    other = sqlite3.connect(tmp_path / "proxy.db", isolation_level=None)
    with closing(other), pytest.raises(StorageError, match=r"locked.*calls missing from the record: 3"):
        async with proxying(tmp_path, upstream) as rig:
            other.execute("BEGIN IMMEDIATE")
            for n in range(3):
                assert (await rig.post(step(n))).status == 200
    assert any("calls not yet in the record: 3" in line for line in rig.said)
