"""Requests for Chat Completions on compatible servers."""

import json

from agent_core.providers.messages.writer import MARKER
from agent_core.providers.writing import NO_REPLY, Dialect, data_url, parse_arguments, with_last_part
from policies.history import Image, Reply, Turn
from policies.plan import Plan
from storage.records import Json


class ChatDialect(Dialect):
    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        system = {"role": "system", "content": self._content(self.preamble.system)}
        return {
            "model": self.model.name.name,
            "max_tokens": max_output,
            "stream": True,
            "stream_options": {"include_usage": True},
            "tools": [{"type": "function", "function": tool} for tool in self._own_tools()],
            "messages": [self.marked(system) if self._takes_markers else system, *self.messages(plan)],
        }

    def _own_tools(self) -> list[Json]:
        """A server may put the tools first and reuse any shared prefix, so they name the run as well."""
        first, *rest = self.preamble.tools
        return [first | {"description": f"(Run {self.preamble.cache_key}.) {first['description']}"}, *rest]

    @property
    def _takes_markers(self) -> bool:
        return self.model.traits.cache.style == "lookback"

    def _content(self, text: str) -> str | list[Json]:
        """A plain string suits the most servers, but only a part can carry a marker."""
        return [{"type": "text", "text": text}] if self._takes_markers else text

    def write_turn(self, turn: Turn) -> list[Json]:
        messages = [_reply_message(turn.reply)] if turn.reply else []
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
        # A marker inside a tool result is refused, so gateways take it on the message.
        return message | MARKER if message["role"] == "tool" else with_last_part(message, "content", MARKER)


def _reply_message(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else NO_REPLY)}
    for part in reply.parts:
        message |= json.loads(part.json)
    if reply.calls:
        given = message.get("tool_calls") or [{"id": call.id, "type": "function"} for call in reply.calls]
        message["tool_calls"] = [
            # Servers that parse the history refuse arguments that broke off.
            extra
            | {
                "function": {
                    "name": call.name,
                    "arguments": call.arguments if parse_arguments(call.arguments) else "{}",
                }
            }
            for call, extra in zip(reply.calls, given, strict=True)
        ]
    return message
