import json
from collections.abc import Callable

from agent_core.models.catalogue import Model
from agent_core.models.families import Provider
from agent_core.providers.chat.writer import ChatDialect
from agent_core.providers.messages.writer import MessagesDialect
from agent_core.providers.registry import BY_PROVIDER
from agent_core.providers.responses.writer import ResponsesDialect
from agent_core.providers.writing import Dialect, Preamble
from agent_core.reuse import Reuse
from agent_core.runs.recorder import Request
from policies.plan import Plan
from storage.records import Json

_DIALECTS: dict[Provider, Callable[[Model, Preamble], Dialect]] = {
    "anthropic": MessagesDialect,
    "openai": ResponsesDialect,
    "compatible": ChatDialect,
}


class RequestWriter:
    """Turns one run's plans into requests in its provider's dialect."""

    def __init__(self, model: Model, preamble: Preamble) -> None:
        self._model = model
        self._api = BY_PROVIDER[model.name.provider]
        self._dialect = _DIALECTS[model.name.provider](model, preamble)
        self._reader = self._api.prompt_reader()
        self._encoded: Reuse[Json, bytes] = Reuse(_encode)

    def write(self, plan: Plan, max_output: int, previous: Json) -> Request:
        body = self._dialect.body(plan, max_output, previous)
        return Request(self._api, self._model, body, self._reader.read(body))

    def encode(self, body: Json) -> bytes:
        """The body's JSON. Of its history, which comes last in it, only the new messages are encoded."""
        field = self._api.history_field
        head = _encode(body | {field: []}).removesuffix(b"]}")
        return b"".join((head, b",".join(self._encoded.map(body[field])), b"]}"))


def _encode(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
