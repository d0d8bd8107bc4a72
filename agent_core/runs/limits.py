"""Limits that hold before a call is made: each run's own, and a cap on what runs spend together."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from agent_core.errors import SetupError
from agent_core.models.pricing import MILLION, Prices
from storage.records import Limits, Run

DEFAULT_LIMITS = Limits(steps=200, tokens=50_000_000, cost=Decimal(5), seconds=3600.0)
DEFAULT_TOTAL_COST = Decimal(25)
LEAST_OUTPUT = 256  # a smaller allowance buys nothing
ANSWER_OUTPUT = 1024  # held back for the answer so far
STEP_GROWTH = 4000  # tokens by which the next prompt is assumed to be longer
_LARGEST = {"steps": 1_000_000, "tokens": 10**12, "cost": 1_000_000, "seconds": 10**8}
_WORDS = {"steps": "step", "tokens": "token", "cost": "cost", "seconds": "time"}


class LimitReached(Exception):
    pass


def parse_limit(name: str, text: str) -> Any:
    """One limit's value, in the type that `Limits` has for it."""
    is_whole = name in ("steps", "tokens")
    try:
        number = Decimal(text.strip().removeprefix("$") if name == "cost" else text)
    except InvalidOperation:
        number = Decimal("nan")
    if not (number.is_finite() and 0 < number <= _LARGEST[name] and not (is_whole and number % 1)):
        kind = "a whole number" if is_whole else "a number"
        raise SetupError(
            f"the {_WORDS[name]} limit must be {kind} above 0 and at most {_LARGEST[name]:,}, not {text!r}"
        )
    return int(number) if is_whole else number if name == "cost" else float(number)


def checked(limits: Limits) -> Limits:
    given = {name: getattr(limits, name) for name in _LARGEST}
    return Limits(
        **{name: parse_limit(name, str(value)) for name, value in given.items() if value is not None}
    )


def overlaid(limits: Limits, changes: Limits) -> Limits:
    return replace(
        limits, **{name: value for name in _LARGEST if (value := getattr(changes, name)) is not None}
    )


def changed_by_control(limits: Limits, value: str) -> Limits:
    return overlaid(limits, checked(Limits(**json.loads(value))))


def describe(limits: Limits, name: str) -> str:
    value = getattr(limits, name)
    amount = f"${value:f}" if name == "cost" else f"{value:g} s" if name == "seconds" else f"{value:,}"
    return f"the {_WORDS[name]} limit of {amount}"


def differences(old: Limits, new: Limits) -> str:
    return " and ".join(describe(new, name) for name in _LARGEST if getattr(old, name) != getattr(new, name))


def still_stops(limits: Limits, reason: str) -> str | None:
    """The limit that a run's reason for ending names, if it has not changed since."""
    in_force = (describe(limits, name) for name in _LARGEST if getattr(limits, name) is not None)
    return next((words for words in in_force if reason.endswith(words)), None)


def output_allowance(run: Run, prices: Prices | None, prompt_tokens: int, wanted: int, now: float) -> int:
    """The most output that a call may ask for, so that even its worst case keeps the run in its limits."""
    limits = run.limits
    if limits.steps is not None and run.calls >= limits.steps:
        raise LimitReached(describe(limits, "steps"))
    if limits.seconds is not None and run.elapsed(now) >= limits.seconds:
        raise LimitReached(describe(limits, "seconds"))
    # Without prices, only a charge that the server has stated can count, and only after the call.
    if limits.cost is not None and prices is None and (run.cost or 0) >= limits.cost:
        raise LimitReached(describe(limits, "cost"))
    room = {}
    if limits.tokens is not None:
        room["tokens"] = limits.tokens - run.tokens.total - prompt_tokens
    if limits.cost is not None and prices:
        room["cost"] = _affordable(limits.cost - (run.cost or 0), prices, prompt_tokens, wanted)
    for name, output in room.items():
        if output < min(wanted, LEAST_OUTPUT):
            raise LimitReached(describe(limits, name))
    return min([wanted, *room.values()])


def _affordable(money: Decimal, prices: Prices, prompt_tokens: int, wanted: int) -> int:
    left = money - prices.worst_cost(prompt_tokens, 0)
    rate = prices.rates(prompt_tokens).output
    return 0 if left < 0 else min(wanted, int(left * MILLION / rate)) if rate else wanted


@dataclass(slots=True)
class Reservation:
    output: int
    spent: Decimal = Decimal(0)  # for the holder to fill in


class Purse:
    """The total cap. A call reserves its worst case, and waits while others' reservations leave no room."""

    def __init__(self, cap: Decimal | None, spent: Decimal = Decimal(0)) -> None:
        self.cap = cap
        self.spent = spent
        self.sharers = 0  # runs under way
        self._reserved: list[Decimal] = []
        self._settled = asyncio.Event()

    @property
    def description(self) -> str:
        return f"the total cost limit of ${self.cap or 0:f}"

    @asynccontextmanager
    async def reserve(
        self, prices: Prices | None, prompt_tokens: int, output: int
    ) -> AsyncIterator[Reservation]:
        worst = Decimal(0)
        if self.cap is not None and prices is None and self.spent >= self.cap:
            raise LimitReached(self.description)
        if self.cap is not None and prices:
            while self._reserved and self._free(self.cap) < prices.worst_cost(prompt_tokens, output):
                await self._settled.wait()
            wanted, output = output, _affordable(self._free(self.cap), prices, prompt_tokens, output)
            if output < min(wanted, LEAST_OUTPUT):
                raise LimitReached(self.description)
            worst = prices.worst_cost(prompt_tokens, output)
        reservation = Reservation(output)
        self._reserved.append(worst)
        try:
            yield reservation
        finally:
            self._reserved.remove(worst)
            self.spent += reservation.spent
            self._settled.set()
            self._settled = asyncio.Event()

    def _free(self, cap: Decimal) -> Decimal:
        return cap - self.spent - sum(self._reserved)


def last_call_reason(
    run: Run, purse: Purse, prices: Prices | None, prompt_tokens: int, now: float
) -> str | None:
    """The limit that might not allow another call after this one, if there is one."""
    limits = run.limits
    if limits.steps is not None and run.calls + 1 >= limits.steps:
        return describe(limits, "steps")
    next_prompt = prompt_tokens + min(STEP_GROWTH, prompt_tokens // 2)
    needed = prompt_tokens + LEAST_OUTPUT + next_prompt + ANSWER_OUTPUT
    if limits.tokens is not None and limits.tokens - run.tokens.total < needed:
        return describe(limits, "tokens")
    if prices:
        cost = prices.worst_cost(prompt_tokens, LEAST_OUTPUT) + prices.worst_cost(next_prompt, ANSWER_OUTPUT)
        if limits.cost is not None and limits.cost - (run.cost or 0) < cost:
            return describe(limits, "cost")
        if purse.cap is not None and purse.cap - purse.spent < cost * max(1, purse.sharers):
            return purse.description
    # An answer takes longer than a step, so three steps' time is held back.
    elapsed = run.elapsed(now)
    if limits.seconds is not None and run.calls and limits.seconds - elapsed < 3 * elapsed / run.calls:
        return describe(limits, "seconds")
    return None
