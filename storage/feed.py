"""Following the record as it grows."""

from dataclasses import dataclass

from storage import queries
from storage.database import Database
from storage.records import Call, Run
from storage.rows import from_row


@dataclass(frozen=True, slots=True)
class Changes:
    runs: list[Run]
    calls: list[Call]  # new or settled; the same call may come twice


class Feed:
    """Gives what changed since the last poll. The first poll gives the live runs, and no calls."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: tuple[int, str | None] | None = None

    async def poll(self) -> Changes:
        if self._database.is_detached and self._database.path.exists():
            await self._database.reattach()
            self._seen = None
        # A quiet poll is this one query. A runner's death changes no row, so the living are listed too.
        [(revision, runners)] = await self._database.rows(
            "SELECT revision, (SELECT group_concat(id) FROM (SELECT id FROM runners WHERE heartbeat >= ? "
            "ORDER BY id)) FROM clock",
            (queries.alive_since(),),
        )
        seen = self._seen
        if seen is None:
            changes = Changes(await queries.live_runs(self._database), [])
        elif seen == (revision, runners):
            changes = Changes([], [])
        else:
            changes = await self._since(seen[0], set(_ids(seen[1])) ^ set(_ids(runners)))
        self._seen = revision, runners
        return changes

    async def _since(self, revision: int, come_or_gone: set[str]) -> Changes:
        runs = await queries.select_runs(self._database, "WHERE revision > ?", (revision,))
        for runner in come_or_gone:
            clause = "WHERE status IN ('running', 'paused') AND runner_id = ? AND revision <= ?"
            runs += await queries.select_runs(self._database, clause, (runner, revision))
        rows = await self._database.rows("SELECT * FROM calls WHERE revision > ?", (revision,))
        calls = sorted((from_row(Call, row) for row in rows), key=lambda call: call.n)
        return Changes(sorted(runs, key=lambda run: run.created_at), calls)


def _ids(joined: str | None) -> list[str]:
    return joined.split(",") if joined else []
