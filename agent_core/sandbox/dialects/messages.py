"""Anthropic's Messages API."""

from collections.abc import Iterator

from agent_core.providers.messages import MESSAGES
from agent_core.providers.writing import parse_arguments
from agent_core.sandbox.answer import Answer, pieces
from agent_core.sandbox.dialects import messages_rules as rules
from agent_core.sandbox.dialects import thinking
from agent_core.sandbox.dialects.base import Admitted, Incoming
from agent_core.sandbox.memory import CachedPrefix, Divergence, Recent
from policies.prompt import text_tokens
from storage.records import Json, Tokens

_STOP_REASONS = {"max_tokens": "max_tokens", "window": "model_context_window_exceeded", "refused": "refusal"}
_SETTINGS = ("model", "speed", "tool_choice", "thinking", "output_config")


class Messages:
    api = MESSAGES

    def __init__(self) -> None:
        self._prefixes: Recent[CachedPrefix] = Recent(500)

    def admit(self, request: Incoming) -> Admitted:
        body = request.body
        rules.check_settings(request)
        rules.check_content(body)
        rules.check_pairing(body)
        rules.check_markers(body)
        prompt = self.api.prompt_reader().read(body)
        rules.check_images(body, prompt)
        prompt, dropped = thinking.verify(request, prompt)
        mode = (body.get("thinking") or {}).get("type")
        thinks = mode in ("enabled", "adaptive") or (mode is None and request.traits.binds_thinking)
        return Admitted(request, prompt, body["max_tokens"], thinks, dropped=dropped)

    def response(self, admitted: Admitted, answer: Answer) -> Json:
        message_id = f"msg_{answer.serial}"
        refusal = {"type": "refusal", "category": None, "explanation": "A simulated refusal."}
        response = {
            "id": message_id,
            "type": "message",
            "role": "assistant",
            "model": admitted.request.body["model"],
            "content": _content(admitted, answer),
            "stop_reason": _STOP_REASONS.get(answer.ending, "tool_use" if answer.reply.calls else "end_turn"),
            "stop_sequence": None,
            "stop_details": refusal if answer.ending == "refused" else None,
            "usage": _usage(answer.tokens),
        }
        if admitted.request.body.get("diagnostics") is not None:
            response["diagnostics"] = self._diagnose(admitted, message_id)
        if admitted.dropped:
            response["input_transformations"] = [
                {"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"}
                for path in admitted.dropped
            ]
        return response

    def _diagnose(self, admitted: Admitted, message_id: str) -> Json | None:
        body, prompt = admitted.request.body, admitted.prompt
        settings = {name: body.get(name) for name in _SETTINGS}
        self._prefixes.put(message_id, CachedPrefix.of(prompt, admitted.request.traits.cache, settings))
        if (previous_id := body["diagnostics"].get("previous_message_id")) is None:
            return None
        if (previous := self._prefixes.get(previous_id)) is None:
            return {"cache_miss_reason": {"type": "previous_message_not_found"}}
        divergence = previous.divergence(prompt, settings)
        return {"cache_miss_reason": _miss_reason(divergence)} if divergence else None

    def events(self, admitted: Admitted, answer: Answer, response: Json) -> Iterator[Json]:
        usage = response["usage"]
        ending = {name: response[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
        opening: Json = dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": response | opening}
        yield {"type": "ping"}
        arguments = (call.json for call in answer.reply.calls)
        for index, block in enumerate(response["content"]):
            empty, deltas = _unfold(block, arguments)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        totals = {name: count for name, count in usage.items() if name != "cache_creation"}
        yield {"type": "message_delta", "delta": ending, "usage": totals}
        yield {"type": "message_stop"}

    def error_event(self, sequence_number: int) -> Json:
        return self.api.error_body(529, "Overloaded")


def _content(admitted: Admitted, answer: Answer) -> list[Json]:
    reply, request = answer.reply, admitted.request
    content: list[Json] = []
    if reply.thinking:
        default = "omitted" if request.traits.binds_thinking else "summarized"
        display = (request.body.get("thinking") or {}).get("display") or default
        shown = "" if display == "omitted" else reply.thinking
        signature = thinking.sign(admitted.prompt, shown, text_tokens(reply.thinking))
        content.append({"type": "thinking", "thinking": shown, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    return content + [
        {
            "type": "tool_use",
            "id": f"toolu_{answer.serial}{i}",
            "name": call.name,
            "input": parse_arguments(call.json) or {},  # only a stream can carry broken arguments
        }
        for i, call in enumerate(reply.calls)
    ]


def _unfold(block: Json, arguments: Iterator[str]) -> tuple[Json, list[Json]]:
    """The fields that a block starts empty, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    if block["type"] == "tool_use":
        return {"input": {}}, [
            {"type": "input_json_delta", "partial_json": p} for p in pieces(next(arguments))
        ]
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return {"thinking": "", "signature": ""}, deltas


def _usage(tokens: Tokens) -> Json:
    usage: Json = {"input_tokens": tokens.uncached, "output_tokens": tokens.output}
    if not tokens.cache_reported:
        return usage
    return usage | {
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.cache_write - tokens.cache_write_long,
            "ephemeral_1h_input_tokens": tokens.cache_write_long,
        },
    }


def _miss_reason(divergence: Divergence) -> Json:
    if "model" in divergence.settings:
        changed = "model"
    elif "tools" in divergence.sections:
        changed = "tools"
    elif "system" in divergence.sections:
        changed = "system"
    elif divergence.settings:
        return {"type": "unavailable"}
    else:
        changed = "messages"
    return {"type": f"{changed}_changed", "cache_missed_input_tokens": divergence.missed_tokens}
