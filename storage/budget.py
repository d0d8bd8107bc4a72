"""What counts toward the daily budget, whichever process spends it."""

import time
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import aiosqlite

from storage.database import Database
from storage.queries import alive_since

KEPT_SECONDS = 2 * 86_400  # longer than any day
LONGEST_CALL_SECONDS = 600

# The runs of `demo` and of sandbox studies are known to be free before they call. No other run is.
_IS_BILLED = (
    "run_id NOT IN (SELECT id FROM runs WHERE simulated AND json_extract(spec, '$.sandbox') IS NOT NULL)"
)
# Nobody can wait for the end of a dead runner's call, or of a very long one, so those count as spent.
_USAGE = f"""
    WITH alive AS (SELECT id FROM runners WHERE heartbeat >= ?2),
    in_flight AS (
        SELECT started_at AS at, calls.worst_cost AS cost FROM calls CROSS JOIN runs ON runs.id = run_id
        WHERE started_at >= ?3 AND state = 'pending' AND runner_id IN alive AND {_IS_BILLED}
        UNION ALL SELECT at, cost FROM reservations WHERE at >= ?3 AND runner_id IN alive
    )
    SELECT (SELECT total(worst_cost) FROM calls WHERE started_at >= ?1 AND {_IS_BILLED})
        + (SELECT total(cost) FROM reservations WHERE at >= ?1)
        - total(cost) FILTER (WHERE at >= ?1), total(cost)
    FROM in_flight
"""


@dataclass(frozen=True, slots=True)
class Usage:
    """Of one day. As for every limit, a call is at its worst case until the provider has counted it."""

    day: str = ""
    spent: Decimal = Decimal(0)
    in_flight: Decimal = Decimal(0)  # with those that began before midnight

    @property
    def used(self) -> Decimal:
        return self.spent + self.in_flight


def start_of_day(now: float) -> datetime:
    return datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


async def usage_today(database: Database) -> Usage:
    now = time.time()
    midnight = start_of_day(now)
    [amounts] = await database.rows(_USAGE, (midnight.timestamp(), alive_since(), now - LONGEST_CALL_SECONDS))
    return Usage(midnight.date().isoformat(), *(abs(Decimal(f"{amount:.9f}")) for amount in amounts))


async def reserve(database: Database, key: str, runner_id: str, cost: Decimal, daily: Decimal) -> bool:
    """Set the cost aside if it fits. The write lock is held from the sum to the row, so only one can win."""
    async with database.transaction() as connection:
        if (await usage_today(database)).used + cost > daily:
            return False
        await connection.execute(
            "INSERT INTO reservations VALUES (?, ?, ?, ?)", (key, runner_id, time.time(), str(cost))
        )
    return True


async def keep_spent(connection: aiosqlite.Connection, run_ids_json: str) -> None:
    """Call it before runs are deleted: that gives no money back."""
    cutoff = time.time() - KEPT_SECONDS
    await connection.execute("DELETE FROM reservations WHERE at < ?", (cutoff,))
    await connection.execute(
        "INSERT INTO reservations SELECT NULL, '', started_at, worst_cost FROM calls "
        f"WHERE run_id IN (SELECT value FROM json_each(?)) AND started_at >= ? AND {_IS_BILLED}",
        (run_ids_json, cutoff),
    )


async def claim_warning(database: Database, day: str, daily: Decimal) -> bool:
    """True for the first process that asks, once for each day and each size of the budget."""
    async with database.transaction() as connection:
        added = await connection.execute(
            "INSERT OR IGNORE INTO budget_warnings VALUES (?, ?)", (day, float(daily))
        )
    return added.rowcount == 1
