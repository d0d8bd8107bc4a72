"""The policies through the real SDKs, billed by the emulator."""

import time
from decimal import Decimal

import pytest

from agent_core.agent.cache_check import check_cache
from agent_core.agent.conversation import MARKERS_IGNORED, THINKING_LOST
from agent_core.analysis.whatif import what_if
from agent_core.config.settings import load_config
from agent_core.providers.registry import api_for
from agent_core.sandbox.model import Call, Reply
from policies.budget import TRIMMED
from policies.compaction import REQUEST
from storage.records import Limits
from tests.support.rig import ALL_APIS, FINISH, HOSTED, LOCAL, NEXT, SOL, SONNET, walk

pytestmark = pytest.mark.usefixtures("paper")


async def walked(rig, calls, model, sandbox=None, **settings):
    await rig.serve(walk(calls), **(sandbox or {}))
    run = await rig.run(model, **settings)
    assert (run.status, rig.refusals) == ("answered", [])
    return run


async def prompts(rig, run):
    reader = api_for(run.model.partition(":")[0]).prompt_reader()
    return [reader.read(body) for body in await rig.requests(run)]


def extends(new, old):
    return new.shared_blocks(old) == len(old.blocks)


@pytest.mark.parametrize("model", HOSTED)
async def test_a_prune_reads_up_to_its_anchor_and_is_the_only_miss(rig, model):
    run = await walked(rig, 45, model, policy="batch-20:1")
    calls = await rig.calls(run)
    pruned = [call for call in calls if call.pruned]
    assert [(call.n, call.pruned.screenshots) for call in pruned] == [(21, 20), (41, 20)]
    assert [(call.n, call.miss.cause) for call in calls if call.miss] == [(21, "pruned"), (41, "pruned")]
    assert pruned[1].tokens.cache_read > 20 * 1100
    for call in pruned:
        assert call.pruned.tokens_after == pytest.approx(call.tokens.prompt, rel=0.05)
        assert call.pruned.tokens_before > call.pruned.tokens_after + 20_000
    assert len(await rig.events(run, "prune")) == 2


@pytest.mark.parametrize("model", HOSTED)
async def test_the_controls_keep_their_faults(rig, model):
    baseline = await walked(rig, 12, model, policy="baseline")
    history_only = await walked(rig, 12, model, policy="history-only")
    assert {call.miss.cause for call in (await rig.calls(baseline))[2:]} == {"unmarked"}
    assert {call.miss.cause for call in (await rig.calls(history_only))[2:]} == {"pruned"}
    assert history_only.cost > baseline.cost


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize("policy", ["keep-all", "tail"])
async def test_ordinary_growth_is_no_miss(rig, model, policy):
    run = await walked(rig, 8, model, policy=policy)
    assert [(call.miss, call.pruned) for call in await rig.calls(run)] == [(None, None)] * 8
    images = [sum(part.is_image for part in request.parts) for request in rig.model.requests]
    assert images == ([1] * 8 if policy == "tail" else list(range(1, 9)))


async def test_no_byte_changes_when_the_clock_passes_midnight(rig, monkeypatch):
    real, script = time.time, walk(4)

    def a_day_later(request):
        if len(script.requests) == 1:
            monkeypatch.setattr(time, "time", lambda: real() + 86_400)
        return script(request)

    await rig.serve(a_day_later)
    run = await rig.run(policy="keep-all", limits=Limits(seconds=10**7))
    sent = await prompts(rig, run)
    assert len(sent) == 4
    assert all(map(extends, sent[1:], sent))


@pytest.mark.parametrize("model", ALL_APIS)
async def test_placeholders_stay_as_they_were(rig, model):
    run = await walked(rig, 20, model, policy="keep-all", history_budget=60_000)
    [trim] = [call.n for call in await rig.calls(run) if call.pruned]
    sent = (await prompts(rig, run))[trim - 1 :]
    assert len(sent) > 5
    assert TRIMMED in [block.text for block in sent[0].blocks]
    assert all(map(extends, sent[1:], sent))


async def test_lost_thinking_is_reported_once(rig):
    run = await walked(rig, 45, SONNET, policy="batch-20:1")
    assert await rig.events(run, "warning") == [THINKING_LOST]
    assert [call.pruned.thinking_blocks for call in await rig.calls(run) if call.pruned] == [20, 20]


async def test_notes_in_thinking_outlive_a_prune(rig):
    await rig.serve([*(Reply(calls=(NEXT,), thinking=f"Chart {n} is red.") for n in range(5)), FINISH])
    run = await rig.run(SONNET, policy="batch-3:1")
    said = [block.text for block in (await prompts(rig, run))[-1].blocks if block.role == "assistant"]
    assert rig.refusals == []
    assert [text for text in said if text.startswith("Chart")] == [f"Chart {n} is red." for n in range(5)]


async def test_openai_reasoning_is_replayed_across_a_prune(rig):
    run = await walked(rig, 6, SOL, policy="batch-3:1")
    assert sum(block.kind == "thinking" for block in (await prompts(rig, run))[-1].blocks) == 5


async def test_the_budget_is_lowered_to_fit_the_window(rig):
    run = await walked(rig, 3, "anthropic:claude-haiku-4-5", policy="keep-all")
    assert "lowered to 43" in (await rig.events(run, "choice"))[0]


@pytest.mark.parametrize(
    ("model", "word"), [(SOL, "tail"), (SONNET, "batches"), (LOCAL, "tail"), ("openai:gpt-5.5", "batches")]
)
async def test_auto_says_what_it_chose(rig, model, word):
    run = await walked(rig, 3, model)
    assert run.choice.startswith(word)


async def test_auto_falls_back_when_the_hits_do_not_come(rig):
    run = await walked(rig, 12, LOCAL, {"cache": "extend-only"})
    calls = await rig.calls(run)
    assert "no cache hits for tail" in run.choice
    assert [call.miss.cause for call in calls[1:4]] == ["provider"] * 3
    assert all(call.miss is None and call.tokens.cache_read for call in calls[5:])


@pytest.mark.parametrize("screenshots", ["every-step", "off"])
async def test_auto_goes_back_to_implicit_mode_when_markers_do_not_write(rig, screenshots):
    run = await walked(rig, 12, SOL, {"cache": "no-tool-markers"}, screenshots=screenshots)
    modes = [body["prompt_cache_options"]["mode"] for body in await rig.requests(run)]
    assert modes == ["explicit"] * 3 + ["implicit"] * 9
    assert "implicit mode" in run.choice
    assert await rig.events(run, "warning") == [MARKERS_IGNORED]
    assert all(call.miss is None and call.tokens.cache_share > 0.6 for call in (await rig.calls(run))[4:])


async def test_a_fixed_policy_only_warns_when_markers_do_not_write(rig):
    run = await walked(rig, 6, SOL, {"cache": "no-tool-markers"}, policy="tail")
    assert {body["prompt_cache_options"]["mode"] for body in await rig.requests(run)} == {"explicit"}
    (warning,) = await rig.events(run, "warning")
    assert warning.startswith(MARKERS_IGNORED)


async def test_auto_sends_the_least_to_a_server_that_caches_nothing(rig):
    run = await walked(rig, 9, SOL, {"cache": "off"})
    assert [choice.split()[0] for choice in await rig.events(run, "choice")] == ["tail:", "batches", "tail:"]


async def test_one_chance_miss_does_not_change_the_mode(rig):
    def forgetful(request):
        if len(script.requests) == 3:
            rig.box.advance(4000)
        return script(request)

    script = walk(7)
    await rig.serve(forgetful)
    run = await rig.run(SOL)
    assert [call.miss.cause for call in await rig.calls(run) if call.miss] == ["provider"]
    assert len(await rig.events(run, "choice")) == 1


@pytest.mark.parametrize("cache", ["on", "no-tool-markers"])
@pytest.mark.parametrize(("model", "script"), [(SONNET, ["ok"]), (SOL, [NEXT])], ids=["words", "calls"])
async def test_the_cache_check_has_the_shape_of_a_run(rig, monkeypatch, model, cache, script):
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "sk-not-a-real-key")
    await rig.serve(script, cache=cache)
    run = await check_cache(rig.writer, model, rig.spec(model).base_url, load_config())
    last = rig.model.requests[-1]
    assert (rig.refusals, run.calls) == ([], 3)
    assert "navigate" in last.tools
    assert any(part.call for part in last.parts) and any(part.is_image for part in last.parts)
    if cache == "on":
        assert run.status == "answered"
    else:
        assert "tool results are not being cached" in run.reason


async def test_auto_stays_under_a_price_tier(rig):
    def keep_going(request):
        is_asked = REQUEST in [part.text for part in request.news]
        return Reply(calls=(Call("finish", {"answer": "All so far."}),)) if is_asked else script(request)

    script = walk(100)
    await rig.serve(keep_going)
    run = await rig.run("anthropic:claude-haiku-5-5")
    assert run.answer == "42"
    assert await rig.events(run, "compaction")
    assert 60_000 < max(call.tokens.prompt for call in await rig.calls(run)) <= 100_000


async def test_a_server_without_cache_counters_is_not_shown_as_missing(rig):
    run = await walked(rig, 4, LOCAL, {"report_cache": False})
    assert (run.tokens.cache_share, run.cost) == (None, None)
    assert not any(call.miss for call in await rig.calls(run))


@pytest.mark.parametrize(("model", "length"), [(SONNET, 300), (SOL, 100)])
async def test_a_long_run_fits_a_200k_window_by_summaries_that_read_the_cache(rig, model, length, configure):
    def summarising(request):
        texts = [part.text for part in request.news]
        return Reply(f"I have done {len(steps)} steps.") if REQUEST in texts else Reply(calls=(step(),))

    def step():
        steps.append(NEXT if len(steps) < length - 1 else FINISH)
        return steps[-1]

    steps = []
    configure(f'[models."{model}"]\nwindow = 200000')
    await rig.serve(summarising, window=200_000)
    run = await rig.run(model, limits=Limits(steps=600, cost=Decimal(50)))
    summaries = [call for call in await rig.calls(run) if call.kind == "compaction"]
    assert (run.status, run.calls, rig.refusals) == ("answered", length + len(summaries), [])
    assert len(await rig.events(run, "compaction")) == len(summaries) >= length // 100
    assert all(call.cost and call.tokens.cache_share > 0.9 for call in summaries)


async def test_a_model_that_will_not_summarise_gets_its_history_trimmed(rig):
    run = await walked(rig, 25, SOL, history_budget=40_000)
    assert "no whole summary" in (await rig.events(run, "warning"))[0]
    assert any(call.pruned and call.pruned.chars for call in await rig.calls(run))


@pytest.mark.parametrize("model", HOSTED)
async def test_what_if_is_within_5_percent_of_really_running_each_policy(rig, model):
    conditions = [(policy, 480_000) for policy in ("baseline", "tail", "keep-all", "batch-10:1", "auto")]
    conditions += [(policy, 120_000) for policy in ("history-only", "batch-20:1")]
    runs = {key: await walked(rig, 36, model, policy=key[0], history_budget=key[1]) for key in conditions}
    for source in (("baseline", 480_000), ("tail", 480_000), ("batch-20:1", 120_000)):
        found = await what_if(rig.database, runs[source])
        guessed = {(one.policy, one.budget): one for one in found.outcomes}
        for key, run in runs.items():
            assert float(guessed[key].cost) == pytest.approx(float(run.cost), rel=0.05), (source, key)
            assert bool(guessed[key].dropped_chars) == (key[1] == 120_000)
        assert not (found.recommended.dropped_chars or found.recommended.loses_thinking)


async def test_what_if_prices_a_run_on_another_model(rig):
    on_sol, on_sonnet = [await walked(rig, 25, model, policy="batch-20:1") for model in (SOL, SONNET)]
    found = await what_if(rig.database, on_sol, SONNET)
    outcomes = {one.policy: one for one in found.outcomes if one.budget == found.budget}
    assert float(outcomes["batch-20:1"].cost) == pytest.approx(float(on_sonnet.cost), rel=0.05)
    assert outcomes["tail"].loses_thinking
