"""Proxied calls are priced, and held to their limits, as they were served."""

import json
from decimal import Decimal

from aiohttp import web

from storage.records import Limits
from tests.agent_core.proxy.rig import before_stub

PATH = "/run/one/v1/chat/completions"
BODY = {
    "model": "gpt-4o-mini",
    "max_tokens": 1000,
    "messages": [{"role": "user", "content": "word" * 10_000}],
}


async def test_a_deployment_that_answers_as_a_dearer_model_is_billed_and_limited_as_that(tmp_path):
    async def handler(request):
        usage = {"prompt_tokens": 10_000, "completion_tokens": 1000}
        choices = [{"message": {"content": "Hi."}}]
        return web.json_response({"model": "gpt-4.1", "choices": choices, "usage": usage})

    async with before_stub(tmp_path, handler, limits=Limits(cost=Decimal("0.04"))) as rig:
        first = await rig.post(BODY, PATH)
        await rig.runs(1)
        await rig.post(BODY, PATH)
        [run] = await rig.runs(1)
    assert (first.status, len(rig.received)) == (200, 1)
    assert (run.model, run.cost, run.estimated) == ("openai:gpt-4.1", Decimal("0.028"), False)


async def test_the_error_behind_a_gateways_is_recorded(tmp_path):
    async def handler(request):
        behind = {"provider_name": "Azure", "raw": json.dumps({"error": {"message": "Bad schema."}})}
        error = {"message": "Provider returned error", "metadata": behind}
        return web.json_response({"error": error}, status=400)

    async with before_stub(tmp_path, handler) as rig:
        await rig.post(BODY, PATH)
        [call] = await rig.calls((await rig.runs(1))[0])
    assert "Azure: Bad schema." in call.error
