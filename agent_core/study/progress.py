"""Where a study stands: which of its runs are results, which are still to make, and what it has spent."""

from dataclasses import dataclass
from decimal import Decimal

from agent_core.runs import stops
from agent_core.runs.limits import DAILY, TOTAL_COST
from agent_core.study.design import Design
from agent_core.study.matrix import Cell, cells
from agent_core.study.settings import RunSettings, Settings
from storage import queries
from storage.database import Database
from storage.records import Run, Study


@dataclass(frozen=True, slots=True)
class Progress:
    study: Study | None  # None: a new one
    runs: list[Run]  # every attempt, oldest first
    to_run: list[Cell]
    is_at_cap: bool  # it was stopped by the total cap, which has not been raised since


async def study_runs(database: Database, study_id: str) -> list[Run]:
    return await queries.search_runs(database, queries.RunFilter(study_id=study_id), descending=False)


def spent(runs: list[Run]) -> Decimal:
    return sum((run.cost for run in runs if run.cost), Decimal(0))


def spent_at_most(runs: list[Run]) -> Decimal:
    """What the study's cap counts."""
    return sum((run.worst_cost for run in runs), Decimal(0))


def cap_that_stopped(run: Run) -> Decimal | None:
    return run.stop_limit if TOTAL_COST.reason.stopped(run) else None


def ran_out_of_money(run: Run) -> bool:
    """Of the money that it shared with other runs."""
    return cap_that_stopped(run) is not None or DAILY.reason.stopped(run)


def is_result(run: Run) -> bool:
    """Whether a run's ending says something about its condition, and not just about the study's luck."""
    if run.is_live or run.status == "interrupted" or stops.STUDY_KILLED.stopped(run) or ran_out_of_money(run):
        return False
    return run.status not in ("failed", "killed") or run.tokens.total > 0


def is_failed_result(run: Run) -> bool:
    return is_result(run) and run.status in ("failed", "killed")


def counted_runs(runs: list[Run]) -> dict[Cell, Run]:
    """Each cell's latest result, or else its latest attempt."""
    ranked = sorted(runs, key=lambda run: (is_result(run), run.calls > 0, run.created_at))
    return {Cell.from_key(run.study_cell): run for run in ranked if run.study_cell}


async def find_progress(database: Database | None, design: Design, *, retry: bool = False) -> Progress:
    """With no database, the study is a new one."""
    earlier = await queries.studies(database) if database else []
    study = next((study for study in earlier if _is_continued_by(study, design)), None)
    runs = await study_runs(database, study.id) if database and study else []
    finished = {
        cell
        for cell, run in counted_runs(runs).items()
        if is_result(run) and not (retry and is_failed_result(run))
    }
    to_run = [cell for cell in cells(design.settings) if cell not in finished]
    cap = design.settings.total_cap
    is_at_cap = spent_at_most(runs) >= cap or any(cap <= (cap_that_stopped(run) or 0) for run in runs)
    return Progress(study, runs, to_run, is_at_cap and bool(to_run))


def _is_continued_by(study: Study, design: Design) -> bool:
    """The matrix, the total cap and the reference may change. What a run is given may not."""
    if study.name != design.name:
        return False
    old, new = Settings.model_validate(study.definition["settings"]), design.settings
    old_models = {model.title: model for model in old.models}
    return all(getattr(old, key) == getattr(new, key) for key in RunSettings.model_fields) and all(
        old_models.get(model.title, model) == model for model in new.models
    )
