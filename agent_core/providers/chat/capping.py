"""Holding a Chat Completions call to a limit."""

from agent_core.models.catalogue import Model
from agent_core.models.families import is_gpt
from agent_core.providers.capping import Capping
from storage.records import Json


class ChatCapping(Capping):
    def replies(self, body: Json) -> int:
        return max(1, body["n"]) if isinstance(body.get("n"), int) else 1

    def limit_field(self, model: Model) -> str:
        """A server that does not know max_completion_tokens may ignore it."""
        return "max_completion_tokens" if is_gpt(model.name.name) else "max_tokens"

    def with_usage(self, body: Json) -> Json:
        options = body.get("stream_options") or {}
        if not (body.get("stream") and isinstance(options, dict)):
            return body
        return body | {"stream_options": options | {"include_usage": True}}

    def is_usage_event(self, event: Json) -> bool:
        return bool(event.get("usage")) and not (event.get("choices") or event.get("error"))

    def adds_input(self, body: Json) -> bool:
        return body.get("web_search_options") is not None
