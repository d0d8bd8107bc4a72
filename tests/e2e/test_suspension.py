"""Runners that are stopped by the system, given up for dead, and woken."""

import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from agent_core import api
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_task
from storage.database import default_path
from tests.support import in_process
from tests.support.command import against, cachewatch, finish, spawn
from tests.support.rig import SONNET, until


async def suspend(process):
    """At a moment when it holds no lock, and until its runs read as interrupted."""
    with closing(sqlite3.connect(default_path(), timeout=30, isolation_level=None)) as file:
        file.execute("BEGIN IMMEDIATE")
        process.send_signal(signal.SIGSTOP)
        await until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        file.execute("COMMIT")
    await until(none_is_live)


async def none_is_live():
    return all(run["status"] != "running" for run in await api.list_runs())


async def test_a_kill_waits_for_a_suspended_runner_and_clean_spares_its_run():
    async with Sandbox(latency=0.3) as box:
        process = await spawn("run", shop_task(20), *against(box, SONNET), "--json")
        try:
            await until(lambda: len(box.ledger) == 2)
            await suspend(process)
            [run], made = await api.list_runs(), len(box.ledger)
            killed = await in_process.cachewatch("kill", run["id"])
            cleaned = await in_process.cachewatch("clean", "--older-than", 0, "--yes")
        finally:
            process.send_signal(signal.SIGCONT)
        [ended] = (await finish(process)).objects
    assert "The kill waits for it" in killed.out and "No run" in cleaned.out
    assert (ended["status"], len(box.ledger)) == ("killed", made)
    assert ended["seconds"] == pytest.approx(run["seconds"], abs=6)  # it was stopped for over ten


async def test_a_study_that_was_taken_over_makes_no_call_when_it_wakes(tmp_path):
    async with Sandbox(latency=0.1) as box:
        file = tmp_path / "study.toml"
        file.write_text(
            f'task = """{shop_task(1)}"""\nurl = "{box.shop_url}"\npolicies = ["auto"]\nrepeats = 3\n'
            f'concurrency = 1\n[[models]]\nname = "{SONNET}"\nbase_url = "{box.base_url("anthropic")}"'
        )
        first = await spawn("study", file, "--yes", "--json")
        try:
            await until(lambda: box.ledger)
            await suspend(first)
            assert (await cachewatch("study", file, "--yes", "--json")).status == 0
            made, runs = len(box.ledger), await api.list_runs()
        finally:
            first.send_signal(signal.SIGCONT)
        woken = await finish(first)
    assert (len(box.ledger), await api.list_runs()) == (made, runs)
    assert sorted(run["status"] for run in runs) == ["answered"] * 3 + ["interrupted"]
    assert "Traceback" not in woken.err
