import pytest

from agent_core.providers.chat import CHAT
from agent_core.providers.chat import reader as chat
from agent_core.providers.messages import MESSAGES
from agent_core.providers.messages import reader as messages
from agent_core.providers.responses import reader as responses
from storage.records import Tokens


def test_anthropic_counters_add_up_to_the_prompt():
    usage = {"input_tokens": 5, "cache_read_input_tokens": 128_955, "cache_creation_input_tokens": 1253}
    assert messages.read_usage(usage).prompt == 130_213


@pytest.mark.parametrize(
    "tokens",
    [
        responses.read_usage({"input_tokens": 17_903, "input_tokens_details": {"cached_tokens": 17_817}}),
        chat.read_usage({"prompt_tokens": 17_903, "prompt_tokens_details": {"cached_tokens": 17_817}}),
        chat.read_usage({"prompt_tokens": 17_903, "prompt_cache_hit_tokens": 17_817}),
        chat.read_usage({"prompt_tokens": 17_903}, {"cache_n": 17_817, "prompt_n": 86}),
    ],
    ids=["responses", "chat", "deepseek", "llama.cpp"],
)
def test_openai_style_counters_include_the_cached_tokens(tokens):
    assert tokens == Tokens(uncached=86, cache_read=17_817, cache_reported=True)


@pytest.mark.parametrize(
    "tokens",
    [
        messages.read_usage({"input_tokens": 9, "cache_read_input_tokens": None}),
        responses.read_usage({"input_tokens": 9}),
        chat.read_usage({"prompt_tokens": 9, "prompt_tokens_details": None}),
    ],
)
def test_missing_cache_counters_are_not_a_share_of_zero(tokens):
    assert (tokens.prompt, tokens.cache_share) == (9, None)


def test_later_stream_counters_replace_earlier_ones_unless_null():
    split = {"ephemeral_1h_input_tokens": 60, "ephemeral_5m_input_tokens": 40}
    first = {
        "input_tokens": 3,
        "output_tokens": 1,
        "cache_creation_input_tokens": 100,
        "cache_creation": split,
    }
    assembler = MESSAGES.assembler()
    assembler.feed({"type": "message_start", "message": {"usage": first}})
    for output in (4, 7):
        later = {"input_tokens": None, "cache_creation_input_tokens": 100, "output_tokens": output}
        assembler.feed({"type": "message_delta", "delta": {}, "usage": later})
    assert messages.read_response(assembler.response()).tokens == Tokens(3, 0, 100, 7, 60, True)


def test_a_server_side_compaction_is_counted_beside_the_top_level_usage():
    iterations = [{"type": "compaction", "input_tokens": 900}, {"type": "message", "input_tokens": 20}]
    reading = messages.read_response({"usage": {"input_tokens": 20, "iterations": iterations}})
    assert (reading.tokens.prompt, [side.tokens.prompt for side in reading.served.side_usage]) == (20, [900])


def test_unknown_fields_of_a_streamed_chat_call_are_kept_for_replay():
    signed = {"index": 0, "id": "c", "function": {"name": "back"}, "extra_content": {"signature": "abc"}}
    assembler = CHAT.assembler()
    for call in (signed, {"index": 0, "function": {"arguments": "{}"}}):
        assembler.feed({"choices": [{"delta": {"tool_calls": [call]}}]})
    reading = chat.read_response(assembler.response())
    assert '"extra_content":{"signature":"abc"}' in reading.reply.parts[0].json
    assert (reading.reply.calls[0].arguments, reading.tokens, assembler.finished) == ("{}", None, False)
