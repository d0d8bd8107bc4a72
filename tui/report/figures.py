"""A condition's figures in words, the same in every format."""

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from agent_core.study.comparison import ConditionResult, Ratio, ratio
from agent_core.study.metrics import RunMetrics
from tui.text import dollars, duration

NOTHING = "–"
_BOUND_SIGNS = {"exact": "", "lower": "≥", "upper": "≤", "none": "~"}


def money(amount: float) -> str:
    return dollars(Decimal(str(amount)))


def _plain(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


_WRITTEN: dict[str, Callable[[float], str]] = {
    "cost_usd": money,
    "seconds": duration,
    "cache_share": "{:.0%}".format,
}


def median(outcome: ConditionResult, figure: str) -> str:
    spread = outcome.spread(figure)
    if spread is None:
        unknown = {"cost_usd": "unknown", "cache_share": "not reported"}
        return unknown.get(figure, NOTHING) if outcome.runs else NOTHING
    is_estimate = figure == "cost_usd" and any(one.run.estimated for one in outcome.runs)
    return "~" * is_estimate + _WRITTEN.get(figure, _plain)(spread.median)


def range_text(outcome: ConditionResult, figure: str) -> str:
    """Empty where the least and the most read the same."""
    spread, write = outcome.spread(figure), _WRITTEN.get(figure, _plain)
    ends = (write(spread.least), write(spread.most)) if spread else ()
    return "–".join(ends) if len(set(ends)) == 2 else ""


def out_of_runs(number: int | None, outcome: ConditionResult) -> str:
    return NOTHING if number is None or not outcome.runs else f"{number}/{len(outcome.runs)}"


def per_correct(outcome: ConditionResult) -> str:
    if outcome.correct is None:
        return NOTHING
    return dollars(outcome.cost_per_correct) if outcome.correct else "none correct"


def times(found: Ratio | None) -> str:
    if found is None:
        return NOTHING
    places = 0 if found.value >= 20 else 1 if found.value >= 2 else 2 if found.value >= 0.1 else 3
    rounding = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING}.get(found.bound)  # so that a bound stays true
    value = Decimal(f"{found.value:.6f}").quantize(Decimal(1).scaleb(-places), rounding)
    return f"{_BOUND_SIGNS[found.bound]}{value}×{'' if found.is_distinct else ' ?'}"


def against(baseline: ConditionResult | None, outcome: ConditionResult, figure: str) -> str:
    if baseline is outcome:
        return "base"
    return times(ratio(baseline, outcome, figure) if baseline else None)


def endings(outcome: ConditionResult) -> str:
    counts = [f"{number} {status}" for status, number in outcome.endings.items()]
    to_run = outcome.planned - len(outcome.runs)
    return ", ".join([*counts, f"{to_run} to run"] if to_run > 0 else counts)


def score(one: RunMetrics) -> str:
    return f"{one.score.found}/{one.score.total}" if one.score else NOTHING
