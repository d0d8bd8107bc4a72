"""The daily budget, which all the runners and proxies on one database share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from secrets import token_hex

from storage import budget
from storage.writer import Writer

POLL_SECONDS = 0.2  # while a call waits for those of other processes to end


class DailyBudget:
    def __init__(self, writer: Writer, amount: Decimal) -> None:
        self.amount = amount
        self.today = budget.Usage()  # as it was last read
        self._writer = writer

    async def refresh(self) -> None:
        await self._writer.flush()
        self.today = await budget.usage_today(self._writer.database)

    @asynccontextmanager
    async def reserving(self, cost: Decimal) -> AsyncIterator[bool]:
        """Gives whether the cost could be set aside.

        Enter the call in the ledger before the first `await` after the block. Its row then takes the
        reservation's place in one commit, so that no other process ever sees the money free.
        """
        key, writer = token_hex(8), self._writer
        try:
            yield await budget.reserve(writer.database, key, writer.runner_id, cost, self.amount)
        finally:
            writer.release(key)
