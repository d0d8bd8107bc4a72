"""Orders for live runs. Anyone may leave one; the run's own runner collects it."""

import json

from storage import queries
from storage.database import Database, StorageError
from storage.records import Control, ControlKind, Run
from storage.rows import from_row, to_cell


async def send(database: Database, run_id: str, kind: ControlKind, value: str = "") -> None:
    async with database.transaction() as connection:
        await connection.execute(
            "INSERT INTO controls (run_id, kind, value) VALUES (?, ?, ?)", (run_id, kind, to_cell(value))
        )


async def waiting(database: Database, runner_id: str, after: int) -> list[Control]:
    sql = (
        "SELECT controls.* FROM controls CROSS JOIN runs ON runs.id = run_id "
        "WHERE controls.id > ? AND runner_id = ? ORDER BY controls.id"
    )
    return [from_row(Control, row) for row in await database.rows(sql, (after, runner_id))]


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


async def taken_over(database: Database, runner_id: str, run_ids: list[str]) -> list[str]:
    """Which of a runner's runs another has claimed, as can happen while a machine sleeps."""
    sql = "SELECT id FROM runs WHERE id IN (SELECT value FROM json_each(?)) AND runner_id != ?"
    return [row["id"] for row in await database.rows(sql, (json.dumps(run_ids), runner_id))]
