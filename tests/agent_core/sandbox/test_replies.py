import json

import pytest

from agent_core.sandbox.model import Call, Part, Reply, Scripted
from agent_core.sandbox.server import PROVIDERS
from tests.agent_core.sandbox.clients import API_ERRORS, LONG, talking

CLICK = Call("click", {"ref": "e1", "note": "é"})
every_api = pytest.mark.parametrize("provider", PROVIDERS)


@every_api
async def test_a_tool_loop_reads_what_the_last_call_sent_and_the_ledger_agrees(provider):
    async with talking(provider, model=Scripted([Reply("Going.", (CLICK, Call("back")))])) as talk:
        readings = [await talk.step(LONG) for _ in range(3)]
    assert [reading.tokens for reading in readings] == [entry.tokens for entry in talk.box.ledger]
    assert [reading.id for reading in readings] == [entry.response_id for entry in talk.box.ledger]
    assert [r.tokens.cache_read for r in readings] == [0, *(r.tokens.prompt for r in readings[:2])]
    assert [json.loads(call.arguments) for call in readings[2].reply.calls] == [CLICK.arguments, {}]


@every_api
async def test_the_model_sees_the_same_conversation_through_every_api(provider):
    script = Scripted([Reply("Going.", (CLICK,))])
    async with talking(provider, model=script) as talk:
        await talk.step("A page.")
        await talk.step()
    seen = script.requests[1]
    assert (seen.system, seen.tools, seen.news) == (LONG, ("click",), (Part("tool", "A page."),))
    assert seen.parts[:2] == (Part("user", "Begin."), Part("assistant", "Going."))
    assert json.loads(seen.parts[2].call.json) == CLICK.arguments


@every_api
async def test_a_stream_assembles_into_the_unstreamed_reply(provider):
    async with talking(provider, model=Scripted([Reply("Going on.", (CLICK,))]), cache="off") as talk:
        whole, assembler = await talk.read(), await talk.stream()
    streamed = talk.api.read_response(assembler.response())
    assert assembler.finished
    assert (streamed.reply.text, streamed.tokens, streamed.stop) == ("Going on.", whole.tokens, "complete")
    assert json.loads(streamed.reply.calls[0].arguments) == CLICK.arguments
    assert len(streamed.reply.parts) == len(whole.reply.parts)


async def test_anthropic_stream_helper():
    async with talking("anthropic", model=Scripted([Reply("Going.", (CLICK,), "Hmm.")])) as talk:
        thinking = {"type": "adaptive", "display": "summarized"}
        async with talk.client.messages.stream(**talk.body, thinking=thinking) as stream:
            message = await stream.get_final_message()
            assert stream.response.headers["x-cachewatch-simulated"] == "1"
    thought, text, call = message.content
    assert (thought.thinking, text.text, call.input) == ("Hmm.", "Going.", CLICK.arguments)
    assert message.stop_reason == "tool_use"


async def test_responses_stream_helper():
    async with (
        talking("openai", model=Scripted([Reply("Going.", (CLICK,), "Hmm.")])) as talk,
        talk.client.responses.stream(**talk.body, reasoning={"summary": "auto"}) as stream,
    ):
        response = await stream.get_final_response()
    reasoning, _, call = response.output
    assert (reasoning.summary[0].text, response.output_text, call.arguments) == ("Hmm.", "Going.", CLICK.json)
    type(response).model_validate(response.to_dict())


async def test_chat_stream_helper_gets_no_usage_unless_it_asks():
    async with (
        talking("compatible", model=Scripted([Reply("Going.", (CLICK,))])) as talk,
        talk.client.chat.completions.stream(**talk.body) as stream,
    ):
        completion = await stream.get_final_completion()
    message = completion.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Going.", CLICK.json)
    assert completion.usage is None


async def test_a_stored_response_is_continued_by_its_id():
    async with talking("openai", model=Scripted([CLICK, "Done."])) as talk:
        first, unstored = await talk.read(store=True), await talk.read()
        output = {"type": "function_call_output", "call_id": first.reply.calls[0].id, "output": "A page."}
        second = await talk.read(previous_response_id=first.id, input=[output])
        with pytest.raises(API_ERRORS) as caught:
            await talk.read(previous_response_id=unstored.id)
    assert second.tokens.cache_read == first.tokens.prompt
    assert caught.value.code == "previous_response_not_found"


@pytest.mark.parametrize(
    ("provider", "limit"),
    [("anthropic", "max_tokens"), ("openai", "max_output_tokens"), ("compatible", "max_completion_tokens")],
)
async def test_the_output_limit_cuts_a_reply_short(provider, limit):
    async with talking(provider, model=Scripted([Call("finish", {"answer": "é" * 500})])) as talk:
        reading = talk.api.read_response((await talk.stream(**{limit: 40})).response())
    assert (reading.stop, reading.tokens.output) == ("truncated", 40)
    assert reading.reply.calls[0].arguments.endswith("éé")


async def test_a_reply_stops_at_the_end_of_the_window():
    async with talking("anthropic", model=Scripted([LONG]), window=1700) as talk:
        response = await talk.create()
    assert response["stop_reason"] == "model_context_window_exceeded"
    assert talk.box.ledger[0].tokens.total == 1700


@every_api
async def test_malformed_arguments_are_streamed_as_scripted(provider):
    async with talking(provider, model=Scripted([Call("click", "{ref: oops")])) as talk:
        reading = talk.api.read_response((await talk.stream()).response())
    assert reading.reply.calls[0].arguments == "{ref: oops"


@pytest.mark.parametrize(
    ("provider", "model", "thinks"),
    [
        ("anthropic", "claude-sonnet-5-6", True),
        ("anthropic", "claude-haiku-4-5", False),
        ("openai", "gpt-6.1-sol", True),
        ("openai", "gpt-4o-mini", False),
    ],
)
async def test_only_models_that_think_send_thinking(provider, model, thinks):
    async with talking(provider, model=Scripted(["Hello."])) as talk:
        reading = await talk.read(model=model)
    assert reading.reply.parts[0].is_thinking == thinks
    assert reading.thinking == ""
