"""What every process that makes calls sets up around its runs: the daily budget and telemetry."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from agent_core.config.settings import Config
from agent_core.runs import telemetry
from agent_core.runs.budget import DailyBudget
from agent_core.runs.budget_warning import warn_of_budget
from storage.writer import Writer


@asynccontextmanager
async def oversee(writer: Writer, config: Config) -> AsyncIterator[DailyBudget | None]:
    """Gives the budget for the process's `TotalCap`. Leave it only once the runs have ended."""
    async with AsyncExitStack() as held:
        if telemetry.is_wanted():
            await held.enter_async_context(telemetry.send_traces(writer))
        if config.budget:
            await held.enter_async_context(warn_of_budget(writer, config.budget))
        yield DailyBudget(writer, config.budget.daily) if config.budget else None
