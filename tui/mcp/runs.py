"""Tools that find and compare runs. Their docstrings are what the client's model reads."""

import time
from collections import Counter
from dataclasses import asdict, replace
from typing import Annotated

from pydantic import Field

from agent_core.analysis import whatif
from agent_core.analysis.advice import advise
from agent_core.analysis.search import read_search
from agent_core.models.pricing import usd
from agent_core.runs.summary import run_json
from storage import queries
from storage.database import Database
from storage.records import Json, Run
from tui.mcp.arguments import Limit, Offset, RunId, Search, StudyId
from tui.mcp.replies import page, reply, untrusted

MOST_COMPARED = 10
SHOWN_ROWS = 50
RUN_TEXTS = ("task", "answer", "table", "reason", "drift", "approval", "parameters")


def listed_run(run: Run, rows: int = 0) -> Json:
    """With only the first `rows` of its table."""
    fields = run_json(run) | {
        "study": run.study_id,
        "table": run.table_rows and run.table_rows[:rows],
        "table_rows": len(run.table_rows or ()),
        "wasted_usd": None if run.cost is None else usd(run.wasted),
    }
    return untrusted(fields | {"notice": run.notice}, *RUN_TEXTS, "notice")


def about(run: Run) -> Json:
    """What heads each reply about a part of a run."""
    return {"run": run.id, "simulated": run.simulated}


async def list_runs(
    database: Database,
    search: Search = "",
    study: StudyId | None = None,
    sort: queries.SortKey = "date",
    descending: bool = True,
    offset: Offset = 0,
    limit: Limit = 20,
) -> str:
    """List or search runs, newest first. Start here.

    `search` holds words that must each be in a run's id, task, model, policy or status, and terms such as
    task:"blue shoes" model:claude policy:batch status:failed,killed since:7d until:2026-12-01 date:today
    tag:team=ops cost>0.5 lost>0.1 calls>=20 tokens>200k cache<50% time>5m. An unknown term is an error.
    """
    wanted = await read_search(database, search, time.time())
    if study is not None:
        wanted = replace(wanted, study_id=(await queries.find_study(database, study)).id)
    runs = await queries.search_runs(
        database, wanted, sort=sort, descending=descending, limit=limit + 1, offset=offset
    )
    return page({}, "runs", [listed_run(run) for run in runs], offset, limit)


async def get_run(database: Database, run: RunId) -> str:
    """One run: its outcome, answer, tokens, cost and limits, and advice on what cost it the most.

    Of the `table_rows` rows that it collected, this gives the first; get_table gives them all.
    """
    found = await queries.find_run(database, run)
    advice = [
        {"problem": item.problem, "fix": item.fix, "wasted_usd": usd(item.wasted), "calls": item.calls}
        for item in await advise(database, found)
    ]
    settings = {
        "source": found.source,
        "limits": asdict(found.limits) | {"cost": usd(found.limits.cost)},
        "history_budget": found.spec.get("history_budget"),
        "policy_choice": found.choice,
    }
    return reply(
        listed_run(found, SHOWN_ROWS) | settings | await _cache_history(database, found) | {"advice": advice}
    )


async def get_table(database: Database, run: RunId, offset: Offset = 0, limit: Limit = 100) -> str:
    """The rows that a run collected from pages, one for each link. A null cell was not on its page."""
    found = await queries.find_run(database, run)
    rows = found.table_rows or []
    listed = [{"untrusted": row} for row in rows[offset : offset + limit + 1]]
    return page(about(found) | {"table_rows": len(rows)}, "rows", listed, offset, limit)


async def compare_runs(
    database: Database, runs: Annotated[list[RunId], Field(min_length=2, max_length=MOST_COMPARED)]
) -> str:
    """Set runs side by side: cost, cache share, prunes, misses by cause, and cost as a ratio to the first.

    Read a ratio together with its `caveats`.
    """
    found = [await queries.find_run(database, run) for run in runs]
    base, rows = found[0], []
    for run in found:
        figures = {key: value for key, value in listed_run(run).items() if key != "untrusted"}
        ratio = float(run.cost / base.cost) if run.cost is not None and base.cost else None
        history = await _cache_history(database, run)
        rows.append(figures | history | {"cost_ratio": ratio, "caveats": _caveats(run, base)})
    return reply({"baseline": base.id, "runs": rows})


async def what_if(
    database: Database,
    run: RunId,
    model: Annotated[str | None, Field(max_length=200, description="PROVIDER:NAME")] = None,
) -> str:
    """Estimate a run's cost under every history policy and budget, and recommend one. Offline and free.

    With `model`, that model's prices and cache rules are used.
    """
    found = await queries.find_run(database, run)
    return reply(about(found) | whatif.what_if_json(await whatif.what_if(database, found, model), found))


async def _cache_history(database: Database, run: Run) -> Json:
    calls = await queries.calls(database, run.id)
    return {
        "prunes": sum(call.pruned is not None for call in calls),
        "misses": dict(Counter(call.miss.cause for call in calls if call.miss)),
    }


def _caveats(run: Run, base: Run) -> list[str]:
    caveats = {
        "one is simulated and the other is not": run.simulated != base.simulated,
        "the models differ": run.model != base.model,
        "the tasks differ": run.task != base.task,
        "this run did not finish its task": run.status not in ("answered", "closed"),
        "the baseline did not finish its task": base.status not in ("answered", "closed"),
        "a cost includes an estimate": run.estimated or base.estimated,
    }
    return [words for words, holds in caveats.items() if holds and run.id != base.id]
