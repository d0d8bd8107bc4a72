"""Several agents and several models under one run's name."""

import asyncio

from agent_core import api
from tests.agent_core.proxy.rig import BODY, before_sandbox, before_stub


async def test_each_call_has_its_own_model(tmp_path):
    haiku, sonnet = "anthropic:claude-haiku-5-5", "anthropic:claude-sonnet-5-6"
    async with before_stub(tmp_path) as rig:
        for model in (haiku, sonnet, sonnet):
            await rig.post(BODY | {"model": model.partition(":")[2]}, "/run/job/v1/messages")
        [run] = await rig.runs(3)
    shown = await api.get_run(run.id, db=rig.database.path)
    assert [call["model"] for call in shown["call_log"]] == [haiku, sonnet, sonnet]
    assert (shown["model"], shown["models"]) == (sonnet, {haiku: 1, sonnet: 2})


async def test_overlapping_agents_each_have_their_misses(tmp_path):
    async def agent(task, head_start):
        talk = rig.talk("anthropic", "/run/job", task)
        await asyncio.sleep(head_start)
        for _ in range(4):
            await talk.step()

    async with before_sandbox(tmp_path, {"latency": 0.1, "cache": "off"}) as rig:
        await asyncio.gather(agent("Find a lamp.", 0), agent("Price the desks.", 0.05))
        [run] = await rig.runs(8)
        assert sum(call.miss is not None for call in await rig.calls(run)) >= 6
