"""What a recorded run would have cost under other policies, budgets and prices."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from agent_core.analysis.steps import recorded_script
from agent_core.config.settings import load_config
from agent_core.errors import SetupError
from agent_core.models.catalogue import Model, how_to_price
from agent_core.models.pricing import usd
from agent_core.providers.lookup import look_up, parse_model
from policies.conditions import DEFAULT_BUDGET
from policies.policy import Policy
from policies.presets import WELL_KNOWN, policy_named
from policies.replay import Script, replay
from storage.database import Database
from storage.records import Json, Run, Tokens

ASSUMPTION = "These are estimates. They assume the same actions and replies, and that every cache hit comes."
OTHER_BUDGETS = (120_000, DEFAULT_BUDGET)  # the study's two
FOR_COMPARISON = (
    "These policies are for cachewatch's own agent, and stand here for comparison. "
    "The run's advice says what to change in yours."
)
SAME_COST = Decimal("1.01")  # within this, the policy that is listed first is recommended


@dataclass(frozen=True, slots=True)
class Outcome:
    policy: str
    budget: int
    cost: Decimal
    cache_share: float
    prunes: int
    summaries: int
    dropped_chars: int
    loses_thinking: bool  # at most of its steps


@dataclass(frozen=True, slots=True)
class WhatIf:
    actual: Decimal | None
    model: str
    budget: int  # the run's own
    outcomes: list[Outcome]  # those at the run's own budget come first
    recommended: Outcome


async def what_if(
    database: Database, run: Run, model: str | None = None, budgets: Sequence[int] = OTHER_BUDGETS
) -> WhatIf:
    if not run.calls and run.spec.get("routine"):
        raise SetupError(f"run {run.id} was a replay that made no call, so there is nothing to price")
    name = parse_model(model or run.model)
    target = await asyncio.to_thread(look_up, name, load_config(), run.spec.get("base_url"))
    if target.prices is None:
        raise SetupError(how_to_price(name))
    script = await recorded_script(database, run)
    own_budget = run.spec.get("history_budget", DEFAULT_BUDGET)
    names = dict.fromkeys([*WELL_KNOWN, *([run.policy] if run.source == "agent" else [])])
    policies = [policy_named(name, run.spec.get("compact"), run.spec.get("page_pointers")) for name in names]

    def replay_all() -> list[Outcome]:
        return [
            outcome(script, target, policy, budget)
            for budget in dict.fromkeys([own_budget, *budgets])
            for policy in policies
        ]

    outcomes = await asyncio.to_thread(replay_all)
    return WhatIf(run.cost, str(name), own_budget, outcomes, _recommend(outcomes))


def outcome(script: Script, model: Model, policy: Policy, budget: int) -> Outcome:
    assert model.prices
    played = replay(script, policy, model.traits, budget)
    calls = [Tokens(c.uncached, c.read, c.write, output, cache_reported=True) for c, output in played.calls]
    return Outcome(
        policy.name,
        budget,
        cost=sum(map(model.prices.cost, calls), Decimal(0)),
        cache_share=sum(calls, Tokens()).cache_share or 0.0,
        prunes=played.prunes,
        summaries=played.summaries,
        dropped_chars=played.dropped_chars,
        loses_thinking=played.thinking_losses > len(calls) / 2,
    )


def _recommend(outcomes: list[Outcome]) -> Outcome:
    """The cheapest of those that cost the model least of what it knew: a saving there is no saving."""

    def harm(outcome: Outcome) -> tuple[bool, bool, bool]:
        is_trimmed = outcome.dropped_chars > 0 and not outcome.summaries
        return is_trimmed, outcome.loses_thinking, outcome.dropped_chars > 0

    least = min(map(harm, outcomes))
    fit = [outcome for outcome in outcomes if harm(outcome) == least]
    cheapest = min(outcome.cost for outcome in fit)
    return next(outcome for outcome in fit if outcome.cost <= cheapest * SAME_COST)


def warning(outcome: Outcome) -> str | None:
    fate = "summarises" if outcome.summaries else "drops"
    harms = [
        f"{fate} {outcome.dropped_chars:,} characters of text" if outcome.dropped_chars else None,
        "loses the model's thinking at most steps" if outcome.loses_thinking else None,
    ]
    return "; ".join(filter(None, harms)) or None


def what_if_json(found: WhatIf, run: Run) -> Json:
    budgets: dict[str, Json] = {}
    for one in found.outcomes:
        budgets.setdefault(str(one.budget), {})[one.policy] = {
            "cost_usd": usd(one.cost),
            "cache_share": one.cache_share,
            "prunes": one.prunes,
            "dropped_chars": one.dropped_chars,
            "warning": warning(one),
        }
    best = found.recommended
    return {
        "actual_usd": usd(found.actual),
        "model": found.model,
        "simulated": run.simulated,
        "assumption": ASSUMPTION,
        "policies": budgets[str(found.budget)],
        "budgets": budgets,
        "recommended": None
        if run.source == "proxy"
        else {"policy": best.policy, "history_budget": best.budget},
    }
