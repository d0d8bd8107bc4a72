"""What every API's reader produces."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from secrets import token_hex
from typing import Any, Literal, Protocol

from agent_core.models.billing import Served, terms_in
from agent_core.providers.blocks import compact
from policies.history import Reply, ToolCall
from policies.prompt import Prompt
from storage.records import Json, Tokens

Stop = Literal["complete", "truncated", "refused"]
NO_NAME = "unnamed"
TICKS_A_DOLLAR = 10**10


@dataclass(frozen=True, slots=True)
class Reading:
    id: str | None
    reply: Reply
    thinking: str
    stop: Stop
    tokens: Tokens | None  # None where the response carries no usage
    served: Served = field(default_factory=Served)
    diagnostics: Json | None = None
    refusal: str = ""  # the provider's own reason, where `stop` is "refused"
    # The provider ran tools of its own, so the counters add up several passes over the prompt.
    used_hosted_tools: bool = False


class PromptReader(Protocol):
    """Keep one for a conversation: it skips the message objects that it has just read."""

    def read(self, body: Json) -> Prompt: ...


class Assembler(Protocol):
    """Folds a stream's events into the response that the same call would give unstreamed."""

    finished: bool
    error: Json | None

    def feed(self, event: Json) -> None: ...

    def response(self) -> Json:
        """The response so far; empty before the first event."""


def served_by(response: Json) -> Served:
    """What any API's response can state about its price."""
    usage, model = response.get("usage") or {}, response.get("model")
    return Served(model if isinstance(model, str) else None, terms_in(response, usage), _stated_charge(usage))


def _stated_charge(usage: Json) -> Decimal | None:
    cost = usage.get("cost")
    if usage.get("is_byok"):  # OpenRouter with the user's own provider key, where `cost` is only its fee
        upstream = _amount((usage.get("cost_details") or {}).get("upstream_inference_cost"))
        return upstream + (_amount(cost) or 0) if upstream else None
    if (ticks := _amount(usage.get("cost_in_usd_ticks"))) is not None:  # xAI
        return ticks / TICKS_A_DOLLAR
    if isinstance(cost, dict):  # Perplexity
        return _amount(cost.get("total_cost"))
    return _amount(usage.get("estimated_cost") if cost is None else cost)  # DeepInfra; OpenRouter


def _amount(value: Any) -> Decimal | None:
    return Decimal(str(value)) if type(value) in (int, float) and 0 <= value < inf else None


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """A call with a part missing gets a stand-in for it, so that it can be answered and sent back."""
    return ToolCall(
        call_id if call_id and isinstance(call_id, str) else f"call_{token_hex(8)}",
        name if name and isinstance(name, str) else NO_NAME,
        arguments if isinstance(arguments, str) else compact({} if arguments is None else arguments),
    )


def inclusive_tokens(prompt: int, output: int, read: int | None, write: int | None, long: int = 0) -> Tokens:
    """From counters in OpenAI's style, where the prompt count includes the cached tokens."""
    uncached = max(0, prompt - (read or 0) - (write or 0))
    return whole_tokens(uncached, read, write, output, long, cache_reported=read is not None)


def whole_tokens(*counts: float | None, cache_reported: bool) -> Tokens:
    """The counts in the order of `Tokens`. JSON does not tell 2000 from 2000.0."""
    uncached, read, write, output, long = (int(count or 0) for count in counts)
    return Tokens(uncached, read, write, output, long, cache_reported)
