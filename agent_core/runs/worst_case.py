"""The most that a call can come to, which is what limits count until the provider has counted it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.models.catalogue import Model
from agent_core.models.pricing import Prices
from agent_core.runs.budget import POLL_SECONDS, DailyBudget
from agent_core.runs.stops import Stop
from storage.records import Limits, Tokens


@dataclass(frozen=True, slots=True)
class WorstCase:
    """Nothing read from cache, everything written to it, and all the output that the request allows."""

    prompt: int
    output: int
    prices: Prices | None
    writes_long: bool = False  # the request asks for a dearer, long-lived cache entry
    stated_charge: Decimal | None = None  # what such a call may cost, judging by the server's earlier charges
    unbounded: int = 0  # tokens by which the prompt may be longer still, since its size cannot be known
    lowered_by: Stop | None = None  # the limit for which `output` is less than was asked

    @property
    def tokens(self) -> int:
        return self.prompt + self.output

    @property
    def cost(self) -> Decimal:
        costs = [self.stated_charge or Decimal(0)]
        if self.prices:
            costs.append(self.prices.worst_cost(self.prompt, self.output))
        if self.prices and self.writes_long:
            costs.append(
                self.prices.cost(Tokens(0, 0, self.prompt, self.output, cache_write_long=self.prompt))
            )
        return max(costs)

    def with_output(self, output: int) -> "WorstCase":
        return replace(self, output=output)


class ServedPrices:
    """A server that has answered with a dearer model or tier than a request named may do so again."""

    def __init__(self) -> None:
        self._dearest: dict[Model, Prices] = {}  # by the model that was asked for

    def note(self, asked: Model, prices: Prices | None) -> None:
        known = self.dearest(asked)
        if prices and (known is None or prices.worst_cost(1000, 1000) > known.worst_cost(1000, 1000)):
            self._dearest[asked] = prices

    def dearest(self, asked: Model) -> Prices | None:
        return self._dearest.get(asked, asked.prices)


class StatedCharges:
    """For a server whose prices we do not have, its own charges so far are all there is to go by."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[Decimal, Decimal]] = {}  # by model: the dearest, and the latest a token

    def note(self, model: str, charge: Decimal, prompt_tokens: int) -> None:
        dearest = max(charge, self._seen[model][0]) if model in self._seen else charge
        self._seen[model] = dearest, charge / max(1, prompt_tokens)

    def likely(self, model: str, prompt_tokens: int) -> Decimal | None:
        if model not in self._seen:
            return None
        dearest, rate = self._seen[model]
        return max(dearest, round(rate * prompt_tokens, 6))


class TotalCap:
    """What the runs of one command may spend together, and what they have."""

    def __init__(
        self, amount: Decimal | None, daily: DailyBudget | None = None, *, is_default: bool = False
    ) -> None:
        self.amount = amount
        self.daily = daily  # which they share with other commands too
        self._is_default = is_default
        self.used = Decimal(0)  # with the calls in flight at their worst
        self.in_flight: list[WorstCase] = []
        self.deferred: list[WorstCase] = []  # calls in the background, whose end nobody can wait for
        self.served_prices = ServedPrices()  # one run's lesson holds for the next, which may be a single call
        self.sharers = 0  # runs under way
        self._changed = asyncio.Event()

    def allow_for(self, limits: Limits) -> None:
        """The default cap must not undercut what the user has allowed one run."""
        if self._is_default and self.amount and limits.cost:
            self.amount = max(self.amount, limits.cost)

    async def changed(self) -> None:
        """Wait until a call has ended, or a run was stopped or steered."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS if self.daily else None):
                await self._changed.wait()

    def wake_waiting(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
