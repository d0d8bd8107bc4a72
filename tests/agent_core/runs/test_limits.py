"""The one admission path, as the agent and the proxy both meet it."""

import asyncio
import time
from decimal import Decimal

import pytest

from agent_core.models.pricing import Prices, Rates
from agent_core.runs import admission, limits
from agent_core.runs.state import RunState
from agent_core.runs.stops import Stopped
from agent_core.runs.worst_case import TotalCap, WorstCase
from storage.records import Call, Limits
from tests.agent_core.agent.test_other_servers import CLICK, USAGE, chat, run_against, stream
from tests.agent_core.proxy.rig import before_stub
from tests.support.records import a_run
from tests.support.rig import NEXT

pytestmark = pytest.mark.usefixtures("paper")


async def test_a_new_limit_is_one_entry_and_both_the_agent_and_the_proxy_have_it(rig, tmp_path, monkeypatch):
    output = limits.Limit(
        "output_limit",
        "the output limit of {:,}",
        amount=lambda *_: 1100,
        used=lambda run, _: run.tokens.output + 1000 * bool(run.calls),
        of_call=lambda call: call.output,
    )
    monkeypatch.setattr(limits, "LIMITS", [*limits.LIMITS, output])
    await rig.serve([NEXT])
    own = await rig.run()
    async with before_stub(tmp_path) as proxy:
        assert [(await proxy.post(path="/run/job/v1/messages")).status for _ in range(2)] == [200, 403]
        [proxied] = await proxy.runs(until=lambda runs: not runs[0].is_live)
    for run in (own, proxied):
        assert (run.status, run.calls, run.stop_kind, run.stop_limit) == ("limit", 1, "output_limit", 1100)
    assert own.reason == "reached the output limit of 1,100"
    assert proxied.reason.startswith("the next call could pass the output limit of 1,100: 1,003 is spent")


async def test_at_most_two_calls_of_four_cents_share_ten(rig):
    await rig.serve()
    total, most, refused = TotalCap(Decimal("0.10")), [], []
    worst = WorstCase(20_000, 2000, Prices("test", Rates(*map(Decimal, (1, 10, 1, 1, 1)))))

    async def agent(name):
        state = RunState(rig.writer, a_run(name), total)
        try:
            while True:
                fitted = await admission.admit(state, worst)
                call = Call(name, state.run.calls + 1, 0, worst_cost=fitted.cost)
                state.call_opened(call, fitted)
                most.append(len(total.in_flight))
                await asyncio.sleep(0)
                call.worst_cost = Decimal("0.01")
                state.call_closed(call, 0, None)
        except Stopped as stopped:
            refused.append(str(stopped))

    await asyncio.gather(*map(agent, "abcdefgh"))
    assert max(most) == 2
    assert Decimal("0.07") < total.used <= Decimal("0.10")
    assert refused == ["reached the total cost limit of $0.10"] * 8


@pytest.mark.parametrize("fault", ["cut", "no charge"])
@pytest.mark.parametrize("at", [1, 2, 4])
async def test_a_call_with_no_stated_charge_counts_as_its_neighbours_did(rig, fault, at):
    def dollar_a_call(body):
        bodies.append(body)
        if len(bodies) == at and fault == "cut":
            return stream({"choices": [{"delta": {"content": "Let me"}}]})
        return chat({"tool_calls": [CLICK]}, USAGE | ({} if len(bodies) == at else {"cost": 1.0}))

    bodies = []
    run = await run_against(rig, dollar_a_call)
    assert run.reason == "reached the cost limit of $5"
    assert at < len(bodies) + 1 <= 6
    assert (run.estimated, run.cost) == (True, sum(call.cost for call in await rig.calls(run)))
    assert len(bodies) <= run.cost <= 5


async def test_a_call_that_broke_off_counts_at_its_worst_but_shows_its_estimate(rig):
    (await rig.serve([NEXT])).inject("stream_cut")
    run = await rig.run(limits=Limits(steps=2))
    broken, whole = await rig.calls(run)
    assert broken.worst_cost > Decimal("0.16") > broken.cost  # 16,384 tokens at $10 a million
    assert (whole.worst_cost, run.worst_cost) == (whole.cost, broken.worst_cost + whole.cost)


async def test_a_suspension_does_not_make_the_next_call_the_last(rig, monkeypatch):
    await rig.serve()
    state = RunState(rig.writer, a_run("slept", calls=1, limits=Limits(seconds=3600.0)))
    state.start_clock()
    woken = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: woken)
    worst = WorstCase(1000, 100, Prices("test", Rates(*map(Decimal, (1, 10, 1, 1, 1)))))
    assert admission.last_call_stop(state, worst) is None
