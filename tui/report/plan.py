"""What a study is about to do, and the most that it can cost."""

from decimal import Decimal

from agent_core.study.design import Design
from agent_core.study.matrix import cells
from agent_core.study.progress import Progress, counted_runs, is_failed_result, spent
from tui.text import dollars, duration, one_line


def plan_lines(design: Design, progress: Progress, concurrency: int) -> list[str]:
    settings, planned = design.settings, cells(design.settings)
    limits = next(iter(design.setups.values())).limits
    reference, time = design.reference, duration(limits.seconds or 0)
    budgets = "; ".join(dict.fromkeys(f"{condition.budget:,}" for condition in design.setups))
    rows = {
        "Task": one_line(settings.task, 100),
        "Site": "the sandbox's shop" if settings.sandbox else settings.url or "none given",
        "Models": ", ".join(model.title for model in settings.models),
        "Policies": ", ".join(dict.fromkeys(condition.policy for condition in design.setups)),
        "Budgets": f"{budgets} characters",
        "Reference": (
            f"{reference.total:,} facts about {len(reference.items):,} items: {', '.join(reference.columns)}"
            if reference
            else "none, so answers are not scored"
        ),
        "Runs": f"{len(planned):,} in {len(design.setups):,} conditions, {concurrency} at a time",
        "Each run": f"at most {limits.steps:,} steps, {limits.tokens:,} tokens and {time}",
    }
    if progress.study:
        rows["So far"] = _so_far(progress, len(planned))
    rows["Cost"] = _cost(design, progress)
    if design.missing_keys:
        rows["Keys"] = f"set {' and '.join(design.missing_keys)} before running it"
    title = f"Continuing study {progress.study.id}" if progress.study else "New study"
    return [
        f"{title}: {one_line(design.name)}",
        *(f"  {label:<10} {one_line(words, 600)}" for label, words in rows.items()),
    ]


def _so_far(progress: Progress, planned: int) -> str:
    words = f"{planned - len(progress.to_run):,} finished for {dollars(spent(progress.runs))}"
    words += f", {len(progress.to_run):,} to run"
    latest = counted_runs(progress.runs)
    if broken := sum(is_failed_result(run) for cell, run in latest.items() if cell not in progress.to_run):
        words += f"; {broken} failed or killed, which --retry runs again"
    return words


def _cost(design: Design, progress: Progress) -> str:
    cap = design.settings.total_cap
    if not progress.to_run:
        return "nothing: every run is finished (--fresh starts a new study)"
    if progress.is_at_cap:
        return f"nothing: the total cap of {dollars(cap)} is reached (raise max_total_cost to go on)"
    limits = [design.setups[cell.condition].limits.cost for cell in progress.to_run]
    priced = [limit for limit in limits if limit is not None]
    if not priced:
        return "unknown: these models have no prices, so no cost limit holds"
    by_runs, by_cap = sum(priced, Decimal(0)), cap - spent(progress.runs)
    words = f"at most {dollars(min(by_runs, by_cap))}"
    words += " simulated, and no real money" if design.settings.is_simulated else ""
    words += f" ({len(priced):,} × {dollars(max(priced))} a run; total cap {dollars(cap)})"
    return words + (", and unknown for the models with no prices" if len(priced) < len(limits) else "")
