"""Kill, pause, notes, limits, drift and resuming."""

import json
import time

import pytest

from agent_core.errors import SetupError
from agent_core.providers.registry import api_for
from agent_core.sandbox.model import Call, Reply
from storage import queries
from storage.records import Limits
from tests.support.rig import ALL_APIS, FINISH, HOSTED, NEXT, SOL, SONNET, until, walk

pytestmark = pytest.mark.usefixtures("paper")
SAME = Call("click", {"ref": "same"})


async def paused(rig, run):
    await rig.send(run, "pause")
    await until(lambda: run.status == "paused")


@pytest.mark.parametrize("model", HOSTED)
async def test_m5_a_call_killed_in_mid_stream_is_kept_as_an_estimate(rig, model):
    box = await rig.serve(walk(5))
    box.inject("stall", after=2)
    run = await rig.start(model)
    await until(lambda: len(box.ledger) == 3)
    await rig.send(run, "kill")
    run = await rig.ended(run)
    calls = await rig.calls(run)
    assert (run.status, run.estimated, run.pending_cost) == ("killed", True, 0)
    assert (calls[-1].state, calls[-1].estimated) == ("cancelled", True)
    assert calls[-1].tokens.prompt == pytest.approx(box.ledger[-1].tokens.prompt, rel=0.02)
    assert run.cost == sum(call.cost for call in calls)
    await until(lambda: box.ledger[-1].hung_up)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_note_is_appended_and_the_cache_survives(rig, model):
    await rig.serve(
        lambda request: Reply(calls=(FINISH if "Stop now" in str(request.news) else NEXT,)), latency=0.02
    )
    run = await rig.start(model, policy="keep-all")
    await until(lambda: run.calls >= 2)
    await rig.send(run, "note", "Stop now")
    run = await rig.ended(run)
    assert (run.status, await rig.events(run, "note")) == ("answered", ["Stop now"])
    assert not any(call.miss for call in await rig.calls(run))


async def test_a_paused_run_stands_still_and_its_limits_can_be_raised(rig):
    box = await rig.serve([NEXT], latency=0.05)
    run = await rig.start(limits=Limits(steps=100))
    await until(lambda: run.calls >= 1)
    await paused(rig, run)
    made = len(box.ledger)
    assert run.active_since is None
    await rig.send(run, "limits", json.dumps({"steps": -1}))
    await rig.send(run, "limits", json.dumps({"steps": made + 2, "cost": "7.5"}))
    await until(lambda: run.limits.steps == made + 2)
    assert len(box.ledger) == made
    await rig.send(run, "continue")
    run = await rig.ended(run)
    assert (run.status, run.calls) == ("limit", made + 2)
    assert "were not changed" in (await rig.events(run, "warning"))[0]


async def test_c4_a_long_pause_is_warned_of_and_its_miss_is_expired(rig, monkeypatch):
    monkeypatch.setattr("agent_core.agent.steering.EXPIRY_WARNING_SECONDS", 300)
    box = await rig.serve([NEXT], latency=0.05)
    run = await rig.start(SONNET)
    await until(lambda: run.calls >= 3)
    await paused(rig, run)
    assert "the cache expires at" in await until(lambda: run.notice)
    made, real = run.calls, time.time
    box.advance(400)
    monkeypatch.setattr(time, "time", lambda: real() + 400)
    await rig.send(run, "limits", json.dumps({"steps": made + 2}))
    await rig.send(run, "continue")
    after = (await rig.calls(await rig.ended(run)))[made]
    assert (after.miss.cause, after.tokens.cache_read) == ("expired", 0)
    assert after.pruned.reason == "the cache had expired anyway"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([SAME], "repeats the same action"),
        ([SAME, Call("hover", {"ref": "same"})] * 9, "cycle of 2 steps"),
        ([Reply()], "empty replies"),
        ([Call("click", {"ref": "missing", "n": n}) for n in range(20)], "one error after another"),
        ([Call("click", {"ref": "same", "n": n}) for n in range(20)], "nothing new"),
    ],
)
async def test_d1_drift_is_flagged_with_its_reason_and_can_kill(rig, script, reason):
    await rig.serve(script)
    run = await rig.run(on_drift="kill")
    assert (run.status, run.reason) == ("killed", f"drift: {run.drift}")
    assert reason in run.drift
    assert run.calls < 12


async def test_d2_thirty_honest_next_clicks_are_not_drift(rig):
    await rig.serve(walk(31))
    run = await rig.run(on_drift="kill", policy="batch-20:1")
    assert (run.status, await rig.events(run, "drift")) == ("answered", [])


async def test_drift_can_pause_a_run_once(rig):
    await rig.serve([SAME] * 10 + [FINISH])
    run = await rig.start(on_drift="pause")
    await until(lambda: run.status == "paused")
    await rig.send(run, "continue")
    assert (await rig.ended(run)).status == "answered"


async def test_spend_that_heads_past_the_limit_is_flagged(rig):
    await rig.serve([NEXT])
    run = await rig.run(SOL, policy="baseline", limits=Limits(cost=1), on_drift="kill")
    assert run.status == "limit"
    assert await rig.events(run, "drift") == ["spend is heading past the $1 limit"]


async def test_a_collapsed_cache_share_is_flagged(rig):
    script = walk(14)

    def forgetful(request):
        if len(script.requests) >= 7:
            rig.box.advance(4000)
        return script(request)

    await rig.serve(forgetful)
    run = await rig.run(policy="keep-all")
    assert "cache share fell" in run.drift
    assert (await rig.calls(run))[-1].miss.cause == "provider"


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize("policy", ["keep-all", "tail"])
async def test_c3_a_resumed_run_sends_the_same_prefix(rig, paper, model, policy):
    box = await rig.serve([Call("click", '{"b":1,"a":2}'), NEXT, NEXT, FINISH])
    run = await rig.run(model, policy=policy, limits=Limits(steps=2))
    with pytest.raises(SetupError, match="no room under the step limit of 2"):
        await rig.resume(run)
    run = await rig.resume(run, Limits(steps=10))
    assert (run.status, run.calls, rig.refusals) == ("answered", 4, [])
    assert paper.opened_with == [None, {"page": 1}]
    assert not any(call.miss for call in await rig.calls(run))
    reader = api_for(model.partition(":")[0]).prompt_reader()
    resent = "".join(block.text for block in reader.read((await rig.requests(run))[2]).blocks)
    assert '{"b":1,"a":2}' in resent.replace("\\", "")
    assert box.ledger[2].tokens.cache_read > box.ledger[1].tokens.cache_read


async def test_an_action_of_unknown_outcome_is_reported_and_not_repeated(rig, paper):
    await rig.serve([Reply(calls=(NEXT, Call("click", {"ref": "hang"}), NEXT)), FINISH])
    run = await rig.start()
    await until(lambda: len(paper.actions) == 2)
    await rig.send(run, "kill")
    run = await rig.resume(await rig.ended(run))
    done, unknown, skipped, page = [part.text for part in rig.model.requests[1].news if part.text]
    assert (run.status, len(paper.actions)) == ("answered", 2)
    assert "fact 1" in done
    assert "may or may not have taken effect" in unknown
    assert "not done" in skipped
    assert "fact 1" in page
    states = [(action.name, action.state) for action in await queries.actions(rig.database, run.id, 1)]
    assert states == [("click", "done"), ("click", "started"), ("open", "done")]


async def test_an_answered_or_live_run_is_not_resumed(rig):
    box = await rig.serve([FINISH])
    with pytest.raises(SetupError, match="has answered"):
        await rig.resume(await rig.run())
    box.inject("stall")
    with pytest.raises(SetupError, match="still running"):
        await rig.resume(await rig.start())
