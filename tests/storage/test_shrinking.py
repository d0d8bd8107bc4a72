"""Giving space back, on a connection that a writer shares."""

import asyncio

import pytest

from storage.database import open_database


async def test_shrinking_does_not_commit_a_transaction_that_is_under_way(tmp_path):
    async with open_database(tmp_path / "runs.db") as database:
        with pytest.raises(LookupError):
            async with database.transaction() as connection:
                await connection.execute("INSERT INTO budget_warnings VALUES ('2026-12-01', 1)")
                shrinking = asyncio.create_task(database.shrink())
                await asyncio.wait([shrinking], timeout=0.05)
                raise LookupError
        await shrinking
        assert await database.rows("SELECT * FROM budget_warnings") == []
