"""A form that needs approval, answered from the command line: in a run, and in its replays."""

import asyncio

from agent_core import api
from agent_core.sandbox.server import Sandbox
from tests.agent_core.routines.test_replay import Script, shop  # noqa: F401
from tests.support.in_process import assert_refused, cachewatch
from tests.support.rig import SONNET, until


async def answered(work, *answers):
    task, asked_at = asyncio.create_task(work), set()

    async def waiting():
        return [run for run in await api.list_runs() if run["approval"] and run["calls"] not in asked_at]

    for answer in answers:
        [run] = await until(waiting)
        asked_at.add(run["calls"])
        shown = await cachewatch("approve", run["id"], answer)
        assert shown.status == 0 and 'q: "lamp"' in shown.out
    [ended] = await task
    return ended


async def test_a_routine_asks_as_its_run_did(shop, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key")
    model = Script(
        ("type", {"ref": "@Product", "text": "lamp", "submit": True}),
        ("click", {"ref": "@Search"}),
        ("finish", {"answer": "Ok"}),
    )
    async with Sandbox(model=model) as box:
        job = api.Job(
            "Find a lamp.", url=shop.url, model=SONNET, base_url=box.base_url("anthropic"), approve=True
        )
        first = await answered(api.run(job), "--no", "--yes")
    assert_refused(await cachewatch("approve", first["id"], "--yes"), "not waiting")
    notes = await api.save(first["id"], file := tmp_path / "shop.toml")
    assert "was declined" in " ".join(notes)

    declined = await answered(api.replay(file), "--no")
    assert (declined["status"], len(shop.searches)) == ("failed", 1) and "declined" in declined["reason"]
    approved = await answered(api.replay(file), "--yes")
    assert (approved["status"], len(shop.searches)) == ("answered", 2)
