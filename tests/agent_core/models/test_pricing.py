from decimal import Decimal

import pytest

from agent_core.config.settings import Config, load_config
from agent_core.providers.lookup import look_up, parse_model
from storage.records import Tokens
from tests.agent_core.providers.recordings import recording


def prices(name, config=None, base_url=None):
    return look_up(parse_model(name), config or Config(), base_url).prices


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("anthropic:claude-sonnet-5-6", "2 10 0.1 2.5 4"),
        ("anthropic:claude-opus-5-6", "4 20 0.2 5 8"),
        ("anthropic:claude-fable-5-2", "8 40 0.2 10 16"),
        ("openai:gpt-6.1-sol", "2 10 0.1 2.5 5"),
        ("openai:gpt-5.5", "5 30 0.5 5 5"),
    ],
)
def test_rates_are_the_published_ones(name, rates):
    base = prices(name).base
    found = [base.input, base.output, base.cache_read, base.cache_write, base.cache_write_long]
    assert found == list(map(Decimal, rates.split()))


def test_m3_each_lifetime_is_written_at_its_own_price():
    tokens = Tokens(cache_write=100_000, cache_write_long=60_000)
    assert prices("anthropic:claude-sonnet-5-6").cost(tokens) == Decimal("0.24") + Decimal("0.10")


def test_m4_the_write_rate_replaces_the_input_rate():
    assert prices("openai:gpt-6.1-sol").cost(Tokens(cache_write=100_000)) == Decimal("0.25")


def test_m4_a_recorded_bill_is_met_exactly():
    for exchange in recording("10"):
        model = exchange.response["model"].removeprefix("openai/")
        assert prices(f"openai:{model}").cost(exchange.reading.tokens) == exchange.reading.served.charge


def test_a_prompt_past_the_tier_reprices_the_whole_call():
    sol = prices("openai:gpt-6.1-sol")
    assert sol.cost(Tokens(cache_read=272_000, output=1000)) == Decimal("0.0272") + Decimal("0.01")
    assert sol.cost(Tokens(1, 272_000, output=1000)) == Decimal("0.000004") + Decimal("0.0544") + Decimal(
        "0.015"
    )


def test_a_hosted_models_name_on_your_own_server_has_no_price():
    assert prices("compatible:gpt-6.1-sol", base_url="http://127.0.0.1:9/v1") is None


def test_a_gateways_name_for_a_new_model_is_priced():
    assert (
        prices("compatible:anthropic/claude-sonnet-5.6", base_url="https://openrouter.ai/api/v1").base.input
        == 2
    )


def test_the_config_overrides_and_extends_the_table(configure):
    configure(
        '[models."openai:gpt-6.1-sol"]\nprices = { input = 1, output = 3, cache_read = 0.1 }\n'
        "long_context = { above = 1000, input = 2, output = 6 }"
    )
    mine = prices("openai:gpt-6.1-sol", load_config())
    assert mine.cost(Tokens(100, 500, 400, 100)) == Decimal("0.00085")
    assert mine.cost(Tokens(cache_read=2000)) == Decimal("0.004")
