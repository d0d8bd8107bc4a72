"""Kill and limits."""

import asyncio
from decimal import Decimal

import anthropic
import openai
import pytest

from agent_core.proxy import grouping
from storage.records import Limits
from tests.agent_core.proxy.rig import BODY, PROVIDERS, before_sandbox, before_stub
from tests.agent_core.sandbox.clients import API_ERRORS, until


async def refusal(call):
    with pytest.raises(API_ERRORS) as caught:
        await call
    response = caught.value.response
    assert (response.status_code, response.headers["x-should-retry"]) == (403, "false")
    return caught.value.message


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_kill_cuts_a_stream_and_refuses_what_follows(tmp_path, provider):
    async with before_sandbox(tmp_path) as rig:
        talk, twin = rig.talk(provider), rig.talk(provider)
        await talk.step()
        await twin.step()
        rig.box.inject("stall")
        stream = await talk.open_stream()
        await anext(stream)
        [run] = [
            run
            for run in await rig.runs(until=lambda runs: sum(r.calls for r in runs) == 3)
            if run.calls == 2
        ]
        await rig.kill(run)
        with pytest.raises((anthropic.APIError, openai.APIError), match="killed by the user"):
            [event async for event in stream]
        await until(lambda: rig.box.ledger[2].hung_up)
        assert run.id in await refusal(talk.step())
        assert len(rig.box.ledger) == 3

        await twin.step()
        await rig.talk(provider).step()  # the same task, afresh
        runs = await rig.runs(5)
        cut = (await rig.calls(run))[1]
    assert (cut.state, cut.estimated) == ("cancelled", True)
    assert sorted((run.status, run.calls) for run in runs) == [("killed", 2), ("running", 1), ("running", 2)]


async def test_a_first_call_that_is_killed_stays_refused_only_while_it_is_retried(tmp_path, monkeypatch):
    async with before_sandbox(tmp_path, {"latency": 600}) as rig:
        talk = rig.talk("anthropic")
        waiting = asyncio.ensure_future(talk.create())
        [run] = await rig.runs()
        await until(lambda: rig.box.ledger)
        await rig.kill(run)
        await refusal(waiting)
        await refusal(talk.create())
        rig.box.latency = 0
        monkeypatch.setattr(grouping, "REPEAT_SECONDS", 0)
        await talk.create()
        assert [run.status for run in await rig.runs(2)] == ["killed", "running"]


async def test_a_killed_name_refuses_everything_until_it_is_left_alone(tmp_path):
    async with before_stub(tmp_path) as rig:
        path, other = "/run/job/v1/messages", BODY | {"messages": [{"role": "user", "content": "Else."}]}
        await rig.post(path=path)
        await rig.kill((await rig.runs(1))[0])
        assert [(await rig.post(body, path)).status for body in (other, b"unreadable")] == [403, 403]
        assert (await rig.post(other, "/run/job2/v1/messages")).status == 200

    async with before_stub(tmp_path / "brief", idle_seconds=0.1, limits=Limits(steps=1)) as rig:
        await rig.post(path=path)
        assert (await rig.post(path=path, headers={"x-stainless-retry-count": "1"})).status == 403
        await rig.post(path="/run/clock/v1/messages")  # once this run has closed, the idle time is over
        await rig.runs(2, lambda runs: runs[-1].status == "closed")
        assert (await rig.post(other, path)).status == 200


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        (Limits(steps=3), "step limit"),
        (Limits(tokens=12_000), "token limit"),
        (Limits(cost=Decimal("0.03")), "cost limit"),
    ],
)
async def test_limits_hold_before_the_call(tmp_path, limits, words):
    async def work(talk):
        while True:
            await talk.step("A page. " * 200)

    async with before_sandbox(tmp_path, {"keep_bodies": True}, limits=limits) as rig:
        assert words in await refusal(work(rig.talk("anthropic")))
        [run] = await rig.runs(until=lambda runs: runs[0].status == "limit")
    assert 2 <= run.calls == len(rig.box.ledger) <= (limits.steps or 99) and words in run.reason
    assert run.tokens.total <= (limits.tokens or 10**9) and run.cost <= (limits.cost or 1)
    assert max(entry.body["max_tokens"] for entry in rig.box.ledger) == 1000


async def test_the_time_limit_cuts_a_call_in_flight(tmp_path):
    async with before_sandbox(tmp_path, {"latency": 600}, limits=Limits(seconds=0.2)) as rig:
        assert "time limit" in await refusal(rig.talk("openai").create())


async def test_calls_take_turns_under_a_total_cap_and_it_holds(tmp_path):
    cap = Decimal("0.05")  # room for two calls at their worst
    async with before_sandbox(tmp_path, {"latency": 0.02, "cache": "off"}, total_cost=cap) as rig:
        calls = (rig.talk("anthropic", task=f"Task {n}.").create() for n in range(14))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        runs = await rig.runs(len(rig.box.ledger), lambda runs: any(run.status == "limit" for run in runs))
    assert 2 < sum(isinstance(outcome, dict) for outcome in outcomes) == len(rig.box.ledger) < 14
    assert sum(run.cost for run in runs) <= cap


async def test_there_are_no_limits_until_one_is_set_from_the_dashboard(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk("anthropic")
        await talk.step()
        [run] = await rig.runs(1)
        assert run.limits == Limits()
        for kind, value in (("pause", ""), ("limits", "nonsense"), ("limits", '{"steps": 2}')):
            await rig.order(run, kind, value)
        await rig.runs(until=lambda runs: runs[0].limits == Limits(steps=2))
        await talk.step()
        assert "step limit of 2" in await refusal(talk.step())


async def test_a_cost_limit_refuses_a_model_without_prices(tmp_path):
    async with before_sandbox(tmp_path, limits=Limits(cost=Decimal(1))) as rig:
        assert "compatible:local" in await refusal(rig.talk("compatible").create())
    assert not rig.box.ledger
