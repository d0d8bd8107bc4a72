"""A call is priced as its response says that it was served."""

from decimal import Decimal

import pytest

from agent_core.config.settings import load_config
from agent_core.models.billing import bill
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.registry import api_for

SONNET, SOL, LOCAL = "anthropic:claude-sonnet-5-6", "openai:gpt-6.1-sol", "compatible:local"
# 10,000 tokens in and 1,000 out cost $0.03 on either hosted model.
COUNTS = {"input_tokens": 10_000, "output_tokens": 1000, "prompt_tokens": 10_000, "completion_tokens": 1000}
BYOK = {"cost": 0.001, "cost_details": {"upstream_inference_cost": 0.02}}


def billed(name, response, body=None):
    asked = look_up(parse_model(name), load_config())
    usage = COUNTS | response.get("usage", {})
    reading = api_for(asked.name.provider).read_response(response | {"usage": usage})
    return bill(asked, body or {}, reading.tokens, reading.served)


@pytest.mark.parametrize(
    ("name", "response", "cost"),
    [
        (SOL, {"service_tier": "default", "model": "gpt-6.1-sol-2026-10-01"}, "0.03"),
        (SOL, {"service_tier": "priority"}, "0.06"),
        (SOL, {"service_tier": "flex"}, "0.015"),
        (SONNET, {"usage": {"inference_geo": "global", "service_tier": "standard"}}, "0.03"),
        (SONNET, {"usage": {"inference_geo": "us"}}, "0.033"),
        ("anthropic:claude-opus-5-6", {"usage": {"speed": "fast", "inference_geo": "us"}}, "0.132"),
        ("openai:gpt-4o-mini", {"model": "gpt-4.1-2025-04-14"}, "0.028"),
        ("openai:gpt-4o", {"model": "gpt-4o-mini"}, "0.0021"),
        (LOCAL, {"usage": BYOK | {"is_byok": True}}, "0.021"),
        (LOCAL, {"usage": BYOK | {"is_byok": False}}, "0.001"),
        (LOCAL, {"usage": {"estimated_cost": 0.004}}, "0.004"),
        (LOCAL, {"usage": {"cost": {"total_cost": 0.006}}}, "0.006"),
        (LOCAL, {"usage": {"cost_in_usd_ticks": 70_000_000}}, "0.007"),
    ],
)
def test_what_the_response_states_is_priced(name, response, cost):
    found = billed(name, response)
    assert (found.cost, found.unpriced) == (Decimal(cost), ())


@pytest.mark.parametrize(
    ("name", "response", "named"),
    [
        (SOL, {"service_tier": "scale"}, "scale"),
        (SONNET, {"usage": {"service_tier": "priority"}}, "priority"),
        (SONNET, {"usage": {"inference_geo": "eu"}}, "eu"),
        (SOL, {"model": "their-own-model"}, "their-own-model"),
        (SOL, {"usage": {"input_tokens_details": {"audio_tokens": 50}}}, "audio"),
        (SOL, {"output": [{"type": "file_search_call"}]}, "file searches"),
    ],
)
def test_what_has_no_price_is_named_and_the_rest_still_counts(name, response, named):
    found = billed(name, response)
    assert found.cost == Decimal("0.03")
    assert [named in words for words in found.unpriced] == [True]


@pytest.mark.parametrize("usage", [{"cost": -1}, {"cost": float("nan")}, {"cost": True}, {"is_byok": True}])
def test_a_charge_that_is_no_amount_is_unknown(usage):
    assert billed(LOCAL, {"usage": {"cost": 0.001} | usage}).cost is None


def test_the_requests_terms_apply_only_where_the_response_states_none():
    asked = {"service_tier": "priority"}
    assert billed(SOL, {}, asked).cost == Decimal("0.06")
    assert billed(SOL, {"service_tier": "default"}, asked).cost == Decimal("0.03")


def test_configured_prices_hold_whatever_name_the_server_answers_with(configure):
    configure(f'[models."{SOL}"]\nprices = {{ input = 1, output = 1 }}')
    found = billed(SOL, {"model": "gpt-4.1"})
    assert (found.cost, found.unpriced) == (Decimal("0.011"), ())
    assert billed(SOL, {"service_tier": "priority"}).unpriced == ("service_tier 'priority'",)
