"""Telling the user, once a day, that the daily budget is running out."""

import asyncio
import logging
import os
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile

from agent_core.config.settings import Budget
from agent_core.runs import limits
from agent_core.runs.background import periodically
from storage import budget
from storage.records import Event, Run
from storage.writer import Record, Writer

CHECK_SECONDS = 1.0
COMMAND_SECONDS = 10.0  # a command that takes longer is left to itself
ERROR_BYTES = 300

log = logging.getLogger(__name__)


class BudgetWarning:
    def __init__(self, writer: Writer, settings: Budget) -> None:
        self._writer, self._settings = writer, settings
        self._changed: Run | None = None  # since the last check
        self._has_stopped_a_run = False
        self._warned_on = ""

    def note(self, record: Record) -> None:
        if isinstance(record, Run) and not record.is_in_sandbox:
            self._changed = record
            self._has_stopped_a_run |= limits.DAILY.reason.stopped(record)

    async def check(self) -> None:
        run, self._changed = self._changed, None
        has_stopped_a_run, self._has_stopped_a_run = self._has_stopped_a_run, False
        if run is None or self._writer.failure:
            return
        settings, database = self._settings, self._writer.database
        await self._writer.flush()
        today = await budget.usage_today(database)
        # Calls must fit at their worst, so the budget can stop a run below the warning level.
        if today.day == self._warned_on or not (has_stopped_a_run or today.spent >= settings.warning_level):
            return
        is_first = await budget.claim_warning(database, today.day, settings.daily)
        self._warned_on = today.day
        words = f"${today.spent:,.2f} of the daily budget of ${settings.daily:f} is spent"
        words += ", and it has stopped a run" * has_stopped_a_run
        self._say(run, words)
        if is_first and settings.on_warning:
            variables = {
                "CACHEWATCH_MESSAGE": words,
                "CACHEWATCH_SPENT_USD": f"{today.spent:.4f}",
                "CACHEWATCH_BUDGET_USD": f"{settings.daily:f}",
            }
            if problem := await asyncio.to_thread(_run_command, settings.on_warning, variables):
                self._say(run, f"the command in budget.on_warning {problem}")

    def _say(self, run: Run, words: str) -> None:
        log.warning(words)
        self._writer.save(Event(run.id, time.time(), run.calls, "warning", words))
        if self._writer.on_notice and run.source == "proxy":  # a runner prints its runs' events
            self._writer.on_notice(words)


def _run_command(command: str, variables: dict[str, str]) -> str | None:
    """Gives what went wrong. Its output stays off our stdout, which scripts read."""
    try:
        with TemporaryFile() as errors:
            status = subprocess.Popen(
                command,
                shell=True,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            ).wait(COMMAND_SECONDS)
            errors.seek(0)
            said = errors.read(ERROR_BYTES).decode(errors="replace").strip()
    except subprocess.TimeoutExpired:
        return f"is still running after {COMMAND_SECONDS:g} s"
    except (OSError, ValueError) as error:
        return f"could not be started: {error}"
    return f"exited with status {status}{': ' * bool(said)}{said}" if status else None


@asynccontextmanager
async def warn_of_budget(writer: Writer, settings: Budget) -> AsyncIterator[None]:
    warning = BudgetWarning(writer, settings)
    with writer.listening(warning.note):
        async with periodically(warning.check, CHECK_SECONDS):
            yield
