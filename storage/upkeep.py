"""Removing runs, and giving their space back."""

import json

from storage import budget, queries
from storage.database import Database, StorageError

TABLES_BY_RUN = ("calls", "actions", "events", "controls", "run_blobs", "fingerprints")
_CHOSEN = "(SELECT value FROM json_each(?))"


async def delete_runs(database: Database, run_ids: list[str]) -> None:
    """Remove runs with all the content that no other run shares. A live run is refused."""
    chosen = (json.dumps(run_ids),)
    await database.rows("PRAGMA secure_delete = FAST")
    async with database.transaction() as connection:
        for run in await queries.select_runs(database, f"WHERE id IN {_CHOSEN}", chosen):
            if run.is_live:
                raise StorageError(f"run {run.id} is still {run.status}: kill it first")
        for run_id in await suspended_runs(database) & set(run_ids):
            raise StorageError(
                f"run {run_id} may go on: its runner is only suspended, so wake or end that first"
            )
        studies = await database.rows(f"SELECT DISTINCT study_id FROM runs WHERE id IN {_CHOSEN}", chosen)
        await budget.keep_spent(connection, *chosen)
        await connection.execute(f"DELETE FROM runs WHERE id IN {_CHOSEN}", chosen)
        for table in TABLES_BY_RUN:
            await connection.execute(f"DELETE FROM {table} WHERE run_id IN {_CHOSEN}", chosen)
        await connection.execute("DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM run_blobs)")
        await connection.executemany(
            "DELETE FROM studies WHERE id = ? AND id NOT IN (SELECT study_id FROM runs WHERE study_id > '')",
            [tuple(row) for row in studies],
        )
    await database.shrink()


async def suspended_runs(database: Database) -> set[str]:
    """Those that read as interrupted, though their runner's process is still there."""
    sql = (
        "SELECT runs.id, pid, heartbeat FROM runs JOIN runners ON runners.id = runner_id "
        "WHERE status IN ('running', 'paused') AND heartbeat < ? AND NOT revoked"
    )
    rows = await database.rows(sql, (queries.alive_since(),))
    return {run_id for run_id, pid, heartbeat in rows if existed_at(pid, heartbeat)}


def existed_at(pid: int, moment: float) -> bool:
    """A process that began later has only been given the same number."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.create_time() <= moment + 1 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
