"""From a run's plans to the bytes of its requests."""

import json
from dataclasses import dataclass

from agent_core.models.catalogue import Model
from agent_core.providers import objections
from agent_core.providers.api import Api
from agent_core.providers.registry import api_for
from agent_core.providers.writing import Adaptations, Preamble
from agent_core.reuse import Reuse
from policies.plan import Plan
from policies.prompt import Prompt
from storage.records import Json


@dataclass(frozen=True, slots=True)
class Request:
    api: Api
    model: Model
    body: Json
    prompt: Prompt

    @property
    def output_limit(self) -> int | None:
        return self.api.output_limit(self.body)


class RequestWriter:
    """Writes one run's requests, as its server has shown that it takes them."""

    def __init__(self, model: Model, preamble: Preamble, adaptations: Adaptations | None = None) -> None:
        self._model = model
        self.adaptations = adaptations or Adaptations()
        self._api = api_for(model.name.provider)
        self._writer = self._api.writer(model, preamble, self.adaptations)
        self._reader = self._api.prompt_reader()
        self._cleaned = Reuse(self._clean)
        self._encoded: Reuse[Json, bytes] = Reuse(_encode)

    def write(self, plan: Plan, max_output: int, previous: Json) -> Request:
        max_output = min(max_output, self.adaptations.most_output or max_output)
        body = self.body(plan, max_output, previous)
        if self.adaptations.dropped:
            field = self._api.history_field
            body = self._clean(body) | {field: self._cleaned.map(body[field])}
        return Request(self._api, self._model, body, self._reader.read(body))

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        return self._writer.body(plan, max_output, previous)

    def adapt(self, objection: str, request: Request) -> str | None:
        """Meet the server's objection to this request from now on. Says how; None if there is no way."""
        body = request.body
        has_images = any(block.kind == "image" for block in request.prompt.blocks)
        if most := objections.lower_output_limit(objection, request.output_limit or 0):
            self.adaptations.most_output = most
            return f"the model writes at most {most:,} tokens, so this run asks for no more"
        if change := self._writer.adapt(objection, body, body[self._api.history_field]):
            self._cleaned = Reuse(self._clean)
            return change
        if has_images and objections.refuses_images(objection) and not self.adaptations.text_only:
            self.adaptations.text_only = True
            return "the model takes only text, so this run goes on without screenshots"
        return None

    def encode(self, body: Json) -> bytes:
        """The body's JSON. Of its history, which comes last in it, only the new messages are encoded."""
        field = self._api.history_field
        head = _encode(body | {field: []}).removesuffix(b"]}")
        return b"".join((head, b",".join(self._encoded.map(body[field])), b"]}"))

    def _clean(self, value: Json) -> Json:
        return objections.without(value, self.adaptations.dropped)


def _encode(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
