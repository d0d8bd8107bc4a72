"""Reading the record."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from storage.database import Database, StorageError
from storage.filters import FIGURES, order_by, where
from storage.filters import RunFilter as RunFilter
from storage.filters import SortKey as SortKey
from storage.records import LIVE_STATUSES, RUNNER_SILENT, Action, Call, Event, Run, Study
from storage.rows import from_row, to_cell

EVERY_RUN = RunFilter()
DEAD_AFTER_SECONDS = 10.0
INTERRUPTED_REASON = "its runner stopped without ending it"

# A dead runner cannot say so, so its runs' status is worked out on reading. Takes one value: `alive_since`.
RUNS = """
    SELECT * FROM (
        SELECT runs.*, heartbeat,
            CASE WHEN status IN ('running', 'paused') AND coalesce(heartbeat, 0) < ?
                THEN 'interrupted' ELSE status END AS shown_status
        FROM runs LEFT JOIN runners ON runners.id = runner_id
    )
"""


class NotFound(StorageError):
    pass


@dataclass(frozen=True, slots=True)
class Total:
    """Of runs that are all real, or all simulated."""

    simulated: bool
    runs: int
    cost: Decimal  # of those whose cost is known
    unpriced: int  # how many are not
    estimated: bool
    wasted: Decimal


def alive_since() -> float:
    return time.time() - DEAD_AFTER_SECONDS


async def select_runs(database: Database, clause: str, values: Sequence[Any] = ()) -> list[Run]:
    return [_run(row) for row in await database.rows(RUNS + clause, (alive_since(), *values))]


def _run(row: sqlite3.Row) -> Run:
    run = from_row(Run, row)
    if row["shown_status"] != run.status:
        interrupt(run, INTERRUPTED_REASON, row["heartbeat"] or run.active_since or run.created_at)
        run.stop_kind = RUNNER_SILENT
    return run


def interrupt(run: Run, reason: str, last_seen: float) -> None:
    """End a run whose record breaks off. Its calls in flight count at their estimates."""
    run.status, run.reason, run.activity, run.ended_at = "interrupted", reason, "", last_seen
    run.active_seconds, run.active_since = run.elapsed(last_seen), None
    run.approval = None
    if run.pending_cost is None:
        run.cost = run.no_cache_cost = None
    elif run.cost is not None and run.pending_cost:
        run.cost, run.pending_cost, run.estimated = run.cost + run.pending_cost, Decimal(0), True


async def search_runs(
    database: Database,
    wanted: RunFilter = EVERY_RUN,
    *,
    sort: SortKey = "date",
    descending: bool = True,
    limit: int = -1,
    offset: int = 0,
) -> list[Run]:
    tests, values = where(wanted)
    clause = f"{tests} {order_by(sort, descending)} LIMIT ? OFFSET ?"
    return await select_runs(database, clause, (*values, limit, offset))


def matching_ids(wanted: RunFilter) -> tuple[str, list[Any]]:
    """A SELECT of the wanted runs' ids, and its values."""
    tests, values = where(wanted)
    return f"SELECT id FROM ({RUNS}) {tests}", [alive_since(), *values]


async def sorted_ids(database: Database, wanted: RunFilter, sort: SortKey, descending: bool) -> list[str]:
    sql, values = matching_ids(wanted)
    return [row["id"] for row in await database.rows(f"{sql} {order_by(sort, descending)}", values)]


async def totals(database: Database, wanted: RunFilter = EVERY_RUN) -> list[Total]:
    """Real runs first. Simulated dollars are never added to real ones."""
    tests, values = where(wanted)
    cost = FIGURES["cost"]
    rows = await database.rows(
        f"SELECT simulated, count(*), round(total({cost}), 10), sum({cost} IS NULL), "
        "max(estimated OR (shown_status != status AND CAST(coalesce(pending_cost, 0) AS REAL) > 0)), "
        f"round(total(wasted), 10) FROM ({RUNS}) {tests} GROUP BY simulated ORDER BY simulated",
        (alive_since(), *values),
    )
    return [
        Total(bool(simulated), runs, Decimal(str(cost)), unpriced, bool(estimated), Decimal(str(wasted)))
        for simulated, runs, cost, unpriced, estimated, wasted in rows
    ]


async def live_runs(database: Database) -> list[Run]:
    return await search_runs(database, RunFilter(statuses=LIVE_STATUSES), descending=False)


_BY_PREFIX = "WHERE id >= ? AND id < ? || char(1114111) ORDER BY id LIMIT 2"


async def find_run(database: Database, id_prefix: str) -> Run:
    found = await select_runs(database, _BY_PREFIX, [to_cell(id_prefix)] * 2)
    _require_one("run", id_prefix, [run.id for run in found])
    return found[0]


async def find_study(database: Database, id_prefix: str) -> Study:
    rows = await database.rows(f"SELECT * FROM studies {_BY_PREFIX}", [to_cell(id_prefix)] * 2)
    _require_one("study", id_prefix, [row["id"] for row in rows])
    return from_row(Study, rows[0])


async def find_run_or_study(database: Database, id_prefix: str) -> Run | Study:
    sql = f"SELECT * FROM (SELECT id, 1 AS is_run FROM runs UNION SELECT id, 0 FROM studies) {_BY_PREFIX}"
    rows = await database.rows(sql, [to_cell(id_prefix)] * 2)
    _require_one("run or study", id_prefix, [row["id"] for row in rows])
    return await (find_run if rows[0]["is_run"] else find_study)(database, rows[0]["id"])


def _require_one(what: str, id_prefix: str, ids: list[str]) -> None:
    if not ids or not id_prefix:
        raise NotFound(f"there is no {what} {id_prefix!r}")
    if len(ids) > 1 and ids[0] != id_prefix:
        raise NotFound(f"{id_prefix!r} starts the id of more than one {what}: give more of it")


async def studies(database: Database, *, limit: int = -1, offset: int = 0) -> list[Study]:
    rows = await database.rows(
        "SELECT * FROM studies ORDER BY created_at DESC LIMIT ? OFFSET ?", (limit, offset)
    )
    return [from_row(Study, row) for row in rows]


async def calls(database: Database, run_id: str, *, first: int = 1, limit: int = -1) -> list[Call]:
    sql = "SELECT * FROM calls WHERE run_id = ? AND n >= ? ORDER BY n LIMIT ?"
    return [from_row(Call, row) for row in await database.rows(sql, (run_id, first, limit))]


async def calls_missing_opening(database: Database, opening: str, since: float, until: float) -> list[Call]:
    """First calls that sent this opening without reading it from cache, in runs that began in that time."""
    runs = "SELECT id FROM runs WHERE source = 'proxy' AND created_at BETWEEN ? AND ?"
    sql = f"SELECT * FROM calls WHERE run_id IN ({runs}) AND json_extract(miss, '$.opening') = ?"
    return [from_row(Call, row) for row in await database.rows(sql, (since, until, opening))]


async def find_call(database: Database, run: Run, n: int) -> Call:
    found = await calls(database, run.id, first=n, limit=1) if 1 <= n <= run.calls else []
    if not found:
        raise NotFound(f"run {run.id} has no call {n}: it made {run.calls}, counted from 1")
    return found[0]


async def actions(database: Database, run_id: str, call: int | None = None) -> list[Action]:
    sql = "SELECT * FROM actions WHERE run_id = ? AND call = coalesce(?, call) ORDER BY call, position"
    return [from_row(Action, row) for row in await database.rows(sql, (run_id, call))]


async def last_screenshot(database: Database, run_id: str, up_to_call: int) -> Action | None:
    sql = (
        "SELECT * FROM actions WHERE run_id = ? AND call <= ? AND screenshot IS NOT NULL "
        "ORDER BY call DESC, position DESC LIMIT 1"
    )
    return next((from_row(Action, row) for row in await database.rows(sql, (run_id, up_to_call))), None)


async def events(database: Database, run_id: str) -> list[Event]:
    rows = await database.rows("SELECT * FROM events WHERE run_id = ? ORDER BY rowid", (run_id,))
    return [from_row(Event, row) for row in rows]
