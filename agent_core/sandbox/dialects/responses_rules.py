"""What the Responses API refuses."""

import re
from collections.abc import Iterable

from agent_core.providers.blocks import parts_of
from agent_core.sandbox.dialects.base import require
from agent_core.sandbox.rejection import Rejection
from storage.records import Json

MIN_OUTPUT_TOKENS = 16
_MARKABLE = ("input_text", "input_image", "input_file")
# The emulator's ids say whether an item was made together with reasoning, so that no state is needed.
_REASONED_ID = re.compile(r"(?:fc|msg)_([0-9a-f]{24})r\d*")


def check_settings(body: Json) -> None:
    limit = body.get("max_output_tokens")
    require(
        limit is None or (isinstance(limit, int) and limit >= MIN_OUTPUT_TOKENS),
        f"Invalid 'max_output_tokens': expected a value >= {MIN_OUTPUT_TOKENS}, but got {limit}.",
        "integer_below_min_value",
    )
    check_lifetime(body.get("prompt_cache_options"), ("30m", "12h"))


def check_lifetime(options: Json | None, allowed: Iterable[str]) -> None:
    ttl = (options or {}).get("ttl")
    require(ttl is None or ttl in allowed, f"Invalid value for a cache ttl: {ttl!r}.", "invalid_value")


def check_content(items: list[Json]) -> None:
    require(items, "One of 'input' or 'previous_response_id' must be provided.", "missing_required_parameter")
    for index, item in enumerate(items):
        misplaced = f"Unknown parameter: 'prompt_cache_breakpoint' cannot be set there, in input[{index}]."
        require(item.get("prompt_cache_breakpoint") is None, misplaced, "unknown_parameter")
        kind = item.get("type", "message")
        content = (
            item["content"] if kind == "message" else item["output"] if kind == "function_call_output" else ""
        )
        if isinstance(content, str):
            continue
        require(content, f"Invalid 'input[{index}]': its content is an empty array.", "empty_array")
        allowed = ("output_text", "refusal") if item.get("role") == "assistant" else _MARKABLE
        for part in parts_of(content):
            problem = f"Invalid value in input[{index}]: {part['type']!r}. Supported values are {allowed}."
            require(part["type"] in allowed, problem, "invalid_value")
            marker = part.get("prompt_cache_breakpoint")
            require(marker is None or part["type"] in _MARKABLE, misplaced, "unknown_parameter")
            check_lifetime(marker, ("30m", "12h"))


def check_pairing(items: list[Json]) -> None:
    waiting = set()
    for item in items:
        if item.get("type") == "function_call":
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            call = item["call_id"]
            require(call in waiting, f"No tool call found for function call output with call_id {call}.")
            waiting.remove(call)
    require(not waiting, f"No tool output found for function call {min(waiting, default='')}.")


def check_reasoning(items: list[Json], is_stored: bool) -> None:
    present = set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        name = item.get("id") or ""
        if item.get("type") == "reasoning":
            present.add(name)
            is_followed = (
                following.get("type", "message") != "message" or following.get("role") == "assistant"
            )
            require(
                is_followed and following.get("type") != "function_call_output",
                f"Item '{name}' of type 'reasoning' was provided without its required following item.",
            )
            if not is_stored and not item.get("encrypted_content"):
                raise Rejection(
                    f"Item with id '{name}' not found. Items are not kept when `store` is false.", 404
                )
        elif made_with := _REASONED_ID.fullmatch(name):
            reasoning = f"rs_{made_with[1]}"
            require(
                reasoning in present,
                f"Item '{name}' was provided without its required 'reasoning' item: '{reasoning}'.",
            )
