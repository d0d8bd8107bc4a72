"""What the Messages API refuses."""

import re
from collections.abc import Iterator
from itertools import groupby

from agent_core.providers.blocks import parts_of
from agent_core.providers.messages.reader import THINKING_TYPES
from agent_core.sandbox.dialects.base import Incoming, require
from agent_core.sandbox.rejection import Rejection
from policies.prompt import Prompt
from storage.records import Json

MAX_MARKERS = 4
MAX_IMAGE_BASE64 = 10 * 1024 * 1024
MAX_SIDE, MAX_SIDE_OF_MANY, MANY_IMAGES = 8000, 2000, 21

Located = tuple[str, Json]  # a content block with its path, such as messages.3.content.0


def content_blocks(body: Json) -> Iterator[Located]:
    """Every block of the conversation in order, those inside tool results too."""
    for index, message in enumerate(body["messages"]):
        for path, block in _blocks_of(f"messages.{index}", message):
            yield path, block
            if block["type"] == "tool_result" and isinstance(block.get("content"), list):
                yield from _blocks_of(path, block)


def _blocks_of(path: str, holder: Json) -> list[Located]:
    return [(f"{path}.content.{index}", block) for index, block in enumerate(parts_of(holder["content"]))]


def check_settings(request: Incoming) -> None:
    body, model = request.body, request.body["model"]
    limit = body.get("max_tokens")
    require(isinstance(limit, int) and limit >= 0, "max_tokens: a number of 0 or more is required")
    require(body.get("messages"), "messages: at least one message is required")
    thinking = (body.get("thinking") or {}).get("type")
    forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")
    if limit == 0:
        has_format = (body.get("output_config") or {}).get("format")
        require(
            not (body.get("stream") or thinking == "enabled" or forced or has_format),
            "max_tokens: 0 rules out streaming, a thinking budget, an output format and a forced tool",
        )
    require(
        not (forced and thinking == "enabled"),
        "Thinking may not be enabled when tool_choice forces tool use.",
    )
    if not request.traits.binds_thinking or "haiku" in model:
        return
    require(not forced, 'tool_choice: type "tool" and "any" are not supported for this model.')
    require(
        thinking != "enabled", 'thinking.type: "enabled" is not supported for this model; use "adaptive".'
    )
    require(thinking != "disabled" or "sonnet-5-5" in model, "thinking.type: this model always thinks.")
    if "sonnet" in model:
        require(
            body["messages"][-1]["role"] != "assistant",
            "This model does not support assistant message prefill.",
        )
        for name in ("temperature", "top_p", "top_k"):
            require(body.get(name) is None, f"{name}: this model does not take sampling parameters.")


def check_content(body: Json) -> None:
    for index, message in enumerate(body["messages"]):
        role = message["role"]
        require(role in ("user", "assistant", "system"), f"messages.{index}.role: unexpected role {role!r}")
        is_prefill = role == "assistant" and index == len(body["messages"]) - 1
        require(
            message["content"] or is_prefill, f"messages.{index}: all messages must have non-empty content"
        )
    for path, block in content_blocks(body):
        if block["type"] == "text":
            is_blank = not block["text"] or block["text"].isspace()
            require(not is_blank, f"{path}: text content blocks must contain non-whitespace text")
        elif block["type"] == "tool_use":
            require(
                isinstance(block["input"], dict), f"{path}.tool_use.input: Input should be a valid dictionary"
            )
        elif block["type"] == "tool_result" and block.get("is_error"):
            require(
                block.get("content"), f"{path}.tool_result: content cannot be empty if `is_error` is true"
            )
            only_text = all(part["type"] == "text" for part in parts_of(block.get("content")))
            require(only_text, f"{path}.tool_result: all content must be type `text` if `is_error` is true")


def check_pairing(body: Json) -> None:
    """A turn is a run of messages of one role. Its results come first, and answer the turn before."""
    waiting: dict[str, str] = {}
    seen: set[str] = set()
    for _, turn in groupby(enumerate(body["messages"]), key=lambda pair: pair[1]["role"]):
        called: dict[str, str] = {}
        for path, block in (found for i, message in turn for found in _blocks_of(f"messages.{i}", message)):
            if block["type"] == "tool_result":
                require(
                    waiting.pop(block["tool_use_id"], None),
                    f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: {block['tool_use_id']}",
                )
                continue
            _require_answered(waiting)
            if block["type"] == "tool_use":
                require(block["id"] not in seen, f"{path}: `tool_use` ids must be unique")
                seen.add(block["id"])
                called[block["id"]] = path
        _require_answered(waiting)
        waiting = called
    _require_answered(waiting)


def _require_answered(waiting: dict[str, str]) -> None:
    if waiting:
        problem = "`tool_use` ids were found without `tool_result` blocks immediately after"
        raise Rejection(f"{next(iter(waiting.values()))}: {problem}: {', '.join(waiting)}")


def check_markers(body: Json) -> None:
    head = [(f"tools.{i}", tool) for i, tool in enumerate(body.get("tools") or ())]
    head += [(f"system.{i}", block) for i, block in enumerate(parts_of(body.get("system")))]
    blocks = [*head, *content_blocks(body)]
    marked = [(path, block) for path, block in blocks if block.get("cache_control")]
    if body.get("cache_control"):
        last = next(block for _, block in reversed(blocks) if block.get("type") not in THINKING_TYPES)
        agrees = not last.get("cache_control") or _ttl(last) == _ttl(body)
        require(agrees, "cache_control: the last block already has a marker with another ttl")
        marked.append(("request", body))
    require(
        len(marked) <= MAX_MARKERS,
        f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(marked)}.",
    )
    after_short = False
    for path, block in marked:
        is_nested = path.count(".content.") > 1
        require(not is_nested, f"{path}: cache_control may not be specified within `tool_result.content`")
        is_markable = block.get("type") not in THINKING_TYPES and block.get("text") != ""
        require(is_markable, f"{path}: cache_control cannot be set on thinking or on empty text")
        require(_ttl(block) in ("5m", "1h"), f"{path}.cache_control.ttl: Input should be '5m' or '1h'")
        require(
            not (after_short and _ttl(block) == "1h"),
            f"{path}.cache_control.ttl: a ttl='1h' block must not come after a ttl='5m' block",
        )
        after_short = _ttl(block) == "5m"


def _ttl(block: Json) -> str:
    return str(block["cache_control"].get("ttl") or "5m")


def check_images(body: Json, prompt: Prompt) -> None:
    images = [(path, block) for path, block in content_blocks(body) if block["type"] == "image"]
    for path, image in images:
        require(
            len(image["source"].get("data", "")) <= MAX_IMAGE_BASE64, f"{path}: image exceeds 10 MB maximum"
        )
    # The reader has measured each image already, and gives its size as the block's text.
    sides = [
        max(map(int, re.findall(r"\d+", block.text))) for block in prompt.blocks if block.kind == "image"
    ]
    limit = MAX_SIDE_OF_MANY if len(images) >= MANY_IMAGES else MAX_SIDE
    if paths := [path for (path, _), side in zip(images, sides, strict=True) if side > limit]:
        details = {
            "error_code": "image_dimensions_too_large",
            "max_side_length_pixels": limit,
            "paths": paths,
        }
        message = f"{paths[0]}: At least one of the image dimensions exceed max allowed size: {limit} pixels"
        raise Rejection(message, fields={"details": details})
