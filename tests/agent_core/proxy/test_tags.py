"""Tags label proxied runs, and never join them."""

import pytest

from tests.agent_core.proxy.rig import BODY, before_sandbox, before_stub

HEADER = "x-cachewatch-tags"


@pytest.mark.parametrize("prefix", ["/tags/env=ci,job=path/run/nightly", "/run/nightly/tags/env=ci,job=path"])
async def test_tags_come_from_the_command_the_path_and_the_header(tmp_path, prefix):
    async with before_stub(tmp_path, tags={"team": "ops", "env": "dev"}) as rig:
        await rig.post(path=f"{prefix}/v1/messages", headers={HEADER: "job=a%2Cb, city=Z%C3%BCrich"})
        [run] = await rig.runs(1)
        [(request, _)] = rig.received
    assert (run.task, run.tags) == ("nightly", {"team": "ops", "env": "ci", "job": "a,b", "city": "Zürich"})
    assert (request.path, HEADER in request.headers) == ("/v1/messages", False)


async def test_conversations_with_one_tag_stay_apart(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        for steps in (2, 3):
            talk = rig.talk("anthropic", "/tags/team=ops")
            for _ in range(steps):
                await talk.step()
        assert [(run.calls, run.tags) for run in await rig.runs(5)] == [(n, {"team": "ops"}) for n in (2, 3)]


async def test_a_call_is_never_charged_to_another_tag(tmp_path):
    async with before_stub(tmp_path) as rig:
        for team in ("ops", "web", "ops"):
            await rig.post(BODY, f"/run/shared/tags/team={team}/v1/messages")
        assert {run.tags["team"]: run.calls for run in await rig.runs(3)} == {"ops": 2, "web": 1}


@pytest.mark.parametrize("listed", ["team", "team=", "a b=c", "a=1,a=2", "a=%0A", "a=" + "x" * 201])
async def test_a_bad_tag_is_refused_before_the_call(tmp_path, listed):
    async with before_stub(tmp_path) as rig:
        response = await rig.post(headers={HEADER: listed})
        assert (response.status, b"tag" in response.data, rig.received) == (400, True, [])
