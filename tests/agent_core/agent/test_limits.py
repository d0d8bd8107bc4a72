from decimal import Decimal

import pytest

from agent_core.agent.prompts import LAST_CALL
from agent_core.errors import SetupError
from agent_core.runs.spec import Capacity
from agent_core.sandbox.model import Call, Reply
from policies.compaction import REQUEST
from storage.records import Limits
from tests.support.rig import ALL_APIS, FINISH, HOSTED, LOCAL, NEXT, SOL, until

pytestmark = pytest.mark.usefixtures("paper")


def until_told_to_stop(request):
    is_last = LAST_CALL in [part.text for part in request.news]
    return Reply(calls=(Call("finish", {"answer": "So far: little."}) if is_last else NEXT,))


@pytest.mark.parametrize("model", ALL_APIS)
async def test_the_last_allowed_step_asks_for_the_answer_so_far(rig, model):
    await rig.serve(until_told_to_stop)
    run = await rig.run(model, limits=Limits(steps=4))
    assert (run.status, run.calls, run.answer) == ("limit", 4, "So far: little.")
    assert run.reason == "reached the step limit of 4"
    assert (await rig.calls(run))[-1].miss is None


async def test_a_model_that_will_not_answer_still_stops(rig, paper):
    await rig.serve([NEXT])
    run = await rig.run(limits=Limits(steps=3))
    assert (run.status, run.calls, run.answer) == ("limit", 3, None)
    assert len(paper.actions) == 2


@pytest.mark.parametrize("model", HOSTED)
@pytest.mark.parametrize("cache", ["on", "off"])
@pytest.mark.parametrize("limits", [Limits(cost=Decimal("0.25")), Limits(tokens=90_000)])
async def test_cost_and_token_limits_hold_and_leave_room_for_an_answer(rig, model, cache, limits):
    await rig.serve(until_told_to_stop, cache=cache)
    run = await rig.run(model, limits=limits)
    assert (run.status, run.answer) == ("limit", "So far: little.")
    assert run.cost <= run.limits.cost
    assert run.tokens.total <= run.limits.tokens
    assert run.calls > 4


async def test_the_output_allowance_shrinks_to_fit_the_cost_limit(rig):
    await rig.serve(["word " * 50_000])
    run = await rig.run(limits=Limits(cost=Decimal("0.05")))
    assert (await rig.requests(run))[0]["max_tokens"] < 5000
    assert Decimal("0.03") < run.cost <= Decimal("0.05")


async def test_a_limit_too_low_for_one_call_spends_nothing(rig):
    box = await rig.serve([FINISH])
    run = await rig.run(limits=Limits(cost=Decimal("0.001")))
    assert (run.status, run.reason, box.ledger) == ("limit", "reached the cost limit of $0.001", [])


async def test_the_time_limit_cuts_a_call_short(rig):
    box = await rig.serve([FINISH])
    box.inject("stall")
    run = await rig.start()
    await until(lambda: box.ledger)
    await rig.send(run, "limits", '{"seconds": 0.001}')
    run = await rig.ended(run)
    assert (run.status, run.reason, run.estimated) == ("limit", "reached the time limit of 0.001 s", True)


async def test_eight_runs_stay_under_their_total(rig):
    await rig.serve([NEXT], latency=0.02, cache="off")
    runs = await rig.start_all([rig.spec(SOL)] * 8, Capacity(8, Decimal("0.10")))
    ended = [await rig.ended(run) for run in runs]
    assert {(run.status, run.reason) for run in ended} == {("limit", "reached the total cost limit of $0.10")}
    assert Decimal("0.03") < sum(run.cost for run in ended) <= Decimal("0.10")


async def test_no_more_runs_are_under_way_than_the_concurrency(rig):
    box = await rig.serve([FINISH])
    box.inject("stall", times=2)
    runs = await rig.start_all([rig.spec()] * 3, Capacity(2))
    await until(lambda: len(box.ledger) == 2)
    assert [run.activity for run in runs] == ["thinking", "thinking", "queued"]
    await rig.send(runs[0], "kill")
    await until(lambda: runs[2].status == "answered")


async def test_the_default_total_does_not_undercut_a_runs_own_limit(rig):
    await rig.serve([FINISH])
    await rig.run(limits=Limits(cost=Decimal(80)))
    assert rig.runner.total.amount == 80


async def test_a_limit_raised_in_a_live_run_lifts_the_default_total(rig):
    (await rig.serve([FINISH])).inject("stall")
    await rig.send(await rig.start(), "limits", '{"cost": "100"}')
    await until(lambda: rig.runner.total.amount == 100)


async def test_near_the_total_no_run_is_begun_only_to_be_stopped(rig):
    await rig.serve(until_told_to_stop)
    runs = await rig.start_all([rig.spec(SOL)] * 4, Capacity(1, Decimal("0.1")))
    ended = [await rig.ended(run) for run in runs]
    assert ended[0].calls > 2
    assert (ended[-1].calls, ended[-1].answer) == (0, None)


async def test_a_limit_lowered_during_a_back_off_holds(rig):
    box = await rig.serve([FINISH])
    box.inject("rate_limit", times=3)
    run = await rig.start()
    await until(lambda: run.activity.startswith("retry"))
    await rig.send(run, "limits", '{"cost": "0.0001"}')
    run = await rig.ended(run)
    assert (run.status, run.cost) == ("limit", 0)


async def test_the_limit_that_stopped_a_run_must_be_raised_to_resume_it(rig):
    await rig.serve(until_told_to_stop)
    run = await rig.run(limits=Limits(cost=Decimal("0.2")))
    with pytest.raises(SetupError, match=r"no room under the cost limit of \$0.2"):
        await rig.resume(run, Limits(steps=500))


async def test_a_resumed_run_that_fails_has_no_answer_to_its_credit(rig):
    box = await rig.serve(until_told_to_stop)
    run = await rig.run(limits=Limits(steps=2))
    assert not run.lacks_answer
    box.inject("quota")
    assert (await rig.resume(run, Limits(steps=5))).lacks_answer


async def test_the_order_to_finish_does_not_outlast_a_summary(rig):
    def summarising(request):
        return Reply("So far.") if REQUEST in [p.text for p in request.news] else until_told_to_stop(request)

    await rig.serve(summarising)
    run = await rig.resume(await rig.run(limits=Limits(steps=2), history_budget=30_000), Limits(steps=10))
    assert await rig.events(run, "compaction")
    assert LAST_CALL not in str((await rig.requests(run))[-2])


async def test_prices_given_later_count_the_whole_run(rig, configure):
    await rig.serve(until_told_to_stop, cache="off")
    run = await rig.run(LOCAL, limits=Limits(steps=3))
    assert run.cost is None
    configure(f'[models."{LOCAL}"]\nprices = {{ input = 10, output = 10 }}')
    run = await rig.resume(run, Limits(steps=100, cost=Decimal(1)))
    assert run.reason == "reached the cost limit of $1"
    assert run.cost == run.tokens.total * Decimal("0.00001") <= 1
