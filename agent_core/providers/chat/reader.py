"""Chat Completions, as OpenAI and compatible servers speak it."""

from typing import Any

from agent_core.providers import blocks as make
from agent_core.providers.reading import Reading, Stop, inclusive_tokens, stated_charge
from agent_core.providers.responses.reader import error_body as error_body
from agent_core.providers.responses.reader import is_implicit, part_block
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
    "reasoning_effort",
    "verbosity",
)
THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_STOPS: dict[str | None, Stop] = {"length": "truncated", "content_filter": "refused"}
_SENT_WHOLE = ("role", "id", "type", "name", "format")  # some servers repeat these in every chunk


class PromptReader:
    def __init__(self) -> None:
        self._messages = Reuse(_message_blocks)

    def read(self, body: Json) -> Prompt:
        return make.join(
            [
                ("settings", make.settings_blocks(body, *PREFIX_SETTINGS)),
                *make.tool_sources(body),
                *make.numbered("messages", self._messages.map(body.get("messages") or ())),
            ],
            implicit=is_implicit(body),
        )


def _message_blocks(message: Json) -> list[Block]:
    role = message.get("role", "")
    parts = make.parts_of(message.get("content"))
    if role == "tool":
        owner = message.get("tool_call_id", "")
        results = [part_block(part, role, "tool_result", owner) for part in parts]
        # For Claude, gateways take a marker on the whole message: inside a tool result it is refused.
        return make.close(results, group="tool_result", marker=make.marker_of(message))
    blocks = [part_block(part, role) for part in parts]
    if role != "assistant":
        return make.close(blocks)
    calls = message.get("tool_calls") or ()
    return blocks + [make.json_block(call, "messages", "tool_call", role) for call in calls]


class StreamAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.error: Json | None = None
        self._envelope: Json = {}
        self._choices: dict[int, Json] = {}

    def feed(self, event: Json) -> None:
        if event.get("error"):
            self.error = event["error"] if isinstance(event["error"], dict) else {"message": event["error"]}
            return
        self._envelope |= {key: value for key, value in event.items() if value is not None}
        if event.get("usage") and self._choices and not event.get("choices"):
            self.finished = True  # the closing counters; some servers give no finish_reason
        for chunk in event.get("choices") or ():
            choice = self._choices.setdefault(chunk.get("index", 0), {"message": {"role": "assistant"}})
            _merge(choice["message"], chunk.get("delta") or {})
            if chunk.get("finish_reason"):
                choice["finish_reason"] = chunk["finish_reason"]
                self.finished = True

    def response(self) -> Json:
        return self._envelope | {"choices": list(self._choices.values())} if self._envelope else {}


def _merge(whole: Json, delta: Json) -> None:
    """Fields that we do not know are kept too: some servers refuse a call that comes back without them."""
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            _merge_list(whole.setdefault(key, []), value)
        elif isinstance(value, str) and key not in _SENT_WHOLE:
            whole[key] = whole.get(key, "") + value
        elif value not in (None, ""):
            whole[key] = value


def _merge_list(whole: list[Any], deltas: list[Any]) -> None:
    for delta in deltas:
        if not isinstance(delta, dict):
            whole.append(delta)
            continue
        same = [old for old in whole if isinstance(old, dict) and old.get("index") == delta.get("index")]
        if not same or _starts_another(same[-1], delta):
            whole.append({})
            same = whole
        _merge(same[-1], delta)


def _starts_another(last: Json, delta: Json) -> bool:
    """For servers that number every tool call 0, or not at all."""
    if delta.get("id"):
        return last.get("id") not in (None, delta["id"])
    return "index" not in delta and all((call.get("function") or {}).get("name") for call in (last, delta))


def read_response(response: Json) -> Reading:
    choice: Json = next(iter(response.get("choices") or ()), {})
    message: Json = choice.get("message") or {}
    calls = [
        {key: value for key, value in call.items() if key != "index"}
        | {"id": call.get("id") or f"call_{position}", "type": call.get("type") or "function"}
        for position, call in enumerate(message.get("tool_calls") or ())
    ]
    thinking = {key: message[key] for key in THINKING_FIELDS if message.get(key)}
    said = {key: value for key, value in message.items() if value and key not in THINKING_FIELDS}
    parts = [Part(make.compact(said | ({"tool_calls": calls} if calls else {})))]
    if thinking:
        parts.append(Part(make.compact(thinking), is_thinking=True))
    usage = response.get("usage") or {}
    content = "".join(part.get("text", "") for part in make.parts_of(message.get("content")))
    return Reading(
        id=response.get("id"),
        reply=Reply(content or message.get("refusal") or "", tuple(map(_call, calls)), tuple(parts)),
        thinking=next((text for text in thinking.values() if isinstance(text, str)), ""),
        stop="refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason"), "complete"),
        tokens=read_usage(usage, response.get("timings")) if usage else None,
        billed=stated_charge(usage),
    )


def _call(call: Json) -> ToolCall:
    function = call.get("function") or {}
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else make.compact(arguments)
    return ToolCall(call["id"], function.get("name") or "", text)


def read_usage(usage: Json, timings: Json | None = None) -> Tokens:
    details = usage.get("prompt_tokens_details") or {}
    # OpenAI and most others, DeepSeek, llama.cpp.
    reads = (
        details.get("cached_tokens"),
        usage.get("prompt_cache_hit_tokens"),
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
