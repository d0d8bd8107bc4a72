"""Handing the runs of a proxy that has gone to the next one."""

import json
import time

from storage import queries
from storage.database import Database
from storage.records import RUNNER_SILENT, Fingerprint, Run
from storage.rows import from_row
from storage.upkeep import existed_at

_LATEST = """
    SELECT fingerprints.*, pid, heartbeat FROM fingerprints
        JOIN runs ON runs.id = run_id LEFT JOIN runners ON runners.id = runner_id
    WHERE seen_at > ? AND json_extract(spec, '$.base_url') = ? AND (status IN ('killed', 'limit')) = ?
    ORDER BY seen_at DESC LIMIT ?
"""
_CHOSEN = "(SELECT value FROM json_each(?))"


async def take_over(
    database: Database, runner_id: str, upstream: str, seconds: float, most: int
) -> tuple[dict[str, Run], list[Fingerprint]]:
    """The `most` latest conversations of stopped runs and of others, oldest first, and their runs by id.

    Of the runs' orders only kills are kept, since the others have been followed.
    """
    async with database.transaction() as connection:
        rows = [
            row
            for is_stopped in (True, False)
            for row in await database.rows(_LATEST, (time.time() - seconds, upstream, is_stopped, most))
        ]
        runners = {(row["pid"], row["heartbeat"]) for row in rows if row["pid"]}
        alive = {runner for runner in runners if existed_at(*runner)}
        rows = [row for row in rows if (row["pid"], row["heartbeat"]) not in alive]
        chosen = json.dumps([row["run_id"] for row in rows])
        await connection.execute(f"UPDATE runs SET runner_id = ? WHERE id IN {_CHOSEN}", (runner_id, chosen))
        await connection.execute(
            f"DELETE FROM controls WHERE kind != 'kill' AND run_id IN {_CHOSEN}", [chosen]
        )
        stored = await database.rows(f"SELECT * FROM runs WHERE id IN {_CHOSEN}", [chosen])
    runs = {row["id"]: from_row(Run, row) for row in stored}
    for row in rows:
        if (run := runs[row["run_id"]]).is_live:
            queries.interrupt(run, queries.INTERRUPTED_REASON, row["heartbeat"] or row["seen_at"])
            run.stop_kind = RUNNER_SILENT
    return runs, sorted((from_row(Fingerprint, row) for row in rows), key=lambda stored: stored.seen_at)
