"""Orders for live runs. Anyone may leave one; the run's own runner collects it."""

import json
from collections.abc import Collection

from storage import queries
from storage.database import Database, StorageError
from storage.records import Control, ControlKind, Run
from storage.rows import to_cell


async def send(database: Database, run_id: str, kind: ControlKind, value: str = "") -> None:
    async with database.transaction() as connection:
        await connection.execute(
            "INSERT INTO controls (run_id, kind, value) VALUES (?, ?, ?)", (run_id, kind, to_cell(value))
        )


async def waiting(database: Database, runner_id: str, run_ids: Collection[str]) -> list[Control]:
    """All the orders for these runs of a runner, oldest first. No row, however malformed, hides another."""
    sql = (
        "SELECT controls.id, run_id, CAST(kind AS BLOB), CAST(value AS BLOB) "
        "FROM controls JOIN runs ON runs.id = run_id "
        "WHERE run_id IN (SELECT value FROM json_each(?)) AND runner_id = ? ORDER BY controls.id"
    )
    rows = await database.rows(sql, (json.dumps(list(run_ids)), runner_id))
    return [
        Control(number, run_id, kind.decode(errors="replace"), value.decode(errors="replace"))
        for number, run_id, kind, value in rows
    ]


async def claim(database: Database, run: Run, runner_id: str) -> None:
    """Take over a run that has stopped, unless it has gone on since it was read."""
    async with database.transaction() as connection:
        now = await queries.find_run(database, run.id)
        if now.is_live or (now.runner_id, now.calls) != (run.runner_id, run.calls):
            raise StorageError(f"run {run.id} has gone on in another process")
        await connection.execute("DELETE FROM controls WHERE run_id = ?", (run.id,))
        await connection.execute(
            "UPDATE runs SET runner_id = ?, status = 'running' WHERE id = ?", (runner_id, run.id)
        )
