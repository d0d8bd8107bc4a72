from decimal import Decimal

import pytest

from agent_core.agent.caller import MOST_RETRIES
from agent_core.providers.failures import from_error
from storage.records import Tokens
from tests.support.rig import ALL_APIS, FINISH, HOSTED, LOCAL, NEXT, SOL, until, walk

pytestmark = pytest.mark.usefixtures("paper")
BACKING_OFF = "backing off with the other runs on this key"


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize("fault", ["rate_limit_no_retry_after", "server_error", "overloaded"])
async def test_an_unbilled_fault_is_retried_in_sight_and_costs_no_step(rig, model, fault):
    box = await rig.serve(walk(3))
    box.inject(fault, times=2, after=1)
    run = await rig.run(model)
    assert (run.status, run.calls, run.estimated, len(box.ledger)) == ("answered", 3, False, 5)
    assert [text.split("; ")[-1][:12] for text in await rig.events(run, "retry")] == [
        "retry 1 of 6",
        "retry 2 of 6",
    ]


async def test_runs_on_one_key_back_off_together_for_as_long_as_asked(rig):
    box = await rig.serve([NEXT], latency=0.02)
    box.inject("rate_limit", after=2)
    runs = await rig.start_all([rig.spec(SOL)] * 2)
    await until(lambda: {run.activity for run in runs} == {"retry 1 of 6 in 1 s", BACKING_OFF})
    made = len(box.ledger)
    await until(lambda: len(box.ledger) > made + 2)


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize("fault", ["stream_error", "stream_cut", "stream_eof", "stall"])
async def test_a_broken_stream_is_retried_and_its_cost_kept_as_an_estimate(rig, paper, model, fault):
    box = await rig.serve(walk(3))
    box.inject(fault, after=1)
    run = await rig.run(model, stall_seconds=1 if fault == "stall" else 60)
    calls = await rig.calls(run)
    assert (run.status, len(paper.actions), run.estimated) == ("answered", 2, True)
    assert [(call.state, call.estimated) for call in calls[:2]] == [("done", False), ("failed", True)]
    assert len(calls) == sum(entry.billed for entry in box.ledger)
    assert run.tokens.prompt == pytest.approx(sum((e.tokens for e in box.ledger), Tokens()).prompt, rel=0.02)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_exhausted_quota_is_never_retried(rig, model):
    box = await rig.serve(walk(3))
    box.inject("quota", after=1)
    run = await rig.run(model)
    assert (run.status, len(box.ledger)) == ("failed", 2)
    assert "quota or credit is used up" in run.reason
    assert [(call.state, call.cost) for call in await rig.calls(run)][1] == ("rejected", Decimal(0))


async def test_retries_are_bounded(rig):
    box = await rig.serve([FINISH])
    box.inject("server_error", times=99)
    run = await rig.run()
    assert (run.status, len(box.ledger), run.cost) == ("failed", MOST_RETRIES + 1, 0)
    assert "gave up after 6 retries" in run.reason


async def test_a_run_can_be_killed_while_it_waits_to_retry(rig, monkeypatch):
    monkeypatch.setattr("agent_core.agent.caller.FIRST_WAIT_SECONDS", 200)
    box = await rig.serve([FINISH])
    box.inject("server_error")
    run = await rig.start()
    await until(lambda: run.activity.startswith("retry 1"))
    await rig.send(run, "kill")
    run = await rig.ended(run)
    assert (run.status, run.cost, run.estimated) == ("killed", 0, False)


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize("fault", ["too_large", "too_long"])
async def test_a_request_refused_for_its_size_is_sent_again_with_less(rig, model, fault):
    box = await rig.serve(walk(24))
    box.inject(fault, after=20)
    run = await rig.run(model, policy="keep-all")
    refused, again = (await rig.calls(run))[20:22]
    assert (run.status, refused.state, rig.refusals) == ("answered", "rejected", [])
    assert again.pruned.screenshots == 20


async def test_a_window_smaller_than_we_knew_is_found(rig):
    await rig.serve(walk(30), window=8000)
    assert (await rig.run(LOCAL, screenshots="off", compact=False)).status == "answered"


async def test_a_task_that_can_never_fit_ends_with_the_providers_words(rig):
    await rig.serve([FINISH], window=300)
    run = await rig.run()
    assert run.status == "failed"
    assert "too long" in run.reason


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_refusal_ends_the_run_and_is_billed(rig, model):
    box = await rig.serve(walk(3))
    box.inject("refusal", after=1)
    run = await rig.run(model)
    assert (run.status, run.answer) == ("failed", None)
    assert run.reason.startswith("the model refused")
    assert run.tokens == sum((entry.tokens for entry in box.ledger), Tokens())


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_truncated_tool_call_is_not_done(rig, paper, model):
    box = await rig.serve(walk(2))
    box.inject("truncated_call")
    run = await rig.run(model)
    assert (run.status, len(paper.actions), rig.refusals) == ("answered", 1, [])
    assert any("cut off" in part.text for part in rig.model.requests[0].parts)


@pytest.mark.parametrize("model", HOSTED)
async def test_a_server_that_is_not_there_is_named(rig, model):
    box = await rig.serve([FINISH])
    spec = rig.spec(model)
    await box.__aexit__()
    run = await rig.ended((await rig.start_all([spec]))[0])
    assert (run.status, run.cost) == ("failed", 0)
    assert f"cannot connect to {box.url}" in run.reason


async def test_nothing_is_spent_while_the_database_cannot_be_written(rig, monkeypatch):
    monkeypatch.setattr("storage.writer.PATIENCE_SECONDS", 0.2)
    box = await rig.serve([NEXT])
    run = await rig.start()
    await until(lambda: run.calls >= 2)
    await rig.database.rows("PRAGMA max_page_count = 1")
    await rig.runner.wait()
    await rig.database.rows("PRAGMA max_page_count = 1000000")
    run = await rig.ended(run)
    assert run.status == "failed"
    assert "disk is full" in run.reason
    assert run.tokens == sum((entry.tokens for entry in box.ledger), Tokens())


@pytest.mark.parametrize(
    ("status", "message", "headers", "remedy", "wait"),
    [
        (429, "slow down", {"retry-after": "7"}, "back_off", 7),
        (429, "slow down", {"retry-after-ms": "250", "retry-after": "1"}, "back_off", 0.25),
        (429, "slow down", {"retry-after": "soon"}, "back_off", None),
        (500, "oops", {"x-should-retry": "false"}, "give_up", None),
        (500, "image input is not supported - hint: provide the mmproj", {}, "give_up", None),
        (400, "request (5033 tokens) exceeds the available context size (4096 tokens)", {}, "too_long", None),
        (401, "bad key", {}, "give_up", None),
    ],
)
def test_errors_are_told_apart(status, message, headers, remedy, wait):
    failure = from_error(status, {"error": {"message": message}}, headers)
    assert (failure.remedy, failure.wait) == (remedy, wait)
