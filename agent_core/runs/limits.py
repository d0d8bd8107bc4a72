"""Every limit on a run. One that is added to `LIMITS` holds for the agent and the proxy alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.runs.stops import Stop, StopReason
from agent_core.runs.worst_case import TotalCap, WorstCase
from storage.records import Run

Amount = Decimal | int


@dataclass(frozen=True, slots=True)
class Limit:
    name: str
    template: str
    amount: Callable[[Run, TotalCap], Amount | float | None]  # None: it is not set
    used: Callable[[Run, TotalCap], Amount]  # with the calls in flight at their worst
    of_call: Callable[[WorstCase], Amount]
    is_shared: bool = False  # by all the runs of one command, at the least

    @property
    def reason(self) -> StopReason:
        return StopReason(self.name, "limit", f"reached {self.template}")

    def counts_output(self, call: WorstCase) -> bool:
        """Whether a longer reply would use more of it."""
        call = replace(call, stated_charge=None)
        return self.of_call(call.with_output(1)) > self.of_call(call.with_output(0))

    def stop(self, amount: Amount | float) -> Stop:
        return Stop(self.reason, self.reason(amount).words, Decimal(str(amount)))


STEPS = Limit(
    "step_limit",
    "the step limit of {:,}",
    amount=lambda run, _: run.limits.steps,
    used=lambda run, _: run.calls,
    of_call=lambda _: 1,
)
TIME = Limit(
    "time_limit",
    "the time limit of {:g} s",
    amount=lambda run, _: run.limits.seconds,
    used=lambda run, _: Decimal(run.elapsed(time.time())),
    of_call=lambda _: 0,  # the call is cut short instead
)
TOKENS = Limit(
    "token_limit",
    "the token limit of {:,}",
    amount=lambda run, _: run.limits.tokens,
    used=lambda run, _: run.worst_tokens,
    of_call=lambda call: call.tokens,
)
COST = Limit(
    "cost_limit",
    "the cost limit of ${:f}",
    amount=lambda run, _: run.limits.cost,
    used=lambda run, _: run.worst_cost,
    of_call=lambda call: call.cost,
)
TOTAL_COST = Limit(
    "total_cost_limit",
    "the total cost limit of ${:f}",
    amount=lambda _, total: total.amount,
    used=lambda _, total: total.used,
    of_call=lambda call: call.cost,
    is_shared=True,
)
DAILY = Limit(
    "daily_budget",
    "the daily budget of ${:f}",
    amount=lambda run, total: total.daily.amount if total.daily and not run.is_in_sandbox else None,
    used=lambda _, total: total.daily.today.used if total.daily else 0,
    of_call=lambda call: call.cost,
    is_shared=True,
)
LIMITS = [STEPS, TIME, TOKENS, COST, TOTAL_COST, DAILY]


def in_force(run: Run, total: TotalCap) -> list[tuple[Limit, Amount | float]]:
    return [(limit, amount) for limit in LIMITS if (amount := limit.amount(run, total)) is not None]


def described(run: Run) -> list[str]:
    """The run's own limits, in words."""
    return [limit.template.format(amount) for limit, amount in in_force(run, TotalCap(None))]
