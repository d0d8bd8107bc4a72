"""What an export holds."""

from dataclasses import dataclass
from math import inf

from agent_core.runs.summary import run_json
from storage import queries
from storage.database import Database
from storage.records import Call, Json, Run, Study


@dataclass(frozen=True, slots=True)
class Selection:
    study: Study | None
    runs: list[Run]  # a study's every attempt, oldest first, so that all its spend is there
    dates: tuple[float, float] | None = None

    def holds(self, call: Call) -> bool:
        return self.dates is None or self.dates[0] <= call.started_at < self.dates[1]


async def select(database: Database, id_prefix: str) -> Selection:
    found = await queries.find_run_or_study(database, id_prefix)
    if isinstance(found, Run):
        return Selection(None, [found])
    runs = await queries.search_runs(database, queries.RunFilter(study_id=found.id), descending=False)
    return Selection(found, runs)


async def select_dates(database: Database, since: float | None, until: float | None) -> Selection:
    """The runs with a call in the range, and those that began in it and made none."""
    dates = since or 0, inf if until is None else until
    clause = (
        "WHERE id IN (SELECT run_id FROM calls WHERE started_at >= ? AND started_at < ?) "
        "OR (NOT calls AND created_at >= ? AND created_at < ?) ORDER BY created_at"
    )
    return Selection(None, await queries.select_runs(database, clause, dates * 2), dates)


async def scored_runs(database: Database, selection: Selection) -> list[Json]:
    """The runs as `run --json` or `study --json` prints them."""
    if selection.study is None:
        return [run_json(run) for run in selection.runs]
    from agent_core.study.results import load_report
    from agent_core.study.summary import runs_json

    reported = {run["id"]: run for run in runs_json(await load_report(database, selection.study.id))}
    superseded = {"study": selection.study.id, "counted": False, "score": None}
    return [reported.get(run.id) or run_json(run) | superseded for run in selection.runs]
