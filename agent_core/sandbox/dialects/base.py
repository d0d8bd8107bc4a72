"""What the emulator needs from each API."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from agent_core.providers.api import Api
from agent_core.sandbox.answer import Answer
from agent_core.sandbox.rejection import Rejection
from policies.prompt import Prompt
from policies.traits import Traits
from storage.records import Json


@dataclass(frozen=True)
class Incoming:
    provider: str
    body: Json
    size: int  # of the body, in bytes
    traits: Traits
    betas: str = ""


@dataclass(frozen=True)
class Admitted:
    """A request that broke no rule of its API."""

    request: Incoming
    prompt: Prompt
    max_output: int | None
    thinks: bool
    history: list[Json] = field(default_factory=list)  # with any items that the server had kept
    dropped: list[str] = field(default_factory=list)  # paths of thinking blocks that the server left out


class Dialect(Protocol):
    api: Api

    def admit(self, request: Incoming) -> Admitted:
        """Raises `Rejection` as the provider would."""

    def response(self, admitted: Admitted, answer: Answer) -> Json: ...

    def events(self, admitted: Admitted, answer: Answer, response: Json) -> Iterator[Json]:
        """The same response as a stream."""

    def error_event(self, sequence_number: int) -> Json: ...


def require(condition: object, message: str, code: str | None = None) -> None:
    if not condition:
        raise Rejection(message, code=code)
