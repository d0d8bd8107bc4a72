import aiohttp
import anthropic
import pytest

from agent_core.providers.registry import api_for
from agent_core.sandbox.model import Call, Scripted
from agent_core.sandbox.server import PROVIDERS, Sandbox
from tests.agent_core.sandbox.clients import API_ERRORS, MARK, MODELS, png, talking

TEXT = {"type": "text", "text": "Hello"}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
USE = {"type": "tool_use", "id": "t1", "name": "click", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "Done."}
CALL = {"type": "function_call", "call_id": "c1", "name": "click", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "Done."}
HELLO = {"role": "user", "content": "Hello"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "back", "arguments": ""}}]}
CHAT_RESULT = {"role": "tool", "tool_call_id": "c1", "content": "Done."}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def image(width=8, height=8):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": png(width, height)},
    }


def turns(*contents):
    return {
        "messages": [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)]
    }


MESSAGES_CASES = [
    ("maximum of 4", turns([TEXT | MARK] * 5)),
    ("Found 5", turns([TEXT | MARK] * 4 + [TEXT]) | MARK),
    ("another ttl", turns([TEXT | HOUR]) | MARK),
    ("must not come after", turns([TEXT | MARK, TEXT | HOUR])),
    ("cannot be set on thinking", turns("Hi", [{"type": "thinking", **MARK}, TEXT], "Hi")),
    ("within `tool_result", turns("Hi", [USE], [RESULT | {"content": [TEXT | MARK]}])),
    ("must be type `text`", turns("Hi", [USE], [RESULT | {"content": [image()], "is_error": True}])),
    ("without `tool_result`", turns("Hi", [USE], "Hi")),
    ("without `tool_result`", turns("Hi", [USE], [TEXT, RESULT])),
    ("unexpected `tool_use_id`", turns([RESULT])),
    ("must be unique", turns("Hi", [USE], [RESULT], [USE], [RESULT])),
    ("valid dictionary", turns("Hi", [USE | {"input": "{"}], [RESULT])),
    ("non-empty content", turns("Hi", [], "Hi")),
    ("non-whitespace", turns(" ")),
    ("tool_choice", {"tool_choice": {"type": "any"}}),
    ("always thinks", {"thinking": {"type": "disabled"}}),
    ("prefill", turns("Hi", "Well")),
    ("sampling", {"temperature": 0}),
    ("max_tokens: 0", {"max_tokens": 0, "stream": True}),
    ("8000 pixels", turns([image(8, 8001)])),
    ("Too many images", turns([image()] * 101) | {"model": "claude-haiku-4-5"}),
    (
        "Invalid `signature`",
        turns("Hi", [{"type": "thinking", "thinking": "", "signature": "x"}, TEXT], "Hi"),
    ),
]
RESPONSES_CASES = [
    ("No tool output", {"input": [HELLO, CALL]}),
    ("No tool call", {"input": [HELLO, OUTPUT]}),
    ("required following item", {"input": [HELLO, {"type": "reasoning", "id": "rs_1"}, HELLO]}),
    ("empty array", {"input": [{"role": "user", "content": []}]}),
    (
        "Supported values",
        {"input": [{"role": "assistant", "content": [{"type": "input_text", "text": "Hi"}]}]},
    ),
    ("cannot be set there", {"input": [HELLO, CALL, OUTPUT | BREAKPOINT]}),
    (
        "cannot be set there",
        {"input": [{"role": "assistant", "content": [{"type": "output_text", **BREAKPOINT}]}]},
    ),
    (">= 16", {"max_output_tokens": 15}),
    ("cache ttl", {"prompt_cache_options": {"ttl": "1h"}}),
]
CHAT_CASES = [
    ("must be followed", {"messages": [HELLO, CHAT_CALL, HELLO, CHAT_RESULT]}),
    ("must answer", {"messages": [HELLO, CHAT_RESULT]}),
    ("only allowed", {"messages": [HELLO, CHAT_CALL, CHAT_RESULT | {"content": [{"type": "image_url"}]}]}),
    ("neither content", {"messages": [HELLO, {"role": "assistant", "content": None}]}),
]
CASES = {"anthropic": MESSAGES_CASES, "openai": RESPONSES_CASES, "compatible": CHAT_CASES}


async def post(provider, **sent):
    async with (
        Sandbox() as box,
        aiohttp.ClientSession() as session,
        session.post(box.base_url(provider) + api_for(provider).path, **sent) as response,
    ):
        assert response.headers["x-cachewatch-simulated"] == "1"
        (entry,) = box.ledger
        assert not entry.billed
        assert entry.refused == (await response.json())["error"]["message"]
        return response.status, entry.refused


@pytest.mark.parametrize(
    ("provider", "reason", "changes"),
    [(provider, *case) for provider, cases in CASES.items() for case in cases],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_broken_rule_is_refused_unbilled(provider, reason, changes):
    body = {"model": MODELS[provider], "max_tokens": 100, api_for(provider).history_field: [HELLO]}
    status, message = await post(provider, json=body | changes)
    assert status == 400
    assert reason in message


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    "data", [b"{", b"[]", b'{"model": "m", "max_tokens": 20, "messages": [1], "input": [1]}']
)
async def test_a_malformed_body_gets_a_400(provider, data):
    assert (await post(provider, data=data))[0] == 400


async def test_a_body_over_the_limit_gets_a_413():
    async def chunks():
        for _ in range(33):
            yield b" " * 1_000_000

    assert (await post("anthropic", data=chunks()))[0] == 413


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_prompt_over_the_window_is_refused(provider):
    async with talking(provider, window=1000) as talk:
        with pytest.raises(API_ERRORS, match=r"prompt is too long|exceeds the context window"):
            await talk.create()


async def test_the_twenty_first_image_lowers_the_size_limit():
    async with talking("anthropic") as talk:
        await talk.create(**turns([image(2001, 8)] + [image()] * 19))
        with pytest.raises(anthropic.BadRequestError) as caught:
            await talk.create(**turns([image(2001, 8)] + [image()] * 20))
    assert caught.value.details.paths == ["messages.0.content.0"]


async def test_a_call_needs_the_reasoning_that_it_was_made_with():
    async with talking("openai", model=Scripted([Call("click")])) as talk:
        await talk.step()
        task, reasoning, call, output = talk.history
        with pytest.raises(API_ERRORS, match="required 'reasoning' item"):
            await talk.create(input=[task, call, output])
        with pytest.raises(API_ERRORS, match="`store` is false"):
            await talk.create(input=[task, reasoning | {"encrypted_content": None}, call, output])
        del call["id"]
        assert (await talk.read(input=[task, call, output])).stop == "complete"


async def test_new_gpt_models_take_tools_only_through_responses():
    async with talking("openai") as talk:
        tools = [{"type": "function", "function": {"name": "click"}}]
        await talk.client.chat.completions.create(model="gpt-5.6-sol", messages=[HELLO], tools=tools)
        with pytest.raises(API_ERRORS, match="Use /v1/responses"):
            await talk.client.chat.completions.create(model="gpt-6.1-sol", messages=[HELLO], tools=tools)
