"""The bad days of a provider, on demand or by chance."""

import random
from collections import deque
from collections.abc import Sequence
from typing import Literal, get_args

from agent_core.errors import SetupError
from agent_core.sandbox.rejection import Rejection, too_large, too_long

Fault = Literal[
    "rate_limit",
    "rate_limit_no_retry_after",
    "quota",
    "server_error",
    "overloaded",
    "too_large",
    "too_long",
    "stream_error",
    "stream_cut",
    "stream_eof",
    "stall",
    "refusal",
    "truncated_call",
]
FAULTS: tuple[Fault, ...] = get_args(Fault)
RETRY_AFTER_SECONDS = 1


class FaultPlan:
    """Queued faults come first; after them, each request draws one with the chance `rate`."""

    def __init__(self, rate: float, seed: int, kinds: Sequence[Fault]) -> None:
        if not 0 <= rate <= 1:
            raise SetupError(f"A fault rate of {rate} is not a chance: give a number from 0 to 1.")
        self._queue: deque[Fault | None] = deque()
        self._rate, self._dice, self._kinds = rate, random.Random(seed), [_known(kind) for kind in kinds]

    def add(self, fault: Fault, times: int, after: int) -> None:
        self._queue.extend([None] * after + [_known(fault)] * times)

    def draw(self) -> Fault | None:
        if self._queue:
            return self._queue.popleft()
        return self._dice.choice(self._kinds) if self._kinds and self._dice.random() < self._rate else None


def _known(fault: Fault) -> Fault:
    if fault not in FAULTS:
        raise SetupError(f"Unknown fault {fault!r}: choose from {', '.join(FAULTS)}.")
    return fault


def rejection_for(fault: Fault | None, provider: str, prompt_tokens: int) -> Rejection | None:
    """The HTTP error that a fault stands for; None for those that strike after the reply has begun."""
    is_anthropic = provider == "anthropic"
    match fault:
        case "rate_limit" | "rate_limit_no_retry_after":
            headers = {"retry-after": str(RETRY_AFTER_SECONDS)} if fault == "rate_limit" else {}
            code = None if is_anthropic else "rate_limit_exceeded"
            return Rejection("Rate limit reached. Try again shortly.", 429, code, headers=headers)
        case "quota" if is_anthropic:
            return Rejection("You have reached your spend limit.", 429, "enforced_spend_limit_reached")
        case "quota":
            fields = {"type": "insufficient_quota"}
            return Rejection("You have no credit left.", 429, "credit_balance_exhausted", fields)
        case "server_error":
            return Rejection("Internal server error", 500)
        case "overloaded" if is_anthropic:
            return Rejection("Overloaded", 529)
        case "overloaded":
            return Rejection("The server is overloaded.", 503, "server_is_overloaded")
        case "too_large":
            return too_large()
        case "too_long":
            return too_long(provider, prompt_tokens, prompt_tokens * 9 // 10)
        case _:
            return None
