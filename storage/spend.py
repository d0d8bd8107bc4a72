"""Cost and waste, added up over calls."""

import sqlite3
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from storage import queries
from storage.database import Database
from storage.filters import RunFilter
from storage.rows import to_cell

_PLACES = 10  # amounts are added as whole numbers of this many places, so that no sum is off by a rounding
# For each grouping: what tells a run's calls apart, and the group that such a part of a run belongs to.
# Local time is slow to work out, and every zone's midnight falls on a quarter of an hour.
_GROUPINGS = {
    "model": ("model", "coalesce(part, model)"),  # a proxied call of format 1 has only its run's
    "day": ("CAST(started_at / 900 AS INTEGER)", "date(part * 900, 'unixepoch', 'localtime')"),
    "cause": ("json_extract(miss, '$.cause')", "part"),
    "tag": ("NULL", "(SELECT value FROM json_each(tags) WHERE key = ?)"),
}
_SUMS = "count(DISTINCT run_id), sum(calls), total(cost), total(wasted), sum(unpriced), sum(unpriced_misses)"
_QUERY = f"""
    WITH parts AS (
        SELECT run_id, {{part}} AS part, count(*) AS calls, total(round(cost * 1e{_PLACES})) AS cost,
            total(round(json_extract(miss, '$.wasted') * 1e{_PLACES})) AS wasted,
            count(*) - count(cost) AS unpriced,
            count(miss) - count(json_extract(miss, '$.wasted')) AS unpriced_misses,
            max(estimated) AS estimated
        FROM calls WHERE {{tests}} GROUP BY run_id, part
    ), grouped AS MATERIALIZED (
        SELECT parts.*, simulated, {{group}} AS name FROM parts CROSS JOIN runs ON runs.id = run_id
    )
    SELECT 0 AS is_total, name, simulated, {_SUMS}, max(estimated) FROM grouped GROUP BY simulated, name
    UNION ALL SELECT 1, NULL, simulated, {_SUMS}, max(estimated) FROM grouped GROUP BY simulated
"""


@dataclass(frozen=True, slots=True)
class Group:
    name: str | None  # None: the calls with no miss, or of runs without the tag
    simulated: bool
    runs: int
    calls: int
    known_cost: Decimal
    known_waste: Decimal
    unpriced_calls: int
    unpriced_misses: int
    estimated: bool

    @property
    def cost(self) -> Decimal | None:
        return None if self.unpriced_calls else self.known_cost

    @property
    def wasted(self) -> Decimal | None:
        return None if self.unpriced_calls or self.unpriced_misses else self.known_waste


async def add_up(
    database: Database, wanted: RunFilter, grouping: str, tag_key: str = ""
) -> tuple[list[Group], list[Group]]:
    """The groups, and their totals: one for real runs and one for simulated ones, where there are any."""
    tests, values = _call_tests(wanted)
    part, group = _GROUPINGS[grouping]
    sql = _QUERY.format(part=part, group=group, tests=tests)
    rows = await database.rows(sql, values + [tag_key] * (grouping == "tag"))
    return [_group(row) for row in rows if not row[0]], [_group(row) for row in rows if row[0]]


def _group(row: sqlite3.Row) -> Group:
    _, name, simulated, runs, calls, cost, wasted, unpriced, unpriced_misses, estimated = row
    cost, wasted = (Decimal(amount).scaleb(-_PLACES) for amount in (cost, wasted))
    return Group(name, bool(simulated), runs, calls, cost, wasted, unpriced, unpriced_misses, bool(estimated))


def _call_tests(wanted: RunFilter) -> tuple[str, list[Any]]:
    """Dates and the model are the call's own, and the rest of the filter is about its run."""
    model = "coalesce(model, (SELECT model FROM runs WHERE id = run_id))"
    bounds = {
        "started_at >= ?": wanted.since,
        "started_at < ?": wanted.until,
        f"instr(casefold({model}), ?)": to_cell(wanted.model.casefold()) or None,
    }
    tests = [test for test, value in bounds.items() if value is not None]
    values = [value for value in bounds.values() if value is not None]
    if (of_runs := replace(wanted, since=None, until=None, model="")) != queries.EVERY_RUN:
        run_ids, their_values = queries.matching_ids(of_runs)
        tests.append(f"run_id IN ({run_ids})")
        values += their_values
    return " AND ".join(tests) or "1", values


async def tag_keys(database: Database) -> list[str]:
    sql = "SELECT DISTINCT key FROM (SELECT DISTINCT tags FROM runs), json_each(tags) ORDER BY key"
    return [key for (key,) in await database.rows(sql)]
