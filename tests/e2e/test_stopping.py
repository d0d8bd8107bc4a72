"""Case B1, and runs that are stopped and picked up from another process."""

import asyncio
import os
import signal
from contextlib import suppress

import psutil
import pytest

from agent_core import api
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from tests.support.command import against, cachewatch, finish, spawn
from tests.support.rig import SONNET, until
from tui.launch import start_runner


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def stalled_run(box, **options):
    box.inject("stall", after=2)
    process = await spawn("run", shop_task(4), *against(box, SONNET), "--json", **options)
    await until(lambda: len(box.ledger) == 3)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize("signals", [["SIGINT"], ["SIGINT", "SIGINT"], ["SIGTERM"], ["SIGHUP"]], ids="+".join)
async def test_a_signal_leaves_no_browser_and_no_running_run(signals):
    async with Sandbox() as box:
        process, browser = await stalled_run(box, start_new_session=True)
        for name in signals:
            # A terminal signals the whole process group.
            (os.kill if name == "SIGTERM" else os.killpg)(process.pid, signal.Signals[name])
            await until(lambda: statuses_are("interrupted"))
        done = await finish(process)
    assert done.status == 1
    assert "Traceback" not in done.err
    assert (await api.list_runs())[0]["estimated"]
    await until(lambda: all(map(is_gone, browser)), 15)


async def statuses_are(status):
    return [run["status"] for run in await api.list_runs()] == [status]


async def test_after_sigkill_the_run_reads_interrupted_and_resumes_with_its_prefix():
    async with Sandbox() as box:
        process, browser = await stalled_run(box)
        process.kill()
        await finish(process)
        await until(lambda: all(map(is_gone, browser)), 15)
        await until(lambda: statuses_are("interrupted"))
        [dead] = await api.list_runs()
        done = await cachewatch("resume", dead["id"], "--json")
    run = await api.get_run(dead["id"])
    assert (done.status, dead["estimated"], run["calls"]) == (0, True, len(box.ledger))
    assert all(fact in run["answer"] for row in shop_reference(4) for fact in row)
    assert [call["state"] for call in run["call_log"][:4]] == ["done", "done", "cancelled", "done"]
    assert run["cost_usd"] == pytest.approx(sum(call["cost_usd"] for call in run["call_log"]))
    assert box.ledger[3].tokens.cache_read == box.ledger[2].tokens.prompt


async def test_kill_works_from_another_terminal():
    async with Sandbox() as box:
        process, _ = await stalled_run(box)
        [live] = (await cachewatch("ls", "--json")).objects
        killed = await cachewatch("kill", live["id"])
        done = await finish(process)
    assert (live["status"], killed.status, done.status) == ("running", 0, 1)
    assert "killed" in killed.out
    assert done.objects[0]["status"] == "killed"


async def test_a_run_goes_on_after_its_browser_is_killed():
    async with Sandbox(latency=0.2) as box:
        process = await spawn("run", shop_task(5), *against(box, SONNET), "--json")
        await until(lambda: len(box.ledger) >= 2)
        [driver] = psutil.Process(process.pid).children()
        for browser in driver.children():
            browser.kill()
        done = await finish(process)
    assert "reopening it" in done.err
    assert all(fact in done.objects[0]["answer"] for row in shop_reference(5) for fact in row)


async def test_a_start_that_is_cancelled_leaves_no_runner_behind(tmp_path):
    before = set(psutil.Process().children())
    starting = asyncio.create_task(start_runner(tmp_path / "runs.db", ["demo"]))
    [runner] = await until(lambda: set(psutil.Process().children()) - before)
    starting.cancel()
    await until(lambda: is_gone(runner), 15)
    assert await api.list_runs(db=tmp_path / "runs.db") == []
