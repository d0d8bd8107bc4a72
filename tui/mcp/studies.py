"""Tools that find and read studies. Their docstrings are what the client's model reads."""

from typing import Literal

from agent_core.models.pricing import usd
from agent_core.runs.summary import timestamp
from agent_core.study.comparison import total_cost
from agent_core.study.progress import study_runs
from agent_core.study.results import load_report
from agent_core.study.summary import report_json
from storage import queries
from storage.database import Database
from storage.records import Json, Study
from tui.mcp.arguments import Limit, Offset, Search, StudyId
from tui.mcp.replies import page, untrusted
from tui.mcp.runs import RUN_TEXTS


async def list_studies(database: Database, search: Search = "", offset: Offset = 0, limit: Limit = 20) -> str:
    """List or search studies, newest first. A study runs one task under several models, policies and budgets.

    Each word of `search` must be in a study's id, name or task.
    """
    words = search.casefold().split()
    found = [study for study in await queries.studies(database) if _has_all(study, words)]
    rows = [await _listed(database, study) for study in found[offset : offset + limit + 1]]
    return page({"total": len(found)}, "studies", rows, offset, limit)


async def get_study(
    database: Database,
    study: StudyId,
    part: Literal["conditions", "runs"] = "conditions",
    offset: Offset = 0,
    limit: Limit = 20,
) -> str:
    """A study's report: its `conditions` with medians, ranges and ratios, or its `runs` with their scores.

    `same_model` sets a condition against the baseline's policy on its own model, `cross_model` against the
    baseline itself. Where limits cut runs short, a ratio's `bound` is lower, upper or none, and not exact.
    Where `distinct` is false, the repeats do not tell the two apart.
    """
    report = report_json(await load_report(database, study))
    conditions, runs = report.pop("conditions"), report.pop("runs")
    rows = conditions if part == "conditions" else [untrusted(run, *RUN_TEXTS) for run in runs]
    return page(untrusted(report, "task") | {"total": len(rows)}, part, rows[offset:], offset, limit)


def _task(study: Study) -> str:
    return str(study.definition["settings"]["task"])


def _has_all(study: Study, words: list[str]) -> bool:
    text = f"{study.id} {study.name} {_task(study)}".casefold()
    return all(word in text for word in words)


async def _listed(database: Database, study: Study) -> Json:
    runs = await study_runs(database, study.id)
    return {
        "id": study.id,
        "name": study.name,
        "started": timestamp(study.created_at),
        "simulated": any(run.simulated for run in runs),
        "runs": len(runs),
        "spent_usd": usd(total_cost(run.cost for run in runs)),
        "untrusted": {"task": _task(study)},
    }
