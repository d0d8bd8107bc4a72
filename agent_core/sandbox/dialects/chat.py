"""Chat Completions, at OpenAI and at a compatible server."""

import time
from collections.abc import Iterator

from agent_core.providers.blocks import parts_of
from agent_core.providers.chat import CHAT
from agent_core.sandbox.answer import Answer, pieces
from agent_core.sandbox.dialects.base import Admitted, Incoming, require
from agent_core.sandbox.dialects.responses_rules import check_lifetime
from storage.records import Json, Tokens

_TEXT_PARTS = ("text", "refusal", "thinking")


class Chat:
    api = CHAT

    def admit(self, request: Incoming) -> Admitted:
        body = request.body
        limit = body.get("max_completion_tokens", body.get("max_tokens"))
        require(
            limit is None or (isinstance(limit, int) and limit > 0), "The output limit must be 1 or more."
        )
        check_lifetime(body.get("prompt_cache_options"), ("30m",))
        if request.provider == "openai":
            _check_tools_allowed(body)
            require(
                not (request.traits.thinks and "max_tokens" in body),
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
                "unsupported_parameter",
            )
        _check_messages(body["messages"])
        return Admitted(request, self.api.prompt_reader().read(body), limit, thinks=False)

    def response(self, admitted: Admitted, answer: Answer) -> Json:
        reply = answer.reply
        message: Json = {"role": "assistant", "content": None}
        message["refusal" if answer.ending == "refused" else "content"] = reply.text or None
        finish = "stop"
        if reply.calls:
            finish = "tool_calls"
            message["tool_calls"] = [
                {
                    "id": f"call_{answer.serial}{i}",
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.json},
                }
                for i, call in enumerate(reply.calls)
            ]
        if answer.ending in ("max_tokens", "window"):
            finish = "length"
        return {
            "id": f"chatcmpl-{answer.serial}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": admitted.request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": _usage(answer.tokens, bills_writes=admitted.request.traits.cache.style != "automatic"),
        }

    def events(self, admitted: Admitted, answer: Answer, response: Json) -> Iterator[Json]:
        chunk = response | {"object": "chat.completion.chunk", "usage": None}
        (choice,) = response["choices"]
        for delta in _deltas(choice["message"]):
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if (admitted.request.body.get("stream_options") or {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": response["usage"]}

    def error_event(self, sequence_number: int) -> Json:
        return self.api.error_body(500, "The server had an error.")


def _check_tools_allowed(body: Json) -> None:
    model = body["model"]
    is_exempt = model in ("gpt-6-sol", "gpt-6-luna") and body.get("reasoning_effort") == "none"
    require(
        not (body.get("tools") and model.startswith("gpt-6")) or is_exempt,
        f"Function tools are not supported for {model} in /v1/chat/completions. Use /v1/responses.",
    )


def _check_messages(messages: list[Json]) -> None:
    require(messages, "Invalid 'messages': empty array.", "empty_array")
    waiting: set[str] = set()
    for index, message in enumerate(messages):
        where, role = f"Invalid 'messages[{index}]'", message["role"]
        has_content = message.get("content") not in (None, []) or message.get("refusal")
        require(has_content or message.get("tool_calls"), f"{where}: it has neither content nor tool calls.")
        only_text = all(part["type"] in _TEXT_PARTS for part in parts_of(message.get("content")))
        require(
            only_text or role == "user", f"{where}: images are only allowed in messages with role 'user'."
        )
        if role == "tool":
            call = message["tool_call_id"]
            require(
                call in waiting, f"{where}: a 'tool' message must answer a preceding message's 'tool_calls'."
            )
            waiting.remove(call)
        else:
            _require_answered(waiting)
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
    _require_answered(waiting)


def _require_answered(waiting: set[str]) -> None:
    problem = "An assistant message with 'tool_calls' must be followed by a tool message for each"
    require(not waiting, f"{problem}: {', '.join(sorted(waiting))}")


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for key, value in message.items():
        if isinstance(value, str) and key != "role":
            # Groq repeats its channel in every chunk.
            yield from (
                {key: piece} for piece in ([value] * 2 if key == "channel" else pieces(value) or [""])
            )
        elif isinstance(value, list) and key != "tool_calls":
            # After its thinking, Mistral goes back to plain text.
            yield from ({key: part["text"] if part.get("type") == "text" else [part]} for part in value)
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _usage(tokens: Tokens, bills_writes: bool) -> Json:
    usage: Json = {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total,
    }
    if tokens.cache_reported:
        writes = {"cache_write_tokens": tokens.cache_write} if bills_writes else {}
        usage["prompt_tokens_details"] = {"cached_tokens": tokens.cache_read, **writes}
    return usage
