"""Requests for Anthropic's Messages API."""

import json

from agent_core.providers.objections import refused_field
from agent_core.providers.writing import NO_REPLY, Writer, parse_arguments, with_last_part
from policies.history import Image, Reply, Result, Turn
from policies.plan import Plan
from storage.records import Json

MARKER: Json = {"cache_control": {"type": "ephemeral"}}
_THINKING = "the thinking setting"  # not dropped by its name, which thinking blocks have too


class MessagesWriter(Writer):
    optional_fields = ("diagnostics", "cache_control", "caller", "citations")

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        tools = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in self.preamble.tools
        ]
        # These models narrate inside their thinking, which comes empty unless a summary is asked for.
        narration = {"thinking": {"type": "adaptive", "display": "summarized"}}
        narrates = self.model.traits.binds_thinking and _THINKING not in self.dropped
        return {
            "model": self.model.name.name,
            "max_tokens": max_output,
            "stream": True,
            **(narration if narrates else {}),
            **({"output_config": {"effort": self.preamble.effort}} if self.preamble.effort else {}),
            "diagnostics": {"previous_message_id": previous.get("id")},
            "tools": tools,
            "system": [{"type": "text", "text": self.preamble.system} | MARKER],
            "messages": _alternating(self.messages(plan)),
        }

    def adapt(self, objection: str, body: Json, history: list[Json]) -> str | None:
        if "thinking" in body and refused_field(objection, ["thinking", "display"]):
            return self.drop(_THINKING)
        return super().adapt(objection, body, history)

    def write_turn(self, turn: Turn) -> list[Json]:
        said = [{"role": "assistant", "content": _reply_content(turn.reply)}] if turn.reply else []
        told = [block for result in turn.results for block in self._result_blocks(result)]
        return [*said, {"role": "user", "content": told}]

    def _result_blocks(self, result: Result) -> list[Json]:
        content = [{"type": "text", "text": result.text}, *map(self.image_part, filter(None, [result.image]))]
        if result.call_id is None:
            return content
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
        # A result flagged as an error may hold only text. Its words say that it is one in any case.
        return [block | ({"is_error": True} if result.is_error and not result.image else {})]

    def image_part(self, image: Image) -> Json:
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/jpeg", "data": image.base64},
        }

    def marked(self, message: Json) -> Json:
        return with_last_part(message, "content", MARKER)


def _reply_content(reply: Reply) -> list[Json]:
    if reply.parts:
        ending = (
            [{"type": "text", "text": NO_REPLY}] if reply.parts[-1].is_thinking and not reply.calls else []
        )
        return [json.loads(part.json) for part in reply.parts] + ending  # thinking may not end a message
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_arguments(call.arguments) or {}}
        for call in reply.calls
    ]
    text = reply.text.strip() or ("" if calls else NO_REPLY)
    return [{"type": "text", "text": text}, *calls] if text else calls


def _alternating(messages: list[Json]) -> list[Json]:
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"]:
            joined[-1] = message | {"content": joined[-1]["content"] + message["content"]}
        else:
            joined.append(message)
    return joined
