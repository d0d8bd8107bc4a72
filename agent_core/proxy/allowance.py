"""Whether a call fits a run's limits. Its body is the client's, so it cannot be made to fit."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from agent_core.analysis.forecast import most_tokens
from agent_core.analysis.misses import Sent
from agent_core.providers.registry import OUTPUT_LIMIT_FIELDS
from agent_core.runs.limits import ANSWER_OUTPUT, describe
from agent_core.runs.recorder import Request
from storage.records import Run, Tokens


@dataclass(frozen=True, slots=True)
class WorstCase:
    tokens: int
    cost: Decimal  # 0 where the model has no prices


def worst_case(request: Request, previous: Sent | None) -> WorstCase:
    """Nothing read from cache, all written to it, and all the output that the request allows."""
    body, prices = request.body, request.model.prices
    stated = [body[field] for field in OUTPUT_LIMIT_FIELDS if isinstance(body.get(field), int)]
    output = max(0, *stated) if stated else max(ANSWER_OUTPUT, 2 * previous.tokens.output if previous else 0)
    if isinstance(body.get("n"), int):
        output *= max(1, body["n"])
    prompt = most_tokens(request.prompt, previous)
    if prices is None:
        return WorstCase(prompt + output, Decimal(0))
    cost = prices.worst_cost(prompt, output)
    if any((block.marker or 0) > request.model.traits.cache.lifetime for block in request.prompt.blocks):
        cost = max(cost, prices.cost(Tokens(cache_write=prompt, cache_write_long=prompt, output=output)))
    return WorstCase(prompt + output, cost)


def overtime(run: Run, now: float) -> str | None:
    is_over = run.limits.seconds is not None and run.elapsed(now) >= run.limits.seconds
    return describe(run.limits, "seconds") if is_over else None


def broken_limit(run: Run, calls: Collection[WorstCase], now: float) -> str | None:
    """The limit that another call might pass, if these calls all came to their worst."""
    limits = run.limits
    if limits.steps is not None and run.calls >= limits.steps:
        return describe(limits, "steps")
    if limits.tokens is not None and run.tokens.total + sum(call.tokens for call in calls) > limits.tokens:
        return describe(limits, "tokens")
    if limits.cost is not None and (run.cost or 0) + sum(call.cost for call in calls) > limits.cost:
        return describe(limits, "cost")
    return overtime(run, now)
