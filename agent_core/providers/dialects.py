from collections.abc import Callable

from agent_core.catalogue import Model
from agent_core.models import Provider
from agent_core.providers.chat import ChatDialect
from agent_core.providers.dialect import Dialect, Preamble
from agent_core.providers.messages import MessagesDialect
from agent_core.providers.responses import ResponsesDialect
from agent_core.recorder import Request
from agent_core.wire.apis import BY_PROVIDER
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
        self.model = model
        self._api = BY_PROVIDER[model.name.provider]
        self._dialect = _DIALECTS[model.name.provider](model, preamble)
        self._reader = self._api.prompt_reader()

    def write(self, plan: Plan, max_output: int, previous: Json) -> Request:
        body = self._dialect.body(plan, max_output, previous)
        return Request(self._api, self.model, body, self._reader.read(body))
