import asyncio

import pytest

from agent_core.sandbox.model import Call, Scripted
from agent_core.sandbox.server import PROVIDERS
from tests.agent_core.sandbox.clients import LONG, talking, until

every_api = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.mark.parametrize(
    ("provider", "lifetime"), [("anthropic", 300), ("openai", 1800), ("compatible", 300)]
)
async def test_an_entry_expires_by_the_sandbox_clock(provider, lifetime):
    async with talking(provider) as talk:
        hits = []
        for idle in (0, lifetime - 100, lifetime - 100, lifetime):
            talk.box.advance(idle)
            hits.append((await talk.read()).tokens.cache_read > 0)
    assert hits == [False, True, True, False]


@pytest.mark.parametrize(
    ("provider", "long"),
    [
        ("anthropic", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}),
        ("openai", {"prompt_cache_options": {"ttl": "12h"}}),
    ],
)
async def test_a_long_lifetime_is_reported_and_lasts(provider, long):
    async with talking(provider) as talk:
        first = (await talk.read(**long)).tokens
        talk.box.advance(3000)
        assert first.cache_write_long == first.prompt == (await talk.read(**long)).tokens.cache_read


async def test_each_model_and_each_cache_key_has_its_own_cache():
    async with talking("openai") as talk:
        changes = [{}, {"prompt_cache_key": "a"}, {"model": "gpt-6-sol"}, {"prompt_cache_key": "a"}]
        hits = [(await talk.read(**change)).tokens.cache_read > 0 for change in changes]
    assert hits == [False, False, False, True]


async def test_an_entry_is_not_readable_before_its_response_has_begun():
    async with talking("anthropic", latency=200) as talk:
        waiting = asyncio.create_task(talk.create())
        await until(lambda: talk.box.ledger)
        talk.box.latency = 0
        early = await talk.read()
        waiting.cancel()
        await until(lambda: talk.box.ledger[0].hung_up)
    assert (early.tokens.cache_read, early.tokens.cache_write) == (0, early.tokens.prompt)


@pytest.mark.parametrize(
    ("provider", "prewarm"),
    [("anthropic", {"max_tokens": 0}), ("openai", {"prompt_cache_options": {"prewarm": True}})],
)
async def test_prewarming_writes_and_says_nothing(provider, prewarm):
    async with talking(provider) as talk:
        first, second = await talk.read(**prewarm), await talk.read()
    assert (first.tokens.output, first.reply.parts) == (0, ())
    assert second.tokens.cache_read == first.tokens.cache_write > 0


@every_api
async def test_with_the_cache_off_everything_is_plain_input(provider):
    async with talking(provider, cache="off") as talk:
        tokens = [(await talk.read()).tokens for _ in range(2)][-1]
    assert (tokens.uncached, tokens.cache_share) == (tokens.prompt, 0)


@every_api
async def test_a_server_may_cache_and_not_say_so(provider):
    async with talking(provider, report_cache=False) as talk:
        tokens = [(await talk.read()).tokens for _ in range(2)][-1]
    assert tokens.cache_share is None
    assert tokens.prompt == talk.box.ledger[1].tokens.cache_read


@pytest.mark.parametrize(("mode", "hits_after_edit"), [("on", True), ("extend-only", False)])
async def test_an_extend_only_cache_loses_all_when_the_tail_changes(mode, hits_after_edit):
    async with talking("compatible", cache=mode, model=Scripted([Call("click")])) as talk:
        await talk.step()
        assert (await talk.read()).tokens.cache_read > 0
        talk.history[-1]["content"] = "Another result."
        assert ((await talk.read()).tokens.cache_read > 0) == hits_after_edit


async def test_anthropic_diagnostics_name_what_changed():
    async with talking("anthropic") as talk:
        first = await talk.read(diagnostics={"previous_message_id": None})

        async def reason(previous=first.id, **change):
            reading = await talk.read(diagnostics={"previous_message_id": previous}, **change)
            return reading.diagnostics and reading.diagnostics["cache_miss_reason"]["type"]

        assert await reason() is None
        assert await reason(model="claude-opus-5-6") == "model_changed"
        assert await reason(tools=[]) == "tools_changed"
        assert await reason(system=LONG + "Now.") == "system_changed"
        assert await reason(messages=[{"role": "user", "content": "Other."}]) == "messages_changed"
        assert await reason(tool_choice={"type": "none"}) == "unavailable"
        assert await reason("msg_unknown") == "previous_message_not_found"


async def test_openai_diagnostics_name_what_changed():
    async with talking("openai") as talk:
        first = await talk.read()

        async def reason(previous=first.id, **change):
            reading = await talk.read(prompt_cache_options={"comparison_response_id": previous}, **change)
            return reading.diagnostics.get("reason", reading.diagnostics["type"])

        assert await reason() == "cache_hit"
        assert await reason(prompt_cache_key="k") == "prompt_cache_key_changed"
        assert await reason(reasoning={"effort": "low"}) == "reasoning_effort_changed"
        assert await reason(tools=[]) == "tools_changed"
        assert await reason(input="Other.") == "input_changed"
        assert await reason("resp_unknown") == "comparison_response_not_found"
