"""Reading the requests and responses of the Messages API."""

from dataclasses import replace

from agent_core.models.billing import Served, SideUsage
from agent_core.models.families import CLAUDE_IMAGES
from agent_core.providers import blocks as make
from agent_core.providers.reading import Reading, Stop, served_by, tool_call, whole_tokens
from agent_core.providers.writing import parse_arguments, sendable_name
from agent_core.reuse import Reuse
from policies.history import Part, Reply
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


def read_response(response: Json) -> Reading:
    content: list[Json] = response.get("content") or []
    calls, parts = [], []
    for block in content:
        if block.get("type") == "tool_use":
            call = tool_call(block.get("id"), block.get("name"), block.get("input"))
            calls.append(call)
            arguments = parse_arguments(call.arguments) or {}
            block = block | {"id": call.id, "name": sendable_name(call.name), "input": arguments}
        if block.get("type") != "text" or block.get("text", "").strip():
            is_thinking = block.get("type") in THINKING_TYPES
            parts.append(Part(make.compact(block), is_thinking, block.get("thinking") or ""))
    text = "\n".join(block.get("text", "") for block in content if block.get("type") == "text")
    usage, details = response.get("usage") or {}, response.get("stop_details") or {}
    return Reading(
        id=response.get("id"),
        reply=Reply(text, tuple(calls), tuple(parts)),
        thinking="\n".join(block["thinking"] for block in content if block.get("thinking")),
        stop=_STOPS.get(response.get("stop_reason"), "complete"),
        tokens=read_usage(usage) if usage else None,
        served=_served(response, usage),
        diagnostics=response.get("diagnostics"),
        refusal=": ".join(str(details[key]) for key in ("category", "explanation") if details.get(key)),
        used_hosted_tools=any(block.get("type") in ("server_tool_use", "mcp_tool_use") for block in content),
    )


def _served(response: Json, usage: Json) -> Served:
    iterations, tools = usage.get("iterations") or (), usage.get("server_tool_use") or {}
    unpriced = {
        "the fallback to another model": any(one.get("type") == "fallback_message" for one in iterations),
        "code execution": tools.get("code_execution_requests") or response.get("container"),
    }
    return replace(
        served_by(response),
        side_usage=tuple(
            SideUsage(iteration.get("model"), read_usage(iteration))
            for iteration in iterations
            if iteration.get("type") in ("compaction", "advisor_message")
        ),
        searches=tools.get("web_search_requests") or 0,
        unpriced=tuple(words for words, happened in unpriced.items() if happened),
    )


def read_usage(usage: Json) -> Tokens:
    read, write = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    long = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    counts = usage.get("input_tokens"), read, write, usage.get("output_tokens"), min(long, write or 0)
    return whole_tokens(*counts, cache_reported=read is not None or write is not None)


def error_body(status: int, message: str, code: str | None = None) -> Json:
    error: Json = {"type": _ERROR_TYPES.get(status, "invalid_request_error"), "message": message}
    return {"type": "error", "error": error | ({"details": {"error_code": code}} if code else {})}
