"""Ways in which real servers and gateways depart from the APIs that they speak, each in its own words."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from agent_core.sandbox.dialects.base import require
from agent_core.sandbox.rejection import Rejection
from storage.records import Json

_UNKNOWN_FIELD = {
    "anthropic": "{}: Extra inputs are not permitted",
    "openai": "Unknown parameter: '{}'.",
    "compatible": "property '{}' is unsupported",
}
_THOUGHT = "Deciding what to do next."


@dataclass(frozen=True)
class Quirks:
    """docs/sandbox.md describes each."""

    refuses: tuple[str, ...] = ()
    text_only: bool = False
    most_output: int | None = None
    wraps_errors: bool = False
    states: Json = field(default_factory=dict)
    # The rest are for Chat Completions.
    marks_tool_messages: bool = False
    reply_fields: Json = field(default_factory=dict)
    needs_reasoning: bool = False
    signs_calls: bool = False
    thinks_in_parts: bool = False

    def check(self, provider: str, body: Json, max_output: int | None) -> None:
        if self == NONE:
            return
        objects = list(_objects(body))
        for name in self.refuses:
            require(not any(name in one for one in objects), _UNKNOWN_FIELD[provider].format(name))
        has_image = any(one.get("type") in ("image", "image_url", "input_image") for one in objects)
        require(not (self.text_only and has_image), "unknown variant `image_url`, expected `text`")
        require(
            not self.most_output or (max_output or 0) <= self.most_output,
            f"Invalid max_tokens value, the valid range of max_tokens is [1, {self.most_output}]",
        )
        for message in objects:
            if message.get("role") == "tool" and self.marks_tool_messages:
                require(
                    not any("cache_control" in part for part in _objects(message["content"])),
                    "cache_control may not be specified within `tool_result.content`.",
                )
            for call in message.get("tool_calls") or ():
                require(
                    not self.needs_reasoning or "reasoning_content" in message,
                    "The `reasoning_content` in the thinking mode must be passed back to the API.",
                )
                require(
                    not self.signs_calls or "extra_content" in call,
                    "Function call is missing a thought_signature in functionCall parts.",
                )

    def alter(self, response: Json) -> Json:
        for message in (choice["message"] for choice in response.get("choices", ())):
            message |= self.reply_fields
            if self.thinks_in_parts:
                thinking = {"type": "thinking", "thinking": [{"type": "text", "text": _THOUGHT}]}
                message["content"] = [thinking, {"type": "text", "text": message["content"] or ""}]
            for call in message.get("tool_calls", ()) if self.signs_calls else ():
                call["extra_content"] = {"google": {"thought_signature": f"signed {call['id']}"}}
        return response | self.states | {"usage": response["usage"] | self.states.get("usage", {})}

    def worded(self, rejection: Rejection) -> Rejection:
        if not self.wraps_errors:
            return rejection
        metadata = {
            "provider_name": "Simulated",
            "raw": json.dumps({"error": {"message": rejection.message}}),
        }
        return replace(rejection, fields={"message": "Provider returned error", "metadata": metadata})


NONE = Quirks()


def _objects(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _objects(inner)
