"""Runs against servers that depart from their API as real ones do."""

from decimal import Decimal

import pytest

from agent_core.sandbox.quirks import Quirks
from storage.records import Limits
from tests.support.rig import ALL_APIS, FINISH, LOCAL, NEXT, SOL, SONNET, walk

pytestmark = pytest.mark.usefixtures("paper")
GATEWAY_GPT, GATEWAY_CLAUDE = "compatible:openai/gpt-6.1-sol", "compatible:anthropic/claude-sonnet-5.6"


async def run_with(rig, model, calls=4, screenshots="every-step", **quirks):
    await rig.serve(walk(calls), quirks=Quirks(**quirks))
    run = await rig.run(model, screenshots=screenshots)
    assert run.answer == "42", run.reason
    return run


def reads_the_call_before(rig):
    before, last = (entry.tokens for entry in rig.box.ledger[-2:])
    return last.cache_read > before.prompt * 0.7


@pytest.mark.parametrize(
    ("model", "refused"),
    [
        (SONNET, ("diagnostics",)),
        (SOL, ("prompt_cache_key", "prompt_cache_options", "prompt_cache_breakpoint")),
        (GATEWAY_GPT, ("max_completion_tokens", "prompt_cache_breakpoint")),
        (LOCAL, ("max_tokens", "stream_options", "reasoning")),
    ],
)
async def test_each_refused_field_costs_one_unbilled_request_and_is_named(rig, model, refused):
    quirks = {"refuses": refused, "reply_fields": {"reasoning": "Hm."}, "wraps_errors": model == GATEWAY_GPT}
    run = await run_with(rig, model, calls=5, **quirks)
    warnings = " ".join(await rig.events(run, "warning"))
    assert len(rig.refusals) == len(refused)
    assert all(f"does not take {name}" in warnings for name in refused)
    assert reads_the_call_before(rig)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_text_only_model_goes_on_without_screenshots(rig, model):
    run = await run_with(rig, model, text_only=True)
    assert len(rig.refusals) == 1
    assert any("without screenshots" in text for text in await rig.events(run, "warning"))
    assert not any(call.miss or call.pruned for call in await rig.calls(run))


async def test_what_a_run_has_learnt_outlasts_a_resume(rig):
    quirks = Quirks(refuses=("max_tokens",), text_only=True, most_output=4096)
    await rig.serve([NEXT] * 3 + [FINISH], quirks=quirks)
    run = await rig.run(LOCAL, limits=Limits(steps=5))
    assert (run.status, len(rig.refusals)) == ("limit", 3)
    run = await rig.resume(run, Limits(steps=20))
    assert (run.answer, len(rig.refusals)) == ("42", 3)


@pytest.mark.parametrize(
    ("model", "quirks", "refusals"),
    [
        (GATEWAY_GPT, {}, 0),
        (GATEWAY_CLAUDE, {}, 0),
        (GATEWAY_CLAUDE, {"screenshots": "off"}, 0),
        (GATEWAY_CLAUDE, {"marks_tool_messages": True, "screenshots": "off"}, 1),
        (LOCAL, {"reply_fields": {"channel": "analysis"}, "refuses": ("channel",)}, 0),
        (LOCAL, {"reply_fields": {"reasoning_content": ""}, "needs_reasoning": True}, 0),
        (LOCAL, {"needs_reasoning": True}, 1),
        (LOCAL, {"signs_calls": True}, 0),
        (LOCAL, {"thinks_in_parts": True}, 0),
    ],
)
async def test_a_gateways_or_a_servers_own_ways_keep_the_cache(rig, model, quirks, refusals):
    await run_with(rig, model, calls=5, **quirks)
    assert len(rig.refusals) == refusals
    assert reads_the_call_before(rig)


async def test_an_error_behind_a_gateway_is_the_runs_reason(rig):
    await rig.serve([FINISH], quirks=Quirks(refuses=("tools",), wraps_errors=True))
    run = await rig.run(LOCAL)
    assert (run.status, len(rig.refusals)) == ("failed", 1)
    assert "property 'tools' is unsupported" in run.reason


async def test_a_refusal_gives_the_providers_reason(rig):
    (await rig.serve([FINISH])).inject("refusal")
    assert "A simulated refusal." in (await rig.run(SONNET)).reason


@pytest.mark.parametrize(
    ("model", "states", "factor"),
    [
        (SOL, {"service_tier": "priority"}, 2),
        (SONNET, {"usage": {"inference_geo": "us"}}, Decimal("1.1")),
        (SONNET, {"model": "claude-opus-5-6"}, 2),
    ],
)
async def test_a_run_is_priced_as_served(rig, model, states, factor):
    run = await run_with(rig, model, states=states)
    used = run.tokens
    standard = used.uncached * 20 + used.cache_read + used.cache_write * 25 + used.output * 100
    assert (run.cost, run.estimated) == (Decimal(standard) / 10**7 * factor, False)
    answered = f"anthropic:{states['model']}" if "model" in states else model
    assert {call.model for call in await rig.calls(run)} == {answered}


async def test_the_limit_holds_at_the_prices_last_served(rig):
    await rig.serve([NEXT], quirks=Quirks(states={"model": "gpt-6-astra"}), cache="off")
    run = await rig.run("openai:gpt-6-luna", limits=Limits(cost=Decimal("0.5")))
    assert run.status == "limit"
    assert Decimal("0.1") < run.cost <= Decimal("0.5")
