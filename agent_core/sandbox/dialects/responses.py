"""OpenAI's Responses API."""

import time
from collections.abc import Iterator

from agent_core.providers.responses import RESPONSES
from agent_core.providers.responses.reader import input_items
from agent_core.sandbox.answer import Answer, pieces
from agent_core.sandbox.dialects import responses_rules as rules
from agent_core.sandbox.dialects.base import Admitted, Incoming, require
from agent_core.sandbox.memory import CachedPrefix, Recent
from policies.prompt import text_tokens
from storage.records import Json, Tokens

STORED_BYTES = 64_000_000


class Responses:
    api = RESPONSES

    def __init__(self) -> None:
        self._conversations: Recent[list[Json]] = Recent(STORED_BYTES)
        self._prefixes: Recent[CachedPrefix] = Recent(500)

    def admit(self, request: Incoming) -> Admitted:
        body = request.body
        items = self._earlier_items(body.get("previous_response_id")) + input_items(body)
        rules.check_settings(body)
        rules.check_content(items)
        rules.check_pairing(items)
        rules.check_reasoning(items, is_stored=body.get("store") is not False)
        prompt = self.api.prompt_reader().read(body | {"input": items})
        thinks = request.traits.thinks and (body.get("reasoning") or {}).get("effort") != "none"
        prewarms = (body.get("prompt_cache_options") or {}).get("prewarm")
        return Admitted(request, prompt, 0 if prewarms else body.get("max_output_tokens"), thinks, items)

    def _earlier_items(self, response_id: str | None) -> list[Json]:
        if response_id is None:
            return []
        items = self._conversations.get(response_id)
        require(items, f"Previous response with id '{response_id}' not found.", "previous_response_not_found")
        return items or []

    def response(self, admitted: Admitted, answer: Answer) -> Json:
        body, response_id = admitted.request.body, f"resp_{answer.serial}"
        output = _output(body, answer)
        if body.get("store") is not False:
            self._conversations.put(response_id, admitted.history + output, admitted.request.size)
        is_cut = answer.ending in ("max_tokens", "window") and admitted.max_output != 0
        return {
            "id": response_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": body["model"],
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "error": None,
            "output": output,
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "previous_response_id": body.get("previous_response_id"),
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "usage": _usage(answer.tokens, text_tokens(answer.reply.thinking)),
            "prompt_cache_diagnostics": self._diagnose(admitted, answer, response_id),
        }

    def _diagnose(self, admitted: Admitted, answer: Answer, response_id: str) -> Json | None:
        body, prompt = admitted.request.body, admitted.prompt
        settings = _settings(body)
        self._prefixes.put(response_id, CachedPrefix.of(prompt, admitted.request.traits.cache, settings))
        if (previous_id := (body.get("prompt_cache_options") or {}).get("comparison_response_id")) is None:
            return None
        if (previous := self._prefixes.get(previous_id)) is None:
            return {"type": "comparison_response_not_found"}
        if (divergence := previous.divergence(prompt, settings)) is None:
            return {"type": "cache_hit" if answer.tokens.cache_read else "unavailable"}
        changed = next(iter(divergence.settings), "tools" if "tools" in divergence.sections else "input")
        return {
            "type": "cache_miss",
            "reason": f"{changed}_changed",
            "cache_missed_tokens": divergence.missed_tokens,
        }

    def events(self, admitted: Admitted, answer: Answer, response: Json) -> Iterator[Json]:
        for number, event in enumerate(_events(response)):
            yield event | {"sequence_number": number}

    def error_event(self, sequence_number: int) -> Json:
        error = {"code": "server_error", "message": "The server had an error.", "param": None}
        return {"type": "error", "sequence_number": sequence_number, **error}


def _settings(body: Json) -> Json:
    """Under the names that the diagnostics give them."""
    text = body.get("text") or {}
    return {name: body.get(name) for name in ("model", "prompt_cache_key", "service_tier")} | {
        "tools": body.get("parallel_tool_calls"),
        "text_format": text.get("format"),
        "verbosity": text.get("verbosity"),
        "reasoning_effort": (body.get("reasoning") or {}).get("effort"),
    }


def _output(body: Json, answer: Answer) -> list[Json]:
    reply = answer.reply
    stem = answer.serial + ("r" if reply.thinking else "")
    items: list[Json] = []
    if reply.thinking:
        wants_summary = (body.get("reasoning") or {}).get("summary")
        summary = [{"type": "summary_text", "text": reply.thinking}] if wants_summary else []
        sealed = answer.serial.ljust(text_tokens(reply.thinking) * 6, "0")
        items.append(
            {
                "type": "reasoning",
                "id": f"rs_{answer.serial}",
                "summary": summary,
                "encrypted_content": sealed,
            }
        )
    if reply.text:
        part: Json = {"type": "output_text", "text": reply.text, "annotations": []}
        if answer.ending == "refused":
            part = {"type": "refusal", "refusal": reply.text}
        phase = "commentary" if reply.calls else "final_answer"
        message = {"type": "message", "id": f"msg_{stem}", "role": "assistant", "status": "completed"}
        items.append(message | {"phase": phase, "content": [part]})
    for index, call in enumerate(reply.calls):
        ids = {"id": f"fc_{stem}{index}", "call_id": f"call_{answer.serial}{index}"}
        items.append(
            {"type": "function_call", **ids, "name": call.name, "arguments": call.json, "status": "completed"}
        )
    if answer.ending in ("max_tokens", "window") and items and "status" in items[-1]:
        items[-1]["status"] = "incomplete"
    return items


def _usage(tokens: Tokens, reasoning_tokens: int) -> Json:
    usage: Json = {
        "input_tokens": tokens.prompt,
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": reasoning_tokens},
        "total_tokens": tokens.total,
    }
    if tokens.cache_reported:
        usage["input_tokens_details"] = {
            "cached_tokens": tokens.cache_read,
            "cache_write_tokens": tokens.cache_write,
            "cache_write_tokens_details": {
                "ttl_30m_tokens": tokens.cache_write - tokens.cache_write_long,
                "ttl_12h_tokens": tokens.cache_write_long,
            },
        }
    return usage


def _events(response: Json) -> Iterator[Json]:
    unknown_yet = dict.fromkeys(("usage", "incomplete_details", "prompt_cache_diagnostics"))
    opening = response | unknown_yet | {"status": "in_progress", "output": []}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(response["output"]):
        empty, filling = _unfold(item)
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for name, fields in filling:
            yield {"type": f"response.{name}", "output_index": index, "item_id": item["id"], **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _unfold(item: Json) -> tuple[Json, list[tuple[str, Json]]]:
    """The fields that an item starts empty, and the events that fill them."""
    if item["type"] == "function_call":
        filling = _spelled("function_call_arguments", "arguments", item["arguments"], {})
        return {"arguments": "", "status": "in_progress"}, filling
    if item["type"] == "reasoning":
        empty: Json = {"summary": [], "encrypted_content": None}
        if not item["summary"]:
            return empty, []
        part, frame, name = item["summary"][0], "reasoning_summary_part", "reasoning_summary_text"
        place: Json = {"summary_index": 0}
    else:
        empty = {"content": [], "status": "in_progress"}
        part, frame, name = item["content"][0], "content_part", item["content"][0]["type"]
        place = {"content_index": 0, "logprobs": []}
    key = "refusal" if name == "refusal" else "text"
    return empty, [
        (f"{frame}.added", place | {"part": part | {key: ""}}),
        *_spelled(name, key, part[key], place),
        (f"{frame}.done", place | {"part": part}),
    ]


def _spelled(name: str, key: str, text: str, place: Json) -> list[tuple[str, Json]]:
    deltas = [(f"{name}.delta", place | {"delta": piece}) for piece in pieces(text)]
    return [*deltas, (f"{name}.done", place | {key: text})]
