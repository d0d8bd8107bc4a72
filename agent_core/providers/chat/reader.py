"""Reading the requests and responses of Chat Completions."""

from collections.abc import Sequence
from dataclasses import replace

from agent_core.providers import blocks as make
from agent_core.providers.openai_common import is_implicit, other_media, part_block
from agent_core.providers.reading import Reading, Stop, inclusive_tokens, served_by, tool_call
from agent_core.reuse import Reuse
from policies.history import Part, Reply, ToolCall
from policies.prompt import Block, Prompt
from storage.records import Json, Tokens

PREFIX_SETTINGS = (
    "model",
    "prompt_cache_key",
    "service_tier",
    "parallel_tool_calls",
    "response_format",
    "functions",
    "reasoning_effort",
    "verbosity",
)
# The name of our own schema for small models. Their servers keep it out of the prompt.
STEP_SCHEMA = "cachewatch_step"
THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_STOPS: dict[str | None, Stop] = {"length": "truncated", "content_filter": "refused"}


class PromptReader:
    def __init__(self) -> None:
        self._messages = Reuse(_message_blocks)

    def read(self, body: Json) -> Prompt:
        return make.join(
            [
                ("settings", make.settings_blocks(body, *_prefix_settings(body))),
                *make.tool_sources(body),
                *make.numbered("messages", self._messages.map(body.get("messages") or ())),
            ],
            implicit=is_implicit(body),
        )


def _prefix_settings(body: Json) -> Sequence[str]:
    match body.get("response_format"):
        case {"json_schema": {"name": name}} if name == STEP_SCHEMA:
            return [key for key in PREFIX_SETTINGS if key != "response_format"]
    return PREFIX_SETTINGS


def _message_blocks(message: Json) -> list[Block]:
    role = message.get("role", "")
    parts = make.parts_of(message.get("content"))
    if role == "tool":
        owner = message.get("tool_call_id", "")
        results = [part_block(part, role, "tool_result", owner) for part in parts]
        # For Claude, some gateways take the marker on the whole message.
        return make.close(results, group="tool_result", marker=make.marker_of(message))
    blocks = [part_block(part, role) for part in parts]
    if role != "assistant":
        return make.close(blocks)
    calls = message.get("tool_calls") or ()
    return blocks + [make.json_block(call, "messages", "tool_call", role) for call in calls]


def read_response(response: Json) -> Reading:
    choice: Json = next(iter(response.get("choices") or ()), {})
    message: Json = choice.get("message") or {}
    given: list[Json] = message.get("tool_calls") or []
    calls, content = tuple(map(_call, given)), make.parts_of(message.get("content"))
    text = "".join(part.get("text") or "" for part in content)
    # An empty one counts too: DeepSeek refuses a call that comes back without its reasoning_content.
    thinking = {key: message[key] for key in THINKING_FIELDS if message.get(key) not in (None, [])}
    said = {key: value for key, value in message.items() if value and key not in THINKING_FIELDS}
    thoughts = [piece for part in content for piece in make.parts_of(part.get("thinking"))]
    if thoughts:
        said["content"], thinking["content"] = text, content
    if calls:
        said["tool_calls"] = [
            {key: value for key, value in one.items() if key != "index"}
            | {"id": call.id, "type": one.get("type") or "function"}
            for one, call in zip(given, calls, strict=True)
        ]
    readable = next((one for one in thinking.values() if isinstance(one, str)), "")
    readable = readable or "".join(piece.get("text", "") for piece in thoughts)
    parts = [Part(make.compact(said))]
    if thinking:
        parts.append(Part(make.compact(thinking), is_thinking=True, text=readable))

    usage = response.get("usage") or {}
    media = other_media(usage.get("prompt_tokens_details"), usage.get("completion_tokens_details"))
    searched = any(note.get("type") == "url_citation" for note in message.get("annotations") or ())
    return Reading(
        id=response.get("id"),
        reply=Reply(text or message.get("refusal") or "", calls, tuple(parts)),
        thinking=readable,
        stop="refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason"), "complete"),
        tokens=read_usage(usage, response.get("timings")) if usage else None,
        served=replace(served_by(response), unpriced=(*media, "web searches") if searched else media),
        used_hosted_tools=searched or bool(message.get("executed_tools")),
    )


def _call(call: Json) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    return tool_call(call.get("id"), function.get("name"), function.get("arguments"))


def read_usage(usage: Json, timings: Json | None = None) -> Tokens:
    details = usage.get("prompt_tokens_details") or {}
    # OpenAI and most others, DeepSeek, Mistral, llama.cpp.
    reads = (
        details.get("cached_tokens"),
        usage.get("prompt_cache_hit_tokens"),
        usage.get("num_cached_tokens"),
        (timings or {}).get("cache_n"),
    )
    prompt = usage.get("prompt_tokens") or 0
    # xAI and Gemini bill reasoning that only the total shows.
    beyond_prompt = (usage.get("total_tokens") or 0) - prompt if prompt else 0
    return inclusive_tokens(
        prompt,
        max(usage.get("completion_tokens") or 0, beyond_prompt),
        next((count for count in reads if count is not None), None),
        details.get("cache_write_tokens"),
    )
