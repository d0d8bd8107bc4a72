"""A study's conditions, and the order in which their runs are made."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from agent_core.config.files import near_match
from agent_core.errors import SetupError
from agent_core.study.settings import MAX_RUNS, Baseline, FollowUp, Settings


@dataclass(frozen=True, slots=True)
class Condition:
    model: str  # its label, else its name
    policy: str
    budget: int

    def __str__(self) -> str:
        return f"{self.model}, {self.policy}, {self.budget:,} characters"


@dataclass(frozen=True, slots=True)
class Cell:
    """One run of the plan."""

    condition: Condition
    repeat: int

    @property
    def key(self) -> str:
        return f"{self.condition.model}/{self.condition.policy}/{self.condition.budget}/{self.repeat}"

    @classmethod
    def from_key(cls, key: str) -> "Cell":
        model, policy, budget, repeat = key.rsplit("/", 3)
        return cls(Condition(model, policy, int(budget)), int(repeat))


def repeats_by_condition(settings: Settings) -> dict[Condition, int]:
    repeats: dict[Condition, int] = {}
    total = 0
    for part in (FollowUp(), *settings.follow_up):
        models = part.models or [model.title for model in settings.models]
        for model, budget, policy in product(
            models, part.budgets or settings.budgets, part.policies or settings.policies
        ):
            condition = Condition(model, policy, budget)
            before = repeats.get(condition, 0)
            repeats[condition] = max(before, part.repeats or settings.repeats)
            total += repeats[condition] - before
            if total > MAX_RUNS:
                raise SetupError(f"the study has more than the limit of {MAX_RUNS:,} runs")
    return repeats


def cells(settings: Settings) -> list[Cell]:
    """In rounds, each shuffled, so that neither a slow hour nor an early stop favours a condition."""
    repeats = repeats_by_condition(settings)
    ordered = []
    for repeat in range(1, max(repeats.values()) + 1):
        this_round = [Cell(condition, repeat) for condition, most in repeats.items() if repeat <= most]
        random.Random(repeat).shuffle(this_round)
        ordered += this_round
    return ordered


def chosen_baseline(wanted: Baseline, conditions: Sequence[Condition]) -> Condition:
    """The first condition that fits. With no policy named, `baseline` goes before the others."""
    for field, value in wanted.model_dump(exclude_none=True).items():
        known = dict.fromkeys(str(getattr(condition, field)) for condition in conditions)
        if str(value) not in known:
            raise SetupError(
                f"baseline.{field}: {value!r} is not among {', '.join(known)}{near_match(str(value), known)}"
            )
        conditions = [condition for condition in conditions if getattr(condition, field) == value]
    return min(conditions, key=lambda condition: condition.policy != "baseline")


def parse_baseline(pairs: Sequence[str]) -> dict[str, str | int]:
    """From words such as `policy=batch-20:1`."""
    wanted: dict[str, str | int] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        digits = re.sub("[,_]", "", value)
        if key not in Baseline.model_fields or not value:
            raise SetupError(f"--baseline takes model=NAME, policy=NAME or budget=CHARS, not {pair!r}")
        if key == "budget" and not re.fullmatch("[0-9]{1,10}", digits):
            raise SetupError(f"--baseline: the budget must be a number of characters, not {value!r}")
        wanted[key] = int(digits) if key == "budget" else value
    return wanted
