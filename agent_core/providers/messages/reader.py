"""Anthropic's Messages API."""

import json
from dataclasses import replace
from typing import Any

from agent_core.models.families import CLAUDE_IMAGES
from agent_core.providers import blocks as make
from agent_core.providers.reading import Reading, SideUsage, Stop, stated_charge, whole_tokens
from agent_core.reuse import Reuse
from policies.history import Part, Reply, ToolCall
from policies.prompt import Block, Kind, Prompt
from storage.records import Json, Tokens

THINKING_TYPES = ("thinking", "redacted_thinking")
_STOPS: dict[str | None, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "schema_enforcement_failed": "truncated",
    "refusal": "refused",
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    502: "api_error",
    529: "overloaded_error",
}


class PromptReader:
    def __init__(self) -> None:
        self._messages = Reuse(_message_blocks)

    def read(self, body: Json) -> Prompt:
        messages = self._messages.map(body.get("messages") or ())
        system = [
            make.text_block(part.get("text", ""), "system", "text", "system", marker=make.marker_of(part))
            for part in make.parts_of(body.get("system"))
        ]
        has_images = any(block.kind == "image" for message in messages for block in message)
        late_settings = body | {"has_images": has_images}
        prompt = make.join(
            [
                ("model", make.settings_blocks(body, "model")),
                *make.tool_sources(body),
                ("speed", make.settings_blocks(body, "speed")),
                ("system", system),
                (
                    "settings",
                    make.settings_blocks(
                        late_settings, "tool_choice", "thinking", "output_config", "has_images"
                    ),
                ),
                *make.numbered("messages", messages),
            ]
        )
        return _with_top_level_marker(prompt, make.marker_of(body))


def _with_top_level_marker(prompt: Prompt, marker: int | None) -> Prompt:
    blocks = list(prompt.blocks)
    for index in range(len(blocks) - 1, -1, -1) if marker else ():
        if blocks[index].kind not in ("thinking", "settings") and blocks[index].text:
            blocks[index] = replace(blocks[index], marker=marker)
            return replace(prompt, blocks=tuple(blocks))
    return prompt


def _message_blocks(message: Json) -> list[Block]:
    role = message.get("role", "")
    return [block for part in make.parts_of(message.get("content")) for block in _part_blocks(part, role)]


def _part_blocks(part: Json, role: str, kind: Kind = "text", owner: str = "") -> list[Block]:
    marker = make.marker_of(part)
    match part.get("type"):
        case "text":
            return [make.text_block(part.get("text", ""), "messages", kind, role, owner=owner, marker=marker)]
        case "image":
            source = part.get("source") or {}
            return [make.image_block(source.get("data") or make.compact(source), CLAUDE_IMAGES, role, marker)]
        case "thinking" | "redacted_thinking":
            sealed = part.get("signature") or part.get("data") or ""
            return [make.thinking_block(part, part.get("thinking", ""), sealed)]
        case "tool_use":
            return [replace(make.json_block(part, "messages", "tool_call", role), group="tool_use")]
        case "tool_result":
            owner = f"{part.get('tool_use_id')}{'!' if part.get('is_error') else ''}"
            inner = [
                block
                for piece in make.parts_of(part.get("content") or "")
                for block in _part_blocks(piece, role, "tool_result", owner)
            ]
            return make.close(inner, group="tool_result", marker=marker)
        case _:
            return [make.file_block(part, kind, role)]


class StreamAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.error: Json | None = None
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._message = dict(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                # These counters are cumulative: they replace the earlier ones, unless null.
                counters = {
                    key: value for key, value in (event.get("usage") or {}).items() if value is not None
                }
                self._message |= event.get("delta") or {}
                self._message["usage"] = (self._message.get("usage") or {}) | counters
            case "message_stop":
                self.finished = True
            case "error":
                self.error = event.get("error") or {}

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        if "partial_json" in delta:
            self._inputs[index] = self._inputs.get(index, "") + delta["partial_json"]
        elif "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        for key in ("text", "thinking", "signature", "content"):
            if isinstance(delta.get(key), str):
                block[key] = (block.get(key) or "") + delta[key]

    def response(self) -> Json:
        if not self._message:
            return {}
        content = [
            block | {"input": _parsed(self._inputs[index])} if self._inputs.get(index) else block
            for index, block in self._blocks.items()
        ]
        return self._message | {"content": content}


def _parsed(arguments: str) -> Any:
    """Arguments that broke off stay text, so that the loop can tell the model what was wrong."""
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def read_response(response: Json) -> Reading:
    content: list[Json] = response.get("content") or []
    calls = tuple(
        ToolCall(block["id"], block["name"], _arguments(block.get("input", {})))
        for block in content
        if block.get("type") == "tool_use"
    )
    parts = tuple(
        Part(make.compact(_resendable(block)), block.get("type") in THINKING_TYPES)
        for block in content
        if block.get("type") != "text" or block.get("text", "").strip()
    )
    text = "\n".join(block.get("text", "") for block in content if block.get("type") == "text")
    usage = response.get("usage") or {}
    iterations = usage.get("iterations") or ()
    fell_back = any(iteration.get("type") == "fallback_message" for iteration in iterations)
    return Reading(
        id=response.get("id"),
        reply=Reply(text, calls, parts),
        thinking="\n".join(block["thinking"] for block in content if block.get("thinking")),
        stop=_STOPS.get(response.get("stop_reason"), "complete"),
        tokens=read_usage(usage) if usage else None,
        side_usage=tuple(
            SideUsage(iteration.get("model"), read_usage(iteration))
            for iteration in iterations
            if iteration.get("type") in ("compaction", "advisor_message")
        ),
        billed=stated_charge(usage),
        diagnostics=response.get("diagnostics"),
        searches=(usage.get("server_tool_use") or {}).get("web_search_requests") or 0,
        unpriced="the fallback to another model" if fell_back else None,
    )


def _arguments(value: Any) -> str:
    return value if isinstance(value, str) else make.compact(value)


def _resendable(block: Json) -> Json:
    is_broken = block.get("type") == "tool_use" and not isinstance(block.get("input"), dict)
    return block | {"input": {}} if is_broken else block


def read_usage(usage: Json) -> Tokens:
    read, write = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    long = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    counts = usage.get("input_tokens"), read, write, usage.get("output_tokens"), min(long, write or 0)
    return whole_tokens(*counts, cache_reported=read is not None or write is not None)


def error_body(status: int, message: str, code: str | None = None) -> Json:
    error: Json = {"type": _ERROR_TYPES.get(status, "invalid_request_error"), "message": message}
    return {"type": "error", "error": error | ({"details": {"error_code": code}} if code else {})}
