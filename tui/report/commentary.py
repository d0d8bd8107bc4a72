"""What a report says in sentences."""

from collections import Counter

from agent_core.study.comparison import LEAST_REPEATS, ConditionResult, are_distinct, ratio
from agent_core.study.progress import cap_that_stopped
from agent_core.study.results import Report
from tui.report import figures
from tui.text import dollars

SIMULATED = (
    "Simulated: a stand-in answered, and an emulator of the providers' cache rules billed it. Nothing was "
    "spent. Scores and times say nothing about a real model, and repeats vary less than real ones."
)
KEY = (
    "Figures are medians, with the range where runs differ. A budget is the characters of history kept. "
    "A correct run has every fact in its answer or its table. "
    "Cheaper and Faster are the baseline's median over the condition's, so below 1× is worse.",
    "≥ is a lower bound: some of the baseline's runs were stopped before they finished. ≤ is an upper bound: "
    "some of the condition's were. ~ before a ratio: both were, so it bounds nothing.",
    "? marks a difference that these repeats are too few to tell from chance.",
)
ACROSS = "These ratios change the model too, so they do not measure a policy."
MISSED = "Among the runs that answered. A fact that every run misses may be wrong in the reference."
MOST_MISSED = 10


def overview(report: Report) -> str:
    spent = f"{dollars(report.spent)} {'simulated' if report.is_simulated else 'spent'}"
    answered = sum(outcome.answered for outcome in report.outcomes)
    facts = (
        f"{report.reference.total:,} facts to find" if report.reference else "no reference to score against"
    )
    return f"{report.finished} of {report.planned} runs finished, {answered} answered · {facts} · {spent}"


def warnings(report: Report) -> list[str]:
    found = [SIMULATED] if report.is_simulated else []
    if report.finished < report.planned:
        if any(one.run.is_live for one in report.runs):
            advice = "The study is still running."
        elif any(cap_that_stopped(one.run) for one in report.runs):
            advice = "The total cap stopped it: raise max_total_cost, and run the study file again."
        else:
            advice = "Run the study file again to go on."
        left = report.planned - report.finished
        found.append(f"Not finished, and left out of the figures: {left} of {report.planned} runs. {advice}")
    if report.spent and (replaced := report.spent - sum(one.run.cost or 0 for one in report.runs)):
        found.append(f"The total includes {dollars(replaced)} for earlier attempts, which no figure counts.")
    if any(0 < len(outcome.runs) < LEAST_REPEATS for outcome in report.outcomes):
        found.append(f"With fewer than {LEAST_REPEATS} repeats, two conditions cannot be told apart.")
    return found


def verdict(report: Report, outcomes: list[ConditionResult]) -> str:
    """For one model. A condition that fails at the task does not win by being cheap."""
    priced = [outcome for outcome in outcomes if outcome.values("cost_usd")]
    if not priced:
        return "No run with a known cost has finished."
    sound = [o for o in priced if len(o.runs) == (o.answered if o.correct is None else o.correct)]
    quality = "was correct" if report.reference else "answered"
    if not sound:
        return f"No condition {quality} in every run."
    best = min(sound, key=_median_cost)
    words = f"Cheapest that {quality} in every run: {_name(best)}, {figures.median(best, 'cost_usd')} a run"
    baseline = report.own_baseline(best)
    if baseline and (gain := ratio(baseline, best, "cost_usd")) and gain.value > 1 and gain.is_distinct:
        words += f" ({figures.times(gain)} cheaper than {_name(baseline)})"
    costs = best.values("cost_usd")
    if close := [o for o in sound if o is not best and not are_distinct(costs, o.values("cost_usd"))]:
        words += f". Repeats are too few to tell it from {'; '.join(map(_name, close))}"
    return f"{words}."


def most_missed(report: Report) -> list[tuple[str, str, str, str]]:
    """Item, column, value and how often, among the runs that answered: often a slip in the reference."""
    reference = report.reference
    scores = [one.score for one in report.runs if one.score and one.run.status == "answered"]
    missed = Counter(fact for score in scores for fact in score.missing).most_common(MOST_MISSED)
    if reference is None:
        return []
    return [
        (
            reference.items[n][0],
            reference.columns[column],
            reference.items[n][column],
            f"{times}/{len(scores)}",
        )
        for (n, column), times in missed
    ]


def _median_cost(outcome: ConditionResult) -> float:
    spread = outcome.spread("cost_usd")
    return spread.median if spread else 0.0


def _name(outcome: ConditionResult) -> str:
    return f"{outcome.condition.policy} at {outcome.condition.budget:,} characters"
