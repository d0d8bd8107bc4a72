"""A stored study, scored afresh from its record."""

from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.study.comparison import ConditionResult, total_cost
from agent_core.study.matrix import Condition, chosen_baseline, repeats_by_condition
from agent_core.study.metrics import MetricsReader, RunMetrics
from agent_core.study.progress import counted_runs, study_runs
from agent_core.study.scoring.reference import Reference
from agent_core.study.scoring.scorer import Scorer
from agent_core.study.settings import Settings
from storage import queries
from storage.database import Database
from storage.records import Json, Study


@dataclass(frozen=True, slots=True)
class Report:
    study: Study
    settings: Settings
    reference: Reference | None
    outcomes: list[ConditionResult]  # model by model, in the file's order
    baseline: ConditionResult
    runs: list[RunMetrics]  # one for each run of the plan that has been started, finished or not
    spent: Decimal | None  # with the attempts that were cut off

    @property
    def is_simulated(self) -> bool:
        return any(one.run.simulated for one in self.runs)

    @property
    def finished(self) -> int:
        return sum(len(outcome.runs) for outcome in self.outcomes)

    @property
    def planned(self) -> int:
        return sum(outcome.planned for outcome in self.outcomes)

    @property
    def by_model(self) -> dict[str, list[ConditionResult]]:
        groups: dict[str, list[ConditionResult]] = {}
        for outcome in self.outcomes:
            groups.setdefault(outcome.condition.model, []).append(outcome)
        return groups

    def against(self, condition: Condition) -> "Report":
        """The same report with another baseline."""
        chosen = (outcome for outcome in self.outcomes if outcome.condition == condition)
        return replace(self, baseline=next(chosen, self.baseline))

    def own_baseline(self, outcome: ConditionResult) -> ConditionResult | None:
        """The baseline's policy and budget, on this outcome's model."""
        wanted = self.baseline.condition
        for other in self.by_model[outcome.condition.model]:
            if (other.condition.policy, other.condition.budget) == (wanted.policy, wanted.budget):
                return other
        return None


async def load_report(
    database: Database, study_id: str, *, reference: Reference | None = None, baseline: Json | None = None
) -> Report:
    """`reference`, and the keys in `baseline`, stand in for the study's own. The record is only read."""
    study = await queries.find_study(database, study_id)
    settings = Settings.model_validate(study.definition["settings"])
    if reference is None and study.definition["reference"]:
        reference = Reference.from_json(study.definition["reference"])
    attempts = await study_runs(database, study.id)
    latest = counted_runs(attempts)

    planned = repeats_by_condition(settings)
    for cell, run in latest.items():  # a finished run stays in the report when the file drops it
        if run.calls:
            planned[cell.condition] = max(planned.get(cell.condition, 0), cell.repeat)
    models = list(dict.fromkeys(condition.model for condition in planned))
    conditions = sorted(planned, key=lambda condition: models.index(condition.model))
    chosen = chosen_baseline(settings.baseline.model_copy(update=baseline), conditions)

    measurer = MetricsReader(database, Scorer(reference) if reference else None)
    cells = [cell for cell in latest if cell.repeat <= planned.get(cell.condition, 0)]
    cells.sort(key=lambda cell: (conditions.index(cell.condition), cell.repeat))
    runs = [await measurer.measure(cell, latest[cell]) for cell in cells]
    outcomes = {condition: ConditionResult(condition, planned[condition], []) for condition in conditions}
    for one in runs:
        if one.counts:
            outcomes[one.cell.condition].runs.append(one)
    spent = total_cost(run.cost for run in attempts)
    return Report(study, settings, reference, list(outcomes.values()), outcomes[chosen], runs, spent)
