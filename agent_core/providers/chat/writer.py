"""Requests for Chat Completions on compatible servers."""

import json

from agent_core.models.families import is_gpt
from agent_core.providers import objections
from agent_core.providers.messages.writer import MARKER
from agent_core.providers.openai_common import BREAKPOINT, CACHE_FIELDS, cache_mode
from agent_core.providers.writing import (
    NO_REPLY,
    Writer,
    data_url,
    parse_arguments,
    sendable_name,
    with_last_part,
)
from agent_core.reuse import Reuse
from policies.history import Image, Reply, ToolCall, Turn
from policies.plan import Plan
from storage.records import Json

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
# What Google documents for a call whose own signature is lost.
NO_SIGNATURE: Json = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_ESSENTIAL = {"role", "content", "text", "tool_calls", "id", "type", "function"}  # of a reply and its calls
_MARKERS = {"lookback": MARKER, "breakpoints": BREAKPOINT}
_INNER_MARKER = "cache_control inside a tool result"


class ChatWriter(Writer):
    optional_fields = ("stream_options", "cache_control", "temperature", "reasoning_effort", *CACHE_FIELDS)

    @property
    def _marker(self) -> Json | None:
        return _MARKERS.get(self.model.traits.cache.style)

    @property
    def _limit_fields(self) -> list[str]:
        """The one in use comes first. A server that does not know max_completion_tokens may ignore it."""
        names = reversed(LIMIT_FIELDS) if is_gpt(self.model.name.name) else LIMIT_FIELDS
        return [name for name in names if name not in self.dropped]

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        system = {"role": "system", "content": self._content(self.preamble.system)}
        settings: Json = {"prompt_cache_key": self.preamble.cache_key} if is_gpt(self.model.name.name) else {}
        if self.preamble.effort:
            settings["reasoning_effort"] = self.preamble.effort
        if self._marker is BREAKPOINT:
            settings["prompt_cache_options"] = cache_mode(plan, self.dropped)
        if self.preamble.tools:
            settings["tools"] = [{"type": "function", "function": tool} for tool in self._own_tools()]
        return {
            "model": self.model.name.name,
            self._limit_fields[0]: max_output,
            "stream": True,
            "stream_options": {"include_usage": True},
            **settings,
            "messages": [self.marked(system), *self.messages(plan)],
        }

    def adapt(self, objection: str, body: Json, history: list[Json]) -> str | None:
        for name in ("reasoning_content", "thought_signature"):
            if objections.demands(objection, name) and name not in self.added:
                self.added.append(name)
                self._turns = Reuse(self.write_turn)
                return f"the server wants {name} on every reply, so this run adds one where there is none"

        replies = [message for message in history if message["role"] == "assistant"]
        echoed = {name for reply in replies for one in (reply, *reply.get("tool_calls", ())) for name in one}
        limit, *other_limits = self._limit_fields
        optional = {*self.sent_options(body, history), *(echoed - _ESSENTIAL - body.keys())}
        named = objections.refused_field(objection, {*optional, limit})
        if named == limit:
            is_misnamed = other_limits and not objections.is_about_output_size(objection)
            return self.drop(limit, f"sends {other_limits[0]}") if is_misnamed else None
        if named == "cache_control" and "tool" in objection and _INNER_MARKER not in self.dropped:
            return self.drop(_INNER_MARKER, "marks the whole message")
        return self.drop(named) if named else None

    def _own_tools(self) -> list[Json]:
        """A server may put the tools first and reuse any shared prefix, so they name the run as well."""
        if self.preamble.shared:
            return self.preamble.tools
        first, *rest = self.preamble.tools
        return [first | {"description": f"(Run {self.preamble.cache_key}.) {first['description']}"}, *rest]

    def _content(self, text: str) -> str | list[Json]:
        """A plain string suits the most servers, but only a part can carry a marker."""
        return [{"type": "text", "text": text}] if self._marker else text

    def write_turn(self, turn: Turn) -> list[Json]:
        messages = [self._reply_message(turn.reply)] if turn.reply else []
        for result in turn.results:
            speaker = (
                {"role": "user"}
                if result.call_id is None
                else {"role": "tool", "tool_call_id": result.call_id}
            )
            messages.append(speaker | {"content": self._content(result.text)})
        if turn.images:  # a tool message takes text only
            messages.append({"role": "user", "content": list(map(self.image_part, turn.images))})
        return messages

    def image_part(self, image: Image) -> Json:
        return {"type": "image_url", "image_url": {"url": data_url(image)}}

    def marked(self, message: Json) -> Json:
        if self._marker is None:
            return message
        if _INNER_MARKER in self.dropped and message["role"] == "tool":
            return message | self._marker
        return with_last_part(message, "content", self._marker)

    def _reply_message(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": None}
        if "reasoning_content" in self.added:
            message["reasoning_content"] = ""
        for part in reply.parts:
            message |= json.loads(part.json)
        message.pop("channel", None)  # Groq streams it, and refuses it
        message["content"] = message["content"] or reply.text or (None if reply.calls else NO_REPLY)
        if reply.calls:
            given = message.get("tool_calls") or [{"id": call.id, "type": "function"} for call in reply.calls]
            unsigned = NO_SIGNATURE if "thought_signature" in self.added else {}
            message["tool_calls"] = [
                unsigned | extra | {"function": _function(call)}
                for call, extra in zip(reply.calls, given, strict=True)
            ]
        return message


def _function(call: ToolCall) -> Json:
    """Servers that parse the history refuse arguments that broke off."""
    arguments = call.arguments if parse_arguments(call.arguments) else "{}"
    return {"name": sendable_name(call.name), "arguments": arguments}
