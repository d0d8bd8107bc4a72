"""Reading the requests and responses of the Responses API."""

from dataclasses import replace

from agent_core.providers import blocks as make
from agent_core.providers.openai_common import is_implicit, other_media, part_block
from agent_core.providers.reading import Reading, Stop, inclusive_tokens, served_by, tool_call
from agent_core.providers.writing import sendable_name
from agent_core.reuse import Reuse
from policies.history import Part, Reply, ToolCall
from policies.prompt import Block, Prompt
from storage.records import Json, Tokens

PREFIX_SETTINGS = ("model", "prompt_cache_key", "service_tier", "parallel_tool_calls", "text", "reasoning")
# Tools that the provider runs, and bills for beside the tokens.
_UNPRICED_TOOLS = {
    "image_generation_call": "image generation",
    "file_search_call": "file searches",
    "code_interpreter_call": "the code interpreter",
}
_HOSTED_TOOLS = {*_UNPRICED_TOOLS, "web_search_call", "mcp_call"}


class PromptReader:
    def __init__(self) -> None:
        self._items = Reuse(_item_blocks)

    def read(self, body: Json) -> Prompt:
        instructions = body.get("instructions")
        system = [make.text_block(instructions, "system", "text", "system")] if instructions else []
        prompt = make.join(
            [
                ("settings", make.settings_blocks(body, *PREFIX_SETTINGS)),
                *make.tool_sources(body),
                ("instructions", system),
                *make.numbered("input", self._items.map(input_items(body))),
            ],
            implicit=is_implicit(body),
        )
        is_long = (body.get("prompt_cache_options") or {}).get("ttl") == "12h"
        return _with_lifetime(prompt, make.LIFETIMES["12h"]) if is_long else prompt


def _with_lifetime(prompt: Prompt, lifetime: int) -> Prompt:
    """The request's lifetime goes to its breakpoints, the implicit one included."""
    ends = [index for index, block in enumerate(prompt.blocks) if block.boundary and prompt.implicit]
    blocks = (
        replace(block, marker=lifetime) if block.marker or index in ends[-1:] else block
        for index, block in enumerate(prompt.blocks)
    )
    return replace(prompt, blocks=tuple(blocks))


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _item_blocks(item: Json) -> list[Block]:
    if item.get("id") and not (item.get("type") or item.get("role")):  # a reference may leave its type out
        item = item | {"type": "item_reference"}
    match item.get("type", "message"):
        case "message":
            role = item.get("role", "")
            blocks = [part_block(part, role) for part in make.parts_of(item.get("content"))]
            return blocks if role == "assistant" else make.close(blocks)
        case "function_call":
            call = {key: item.get(key) for key in ("call_id", "name", "arguments")}
            return [make.json_block(call, "messages", "tool_call", "assistant")]
        case "function_call_output":
            parts = make.parts_of(item.get("output"))
            blocks = [part_block(part, "tool", "tool_result", item.get("call_id", "")) for part in parts]
            return make.close(blocks, group="tool_result")
        case "computer_call_output":
            return make.close([part_block(item.get("output") or {}, "tool")], group="tool_result")
        case "reasoning":
            return [make.thinking_block(item, _summary(item), item.get("encrypted_content") or "")]
        case _:
            is_result = str(item.get("type")).endswith("_output")
            if is_result:
                return make.close([make.file_block(item, "tool_result", "tool")], group="tool_result")
            return [make.file_block(item, "text", "assistant")]


def _summary(item: Json) -> str:
    return "\n".join(part.get("text", "") for part in item.get("summary") or ())


def read_response(response: Json) -> Reading:
    items = list(map(_resendable, response.get("output") or ()))
    kinds = [item.get("type") for item in items]
    content = [part for item in items if item.get("type") == "message" for part in item.get("content") or ()]
    calls = tuple(
        _call(item) for item in items if item.get("call_id") and item.get("type", "").endswith("_call")
    )
    # Reasoning that nothing follows is refused when it is sent back.
    last = max((i for i, item in enumerate(items) if item.get("type") != "reasoning"), default=-1)
    parts = tuple(Part(make.compact(item), item.get("type") == "reasoning") for item in items[: last + 1])
    usage, hosted = response.get("usage") or {}, response.get("tool_usage") or {}
    served = replace(
        served_by(response),
        searches=(hosted.get("web_search") or {}).get("num_requests", kinds.count("web_search_call")),
        unpriced=other_media(usage.get("input_tokens_details"), usage.get("output_tokens_details"))
        + tuple(words for kind, words in _UNPRICED_TOOLS.items() if kind in kinds),
    )
    return Reading(
        id=response.get("id"),
        reply=Reply(
            "\n".join(part.get("text") or part.get("refusal") or "" for part in content), calls, parts
        ),
        thinking="\n".join(
            filter(None, (_summary(item) for item in items if item.get("type") == "reasoning"))
        ),
        stop=_stop(response, content),
        tokens=read_usage(usage) if usage else None,
        served=served,
        diagnostics=response.get("prompt_cache_diagnostics"),
        used_hosted_tools=not _HOSTED_TOOLS.isdisjoint(kinds),
    )


def _resendable(item: Json) -> Json:
    if item.get("type") != "function_call":
        return item
    call = tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))
    return item | {"call_id": call.id, "name": sendable_name(call.name), "arguments": call.arguments}


def _call(item: Json) -> ToolCall:
    """A function call, or a call of a built-in tool that the client runs, such as the computer."""
    if item["type"] == "function_call":
        return ToolCall(item["call_id"], item["name"], item["arguments"])
    given = {key: value for key, value in item.items() if key in ("action", "actions", "input", "operation")}
    return tool_call(
        item["call_id"], item.get("name") or item["type"].removesuffix("_call"), make.compact(given)
    )


def _stop(response: Json, content: list[Json]) -> Stop:
    reason = (response.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part.get("type") == "refusal" for part in content):
        return "refused"
    return "truncated" if response.get("status") == "incomplete" else "complete"


def read_usage(usage: Json) -> Tokens:
    details = usage.get("input_tokens_details") or {}
    return inclusive_tokens(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        details.get("cached_tokens"),
        details.get("cache_write_tokens"),
        (details.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens") or 0,
    )
