"""Replies of unusual shapes are read, and can be sent back."""

import json

import pytest

from agent_core.providers.chat import CHAT
from agent_core.providers.messages import MESSAGES
from agent_core.providers.responses import RESPONSES


def streamed(*deltas):
    assembler = CHAT.assembler()
    for delta in deltas:
        assembler.feed({"choices": [{"delta": delta}]})
    return assembler.response()


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def test_thinking_in_parts_is_kept_apart_from_the_plain_text_that_follows():
    contents = "", [thinking("Six ")], [thinking("sevens."), {"type": "text", "text": "4"}], "2", ""
    reading = CHAT.read_response(streamed(*({"content": content} for content in contents)))
    assert (reading.reply.text, reading.thinking) == ("42", "Six sevens.")
    sent_back = json.loads(reading.reply.parts[-1].json)["content"]
    assert sent_back == [thinking("Six sevens."), {"type": "text", "text": "42"}]


def test_reasoning_items_that_share_an_index_stay_apart():
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
    items = text | {"text": "Look "}, text | {"text": "it up"}, sealed | {"data": "a"}, sealed | {"data": "b"}
    [choice] = streamed(*({"reasoning_details": [item]} for item in items))["choices"]
    assert choice["message"]["reasoning_details"] == [text | {"text": "Look it up"}, *items[2:]]


def test_an_error_inside_a_choice_is_an_error():
    assembler = CHAT.assembler()
    assembler.feed({"choices": [{"delta": {}, "finish_reason": "error", "error": {"message": "Gone."}}]})
    assert (assembler.error, assembler.finished) == ({"message": "Gone."}, False)


def test_a_refusal_has_the_providers_reason():
    details = {"type": "refusal", "category": "cyber", "explanation": "It could do harm."}
    reading = MESSAGES.read_response({"stop_reason": "refusal", "stop_details": details})
    assert (reading.stop, reading.refusal) == ("refused", "cyber: It could do harm.")


@pytest.mark.parametrize("odd", [None, 7, "", ["click"]])
def test_a_call_with_odd_parts_is_made_of_strings_and_goes_back_under_the_same_id(odd):
    call = {"id": odd, "function": {"name": odd, "arguments": odd}}
    for api, response in (
        (CHAT, {"choices": [{"message": {"tool_calls": [call, {"function": odd}]}}]}),
        (MESSAGES, {"content": [{"type": "tool_use", "id": odd, "name": odd, "input": odd}] * 2}),
        (
            RESPONSES,
            {"output": [{"type": "function_call", "call_id": odd, "name": odd, "arguments": odd}] * 2},
        ),
    ):
        reply = api.read_response(response).reply
        assert [(one.name, type(one.arguments)) for one in reply.calls] == [("unnamed", str)] * 2
        assert reply.calls[0].id != reply.calls[1].id
        assert all(one.id in "".join(part.json for part in reply.parts) for one in reply.calls)
