"""Today's spend against the daily budget. With no budget it takes no room."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from rich.text import Text
from textual.message import Message

from agent_core.errors import SetupError
from storage.budget import Usage, usage_today
from storage.database import Database, StorageError
from tui.dashboard import labels
from tui.dashboard.labels import figure, fitted, styled
from tui.dashboard.theme import BAD, GOOD, WARNING
from tui.dashboard.widgets.lines import Lines
from tui.text import dollars

if TYPE_CHECKING:
    from agent_core.config.settings import Budget

REFRESH_SECONDS = 2.0


def _configured() -> "Budget | None":
    from agent_core.config.settings import load_config  # slow to import

    return load_config().budget


class BudgetLine(Lines):
    class Shown(Message):
        pass

    def __init__(self, database: Database) -> None:
        super().__init__()
        self.display = False
        self._database = database
        self._budget: Budget | None = None
        self._today = Usage()
        self._problem = ""

    def on_mount(self) -> None:
        self.run_worker(self._start())

    async def _start(self) -> None:
        try:
            self._budget = await asyncio.to_thread(_configured)
        except SetupError as error:
            self._problem = str(error)
        if self._budget:
            await self._read()
            self.set_interval(REFRESH_SECONDS, self._read_if_seen)
        if self._budget or self._problem:
            self.display = True
            self.post_message(self.Shown())

    async def _read_if_seen(self) -> None:
        if self.screen.is_current:
            await self._read()

    async def _read(self) -> None:
        with suppress(StorageError):  # the title bar tells of it
            self._today = await usage_today(self._database)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        if self._budget is None:
            return [styled(f"! {self._problem}", WARNING)]
        spent, daily = self._today.spent, self._budget.daily
        colour, alarm = GOOD, ""
        if spent >= daily:
            colour, alarm = BAD, " DAILY BUDGET SPENT "
        elif spent >= self._budget.warning_level:
            colour, alarm = WARNING, " BUDGET WARNING "
        line = fitted(
            width,
            Text.assemble((alarm, f"bold reverse {colour}")) if alarm else None,
            labels.bar(float(min(spent, daily) / daily) if daily else 1, 12, colour),
            figure(dollars(spent), f"of today's {dollars(daily)} budget"),
            figure(dollars(daily - min(spent, daily)), "left"),
            gap="  ",
        )
        return [line]
