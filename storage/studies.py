"""Making one runner at a time a study's own, so that no run is made twice and its cap holds."""

import asyncio

from storage import queries
from storage.database import Database, StorageError
from storage.records import Study
from storage.rows import to_row

_WATCH_SECONDS = 0.2
_OTHER_RUNNERS = """
    id != ?1 AND id IN (
        SELECT json_extract(definition, '$.runner') FROM studies WHERE id = ?2
        UNION SELECT runner_id FROM runs WHERE study_id = ?2 AND status IN ('running', 'paused')
    )
"""
_LAST_BEAT = f"SELECT max(heartbeat) FROM runners WHERE heartbeat >= ?3 AND {_OTHER_RUNNERS}"


async def wait_until_idle(database: Database, study_id: str) -> None:
    """A runner that was just killed looks alive for some seconds. Only a new heartbeat proves that it is."""
    first = latest = await _last_beat(database, study_id, "")
    while latest is not None:
        if latest != first:
            raise _taken(study_id)
        await asyncio.sleep(_WATCH_SECONDS)
        latest = await _last_beat(database, study_id, "")


async def claim(database: Database, study: Study, runner_id: str) -> None:
    """Store the study as this runner's. An earlier one, should it wake, finds its lease revoked."""
    study.definition["runner"] = runner_id
    async with database.transaction() as connection:
        if await _last_beat(database, study.id, runner_id) is not None:
            raise _taken(study.id)
        await connection.execute(
            f"UPDATE runners SET revoked = 1 WHERE {_OTHER_RUNNERS}", (runner_id, study.id)
        )
        await connection.execute("INSERT OR REPLACE INTO studies VALUES (?, ?, ?, ?)", to_row(study))


async def _last_beat(database: Database, study_id: str, own_id: str) -> float | None:
    [(beat,)] = await database.rows(_LAST_BEAT, (own_id, study_id, queries.alive_since()))
    return None if beat is None else float(beat)


def _taken(study_id: str) -> StorageError:
    return StorageError(f"study {study_id} is running in another process: `cachewatch` shows it")
