"""A condition's runs summed up, and two conditions set side by side."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import sqrt
from statistics import median
from typing import Literal

from agent_core.study.matrix import Condition
from agent_core.study.metrics import RunMetrics

LEAST_REPEATS = 3
MANY_REPEATS = 10
SMALL_DIFFERENCE = 0.05
_Z = 1.645  # one-sided 5%, which three runs against three reach only if their ranges do not overlap

Bound = Literal["exact", "lower", "upper", "none"]
Figure = Callable[[RunMetrics], float | None]

FIGURES: dict[str, Figure] = {
    "cost_usd": lambda one: None if one.run.cost is None else float(one.run.cost),
    "seconds": lambda one: round(one.run.active_seconds, 3),
    "calls": lambda one: one.run.calls,
    "cache_share": lambda one: one.run.tokens.cache_share,
    "found": lambda one: one.score.found if one.score else None,
    "seen": lambda one: one.score.seen if one.score else None,
    "kept": lambda one: one.score.kept if one.score else None,
    "first_trim": lambda one: one.first_trim,
    "revisits": lambda one: one.revisits,
}


@dataclass(frozen=True, slots=True)
class Spread:
    median: float
    least: float
    most: float


@dataclass(frozen=True, slots=True)
class ConditionResult:
    condition: Condition
    planned: int
    runs: list[RunMetrics]  # only those that count

    def values(self, figure: str) -> list[float]:
        return [value for one in self.runs if (value := FIGURES[figure](one)) is not None]

    def spread(self, figure: str) -> Spread | None:
        values = self.values(figure)
        return Spread(median(values), min(values), max(values)) if values else None

    @property
    def endings(self) -> dict[str, int]:
        return dict(Counter(one.run.status for one in self.runs))

    @property
    def answered(self) -> int:
        return self.endings.get("answered", 0)

    @property
    def is_capped(self) -> bool:
        """Some of its runs were stopped, and would have cost more to finish."""
        return self.answered < len(self.runs)

    @property
    def correct(self) -> int | None:
        return sum(one.is_correct for one in self.runs) if self.values("found") else None

    @property
    def cost_per_correct(self) -> Decimal | None:
        """What the wrong runs cost is counted in."""
        cost = total_cost(one.run.cost for one in self.runs)
        return cost / self.correct if self.correct and cost is not None else None

    @property
    def typical(self) -> RunMetrics | None:
        """The run of median cost."""
        by_cost = sorted(self.runs, key=lambda one: one.run.cost or 0)
        return by_cost[(len(by_cost) - 1) // 2] if by_cost else None


@dataclass(frozen=True, slots=True)
class Ratio:
    """The baseline's median over the condition's: how many times cheaper, or faster, the condition is."""

    value: float
    bound: Bound
    is_distinct: bool


def total_cost(costs: Iterable[Decimal | None]) -> Decimal | None:
    total = Decimal(0)
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


def ratio(baseline: ConditionResult, other: ConditionResult, figure: str) -> Ratio | None:
    theirs, ours = baseline.values(figure), other.values(figure)
    if not (theirs and ours and median(theirs) and median(ours)):
        return None
    bound: Bound = "upper" if other.is_capped else "exact"
    if baseline.is_capped:
        bound = "none" if other.is_capped else "lower"
    return Ratio(median(theirs) / median(ours), bound, are_distinct(theirs, ours))


def are_distinct(first: Sequence[float], second: Sequence[float]) -> bool:
    """A Mann-Whitney rank test. A few runs can pass it by luck, so they must also differ by a margin."""
    m, n = len(first), len(second)
    if min(m, n) < LEAST_REPEATS:
        return False
    low, high = sorted((median(first), median(second)))
    if min(m, n) < MANY_REPEATS and high <= low * (1 + SMALL_DIFFERENCE):
        return False
    wins = sum((a > b) + (a == b) / 2 for a in first for b in second)
    return (abs(wins - m * n / 2) - 0.5) / sqrt(m * n * (m + n + 1) / 12) > _Z
