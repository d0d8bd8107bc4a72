from dataclasses import replace
from decimal import Decimal

import aiohttp
import pytest

from agent_core.models.families import traits_by_name
from agent_core.providers.messages import MESSAGES
from agent_core.sandbox.server import Sandbox
from policies.cache_rules import PromptCache
from tests.agent_core.providers.recordings import recording

# Uncached, written, read and output tokens, call by call.
COUNTERS = {
    "01": [(3, 5169, 0, 72), (1, 101, 5169, 71), (1, 99, 5270, 6)],
    "02": [(3, 9699, 0, 7), (3, 0, 9699, 7)],
    "03": [(819, 0, 0, 81), (7, 1069, 0, 60), (6, 85, 1069, 110)],
    "04": [(3, 0, 1111, 406), (3, 418, 1111, 33)],
    "07": [(8, 4012, 0, 5), (8, 0, 4012, 5)],
    "08": [(115, 0, 4480, 5), (115, 0, 4480, 5), (142, 0, 4480, 5)],
    "10": [(8, 4012, 0, 5), (8, 0, 4012, 5)],
}


def provider_of(exchange):
    return "anthropic" if exchange.api is MESSAGES else "openai"


def simulate(exchanges):
    """Our token estimates are scaled to the recorded prompt sizes, since the rules are what is on trial."""
    model = exchanges[0].request["model"]
    cache = PromptCache(traits_by_name(model).cache)
    charges = []
    for now, exchange in enumerate(exchanges):
        prompt = exchange.api.prompt_reader().read(exchange.request)
        scale = exchange.reading.tokens.prompt / prompt.tokens
        blocks = tuple(replace(block, tokens=round(block.tokens * scale)) for block in prompt.blocks)
        charges.append(cache.charge(replace(prompt, blocks=blocks), now))
    return charges


def pattern(tokens):
    return [(each.cache_read > 0, each.cache_write > 0, each.cache_write_long > 0) for each in tokens]


def simulated_pattern(charges):
    return [(charge.read > 0, charge.write > 0, charge.write_long > 0) for charge in charges]


@pytest.mark.parametrize("number", COUNTERS)
def test_the_usage_readers_give_the_recorded_counters(number):
    read = [exchange.reading.tokens for exchange in recording(number)]
    assert [(t.uncached, t.cache_write, t.cache_read, t.output) for t in read] == COUNTERS[number]
    assert all(tokens.cache_reported for tokens in read)


def test_a_stream_keeps_the_split_of_lifetimes_from_its_first_event():
    tokens = recording("02")[0].reading.tokens
    assert (tokens.cache_write_long, tokens.cache_write - tokens.cache_write_long) == (9362, 337)


def test_a_stated_charge_is_read_exactly():
    assert [each.reading.served.charge for each in recording("10")] == [
        Decimal("0.025265"),
        Decimal("0.002196"),
    ]


def test_recorded_replies_are_read():
    assert [len(exchange.reading.reply.calls) for exchange in recording("01")] == [1, 1, 0]
    assert recording("08")[0].reading.reply.text == "cache probe ready"


@pytest.mark.parametrize("number", ["01", "02", "03", "07", "10"])
def test_the_rules_hit_and_miss_as_the_provider_did_from_a_cold_start(number):
    exchanges = recording(number)
    assert simulated_pattern(simulate(exchanges)) == pattern(each.reading.tokens for each in exchanges)


@pytest.mark.parametrize("number", ["04", "08"])
def test_a_recording_that_starts_warm_matches_once_its_first_call_has_been_made(number):
    exchanges = recording(number)
    charges = simulate([exchanges[0], *exchanges])[1:]
    assert simulated_pattern(charges) == pattern(each.reading.tokens for each in exchanges)


def test_an_older_gpt_model_rounds_its_reads_as_recorded():
    exchanges = recording("08")
    assert [charge.read for charge in simulate([exchanges[0], *exchanges])[1:]] == [4480] * 3


@pytest.mark.parametrize("number", COUNTERS)
async def test_the_emulator_accepts_what_the_provider_accepted(number):
    exchanges = recording(number)
    async with Sandbox() as box, aiohttp.ClientSession() as session:
        for exchange in exchanges:
            url = box.base_url(provider_of(exchange)) + exchange.api.path
            async with session.post(url, json=exchange.request) as response:
                assert response.status == 200, await response.text()
    if number in ("01", "02", "07", "10"):  # cold, and far enough above the minimum for an estimate
        assert pattern(e.tokens for e in box.ledger) == pattern(each.reading.tokens for each in exchanges)
