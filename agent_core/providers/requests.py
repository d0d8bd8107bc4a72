"""From a run's plans to the bytes of its requests."""

import json

from agent_core.models.catalogue import Model
from agent_core.providers import refusals
from agent_core.providers.registry import api_for
from agent_core.providers.writing import Preamble
from agent_core.reuse import Reuse
from agent_core.runs.recorder import Request
from policies.plan import Plan
from storage.records import Json


class RequestWriter:
    """Writes one run's requests, as its server has shown that it takes them."""

    def __init__(self, model: Model, preamble: Preamble) -> None:
        self.model = model
        self._api = api_for(model.name.provider)
        self._writer = self._api.writer(model, preamble)
        self._reader = self._api.prompt_reader()
        self._most_output: int | None = None
        self._cleaned = Reuse(self._clean)
        self._encoded: Reuse[Json, bytes] = Reuse(_encode)

    def write(self, plan: Plan, max_output: int, previous: Json) -> Request:
        body = self._writer.body(plan, min(max_output, self._most_output or max_output), previous)
        if self._writer.dropped:
            field = self._api.history_field
            body = self._clean(body) | {field: self._cleaned.map(body[field])}
        return Request(self._api, self.model, body, self._reader.read(body))

    def adapt(self, objection: str, body: Json) -> str | None:
        """Meet the server's objection to this request from now on. Says how; None if there is no way."""
        if most := refusals.lower_output_limit(objection, self._api.output_limit(body) or 0):
            self._most_output = most
            return f"the model writes at most {most:,} tokens, so this run asks for no more"
        self._cleaned = Reuse(self._clean)
        return self._writer.adapt(objection, body, body[self._api.history_field])

    def encode(self, body: Json) -> bytes:
        """The body's JSON. Of its history, which comes last in it, only the new messages are encoded."""
        field = self._api.history_field
        head = _encode(body | {field: []}).removesuffix(b"]}")
        return b"".join((head, b",".join(self._encoded.map(body[field])), b"]}"))

    def _clean(self, value: Json) -> Json:
        return refusals.without(value, self._writer.dropped)


def _encode(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
