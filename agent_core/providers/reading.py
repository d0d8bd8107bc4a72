"""What every API's reader produces."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, Protocol

from policies.history import Reply
from storage.records import Json, Tokens

Stop = Literal["complete", "truncated", "refused"]


@dataclass(frozen=True, slots=True)
class SideUsage:
    """Billed work that the top-level counters leave out, such as a server-side compaction."""

    model: str | None  # None: the model of the request
    tokens: Tokens


@dataclass(frozen=True, slots=True)
class Reading:
    id: str | None
    reply: Reply
    thinking: str
    stop: Stop
    tokens: Tokens | None  # None where the response carries no usage
    side_usage: tuple[SideUsage, ...] = ()
    billed: Decimal | None = None  # where the server states the charge itself
    diagnostics: Json | None = None
    searches: int = 0  # web searches, which are billed by the piece
    unpriced: str | None = None  # other billed work that the response reports, in words


class Assembler(Protocol):
    """Folds a stream's events into the response that the same call would give unstreamed."""

    finished: bool
    error: Json | None

    def feed(self, event: Json) -> None: ...

    def response(self) -> Json:
        """The response so far; empty before the first event."""


def stated_charge(usage: Json) -> Decimal | None:
    """OpenRouter's `cost`. With the user's own provider key it is only a fee, so not the charge."""
    cost: Any = usage.get("cost")
    return Decimal(str(cost)) if isinstance(cost, int | float) and not usage.get("is_byok") else None


def inclusive_tokens(prompt: int, output: int, read: int | None, write: int | None, long: int = 0) -> Tokens:
    """From counters in OpenAI's style, where the prompt count includes the cached tokens."""
    uncached = max(0, prompt - (read or 0) - (write or 0))
    return whole_tokens(uncached, read, write, output, long, cache_reported=read is not None)


def whole_tokens(*counts: float | None, cache_reported: bool) -> Tokens:
    """The counts in the order of `Tokens`. JSON does not tell 2000 from 2000.0."""
    uncached, read, write, output, long = (int(count or 0) for count in counts)
    return Tokens(uncached, read, write, output, long, cache_reported)
