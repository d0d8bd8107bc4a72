"""Requests for Chat Completions on compatible servers."""

import json

from agent_core.models.catalogue import Model
from agent_core.models.families import GPT_NAME
from agent_core.providers import refusals
from agent_core.providers.messages.writer import MARKER
from agent_core.providers.openai_common import BREAKPOINT, CACHE_FIELDS, cache_mode
from agent_core.providers.writing import (
    NO_REPLY,
    Preamble,
    Writer,
    data_url,
    parse_arguments,
    sendable_name,
    with_last_part,
)
from policies.history import Image, Reply, ToolCall, Turn
from policies.plan import Plan
from storage.records import Json

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
# What Google documents for a call whose own signature is lost.
NO_SIGNATURE: Json = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_ESSENTIAL = {"role", "content", "tool_calls", "id", "type", "function"}  # of a reply, and of its calls
_MARKERS = {"lookback": MARKER, "breakpoints": BREAKPOINT}


class ChatWriter(Writer):
    def __init__(self, model: Model, preamble: Preamble) -> None:
        super().__init__(model, preamble)
        self.optional_fields: set[str] = {"stream_options", "cache_control", *CACHE_FIELDS}
        self._is_gpt = bool(GPT_NAME.match(model.name.name.rpartition("/")[2]))
        # The first is in use. A server that does not know max_completion_tokens may ignore it.
        self._limit_fields: tuple[str, ...] = LIMIT_FIELDS[::-1] if self._is_gpt else LIMIT_FIELDS
        self._marker = _MARKERS.get(model.traits.cache.style)
        self._marks_whole_results = False
        self._reply_defaults: Json = {}
        self._call_defaults: Json = {}

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        system = {"role": "system", "content": self._content(self.preamble.system)}
        settings: Json = {"prompt_cache_key": self.preamble.cache_key} if self._is_gpt else {}
        if self._marker is BREAKPOINT:
            settings["prompt_cache_options"] = cache_mode(plan, self.dropped)
        return {
            "model": self.model.name.name,
            self._limit_fields[0]: max_output,
            "stream": True,
            "stream_options": {"include_usage": True},
            **settings,
            "tools": [{"type": "function", "function": tool} for tool in self._own_tools()],
            "messages": [self.marked(system), *self.messages(plan)],
        }

    def adapt(self, objection: str, body: Json, history: list[Json]) -> str | None:
        for reply in (message for message in history if message["role"] == "assistant"):
            self.optional_fields |= set(reply).union(*reply.get("tool_calls", ())) - _ESSENTIAL
        named = refusals.refused_field(objection, [*self.optional_fields, self._limit_fields[0]])
        if (
            named in LIMIT_FIELDS
            and len(self._limit_fields) > 1
            and not refusals.is_about_output_size(objection)
        ):
            refused, self._limit_fields = self._limit_fields[0], self._limit_fields[1:]
            return f"the server does not take {refused}, so this run sends {self._limit_fields[0]}"
        is_misplaced = named == "cache_control" and "tool" in objection
        if is_misplaced and self._marker is MARKER and not self._marks_whole_results:
            self._marks_whole_results = True
            return "the server takes no cache_control inside a tool result, so this run marks the message"
        for name, defaults, blank in (
            ("reasoning_content", self._reply_defaults, {"reasoning_content": ""}),
            ("thought_signature", self._call_defaults, NO_SIGNATURE),
        ):
            if refusals.demands(objection, name) and not defaults:
                defaults.update(blank)
                self.rewrite_turns()
                return f"the server wants {name} on every reply, so this run adds one where there is none"
        return super().adapt(objection, body, history)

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
        if self._marks_whole_results and message["role"] == "tool":
            return message | self._marker
        return with_last_part(message, "content", self._marker)

    def _reply_message(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": None} | self._reply_defaults
        for part in reply.parts:
            message |= json.loads(part.json)
        message.pop("channel", None)  # Groq streams it, and refuses it
        message["content"] = message["content"] or reply.text or (None if reply.calls else NO_REPLY)
        if reply.calls:
            given = message.get("tool_calls") or [{"id": call.id, "type": "function"} for call in reply.calls]
            message["tool_calls"] = [
                self._call_defaults | extra | {"function": _function(call)}
                for call, extra in zip(reply.calls, given, strict=True)
            ]
        return message


def _function(call: ToolCall) -> Json:
    """Servers that parse the history refuse arguments that broke off."""
    arguments = call.arguments if parse_arguments(call.arguments) else "{}"
    return {"name": sendable_name(call.name), "arguments": arguments}
