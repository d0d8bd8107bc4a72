"""All that the rest of the program knows about a wire API. Each API's folder defines one `Api`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from agent_core.models.catalogue import Model
from agent_core.models.families import Provider
from agent_core.providers.capping import Capping
from agent_core.providers.chains import Chain
from agent_core.providers.editing import Editor
from agent_core.providers.reading import Assembler, PromptReader, Reading
from agent_core.providers.writing import Adaptations, Preamble, Writer
from storage.records import Json


@dataclass(frozen=True, slots=True)
class Sdk:
    """The client library that sends the requests. It is imported only when a run needs it."""

    module: str
    client: str
    key_variable: str
    options: Json = field(default_factory=dict)  # for each request


class ErrorBody(Protocol):
    def __call__(self, status: int, message: str, code: str | None = None) -> Json: ...


def named_error_event(body: Json) -> str:
    return f"event: error\ndata: {json.dumps(body)}\n\n"


@dataclass(frozen=True, slots=True, eq=False)
class Api:
    name: str  # stored with each call
    provider: Provider  # whose models a run calls through this API
    sdk: Sdk
    path: str  # below the SDK's base URL
    history_field: str
    output_limit_fields: tuple[str, ...]
    reply_field: str  # a response without it is not a model's reply

    writer: Callable[[Model, Preamble, Adaptations], Writer]
    prompt_reader: Callable[[], PromptReader]
    assembler: Callable[[], Assembler]
    read_response: Callable[[Json], Reading]
    error_body: ErrorBody

    error_event: Callable[[Json], str] = named_error_event  # an error body, framed for a stream
    closing_data: bytes | None = None  # of a last event that follows the finished reply
    efforts: tuple[str, ...] = ()  # the levels of --effort, as its SDK lists them
    chain: type[Chain] = Chain
    capping: Capping = field(default_factory=Capping)
    editor: Editor | None = None  # without one, the proxy repairs nothing
    maker: Provider | None = None  # whose API it is, if not the provider's
    compaction_path: str | None = None
    client_header: str | None = None  # a header that only this API's clients send
    usage_hint: Callable[[Json], str | None] = lambda body: None  # what a request lacks to be told its usage

    def output_limit(self, body: Json) -> int | None:
        return max(self.output_limits(body).values(), default=None)

    def output_limits(self, body: Json) -> dict[str, int]:
        """By field. Local servers take -1 for no limit, and JSON does not tell 2000 from 2000.0."""
        given = {name: body.get(name) for name in self.output_limit_fields}
        return {name: int(n) for name, n in given.items() if isinstance(n, int | float) and 0 <= n < inf}
