"""A study as JSON. Scripts depend on these shapes: keys may be added, but never changed."""

from dataclasses import asdict

from agent_core.models.pricing import usd
from agent_core.runs.summary import run_json, timestamp
from agent_core.study.comparison import FIGURES, ConditionResult, Ratio, ratio
from agent_core.study.metrics import RunMetrics
from agent_core.study.results import Report
from storage.records import Json


def report_json(report: Report) -> Json:
    return {
        "id": report.study.id,
        "name": report.study.name,
        "task": report.settings.task,
        "started": timestamp(report.study.created_at),
        "simulated": report.is_simulated,
        "planned": report.planned,
        "finished": report.finished,
        "spent_usd": usd(report.spent),
        "facts": report.reference and report.reference.total,
        "baseline": asdict(report.baseline.condition),
        "conditions": [_outcome_json(report, outcome) for outcome in report.outcomes],
        "runs": runs_json(report),
    }


def runs_json(report: Report) -> list[Json]:
    return [_measured_json(report, one) for one in report.runs]


def _measured_json(report: Report, one: RunMetrics) -> Json:
    score = one.score
    return run_json(one.run) | {
        "study": report.study.id,
        "label": one.cell.condition.model,
        "budget": one.cell.condition.budget,
        "repeat": one.cell.repeat,
        "counted": one.counts,
        "score": score and {"found": score.found, "total": score.total},
        "facts_seen": score and score.seen,
        "facts_kept": score and score.kept,
        "first_trim": one.first_trim,
        "revisits": one.revisits,
    }


def _outcome_json(report: Report, outcome: ConditionResult) -> Json:
    is_other_model = outcome.condition.model != report.baseline.condition.model
    spreads = {figure: outcome.spread(figure) for figure in FIGURES}
    return {
        **asdict(outcome.condition),
        "planned": outcome.planned,
        "finished": len(outcome.runs),
        "answered": outcome.answered,
        "correct": outcome.correct,
        "endings": outcome.endings,
        "cost_per_correct_usd": usd(outcome.cost_per_correct),
        **{
            figure: spread and {"median": spread.median, "min": spread.least, "max": spread.most}
            for figure, spread in spreads.items()
        },
        "same_model": _ratios_json(report.own_baseline(outcome), outcome),
        "cross_model": _ratios_json(report.baseline if is_other_model else None, outcome),
    }


def _ratios_json(baseline: ConditionResult | None, outcome: ConditionResult) -> Json | None:
    if baseline is None or baseline is outcome:
        return None
    return {
        "cheaper": _ratio_json(ratio(baseline, outcome, "cost_usd")),
        "faster": _ratio_json(ratio(baseline, outcome, "seconds")),
    }


def _ratio_json(found: Ratio | None) -> Json | None:
    if found is None:
        return None
    return {"times": round(found.value, 4), "bound": found.bound, "distinct": found.is_distinct}
