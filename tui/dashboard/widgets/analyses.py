"""The inspector's pages that take work to make: each is worked out on request, off the keys' path."""

from rich.console import RenderableType
from textual.widgets import Static

from agent_core.analysis.advice import advise
from agent_core.analysis.whatif import what_if
from agent_core.errors import SetupError
from storage.database import Database, StorageError
from storage.records import Run
from tui.dashboard import findings
from tui.dashboard.details import literal_text
from tui.dashboard.labels import styled
from tui.dashboard.store import Trace
from tui.dashboard.theme import MUTED, WARNING


class Analysis(Static):
    def __init__(self, database: Database, trace: Trace) -> None:
        super().__init__(styled("Working…", MUTED))
        self._database = database
        self._trace = trace
        self._asked_at: int | None = None  # the trace's version

    async def explain(self, run: Run) -> RenderableType:
        raise NotImplementedError

    def bring_up_to_date(self) -> None:
        if self._asked_at != self._trace.version:
            self._asked_at = self._trace.version
            self.run_worker(self._work(), exclusive=True)

    async def _work(self) -> None:
        try:
            self.update(await self.explain(self._trace.run))
        except (SetupError, StorageError) as error:
            self.update(literal_text(str(error), WARNING))


class AdvicePage(Analysis):
    async def explain(self, run: Run) -> RenderableType:
        return findings.advice(await advise(self._database, run), run)


class WhatIfPage(Analysis):
    model = ""  # whose prices apply; the run's own if empty

    async def explain(self, run: Run) -> RenderableType:
        return findings.comparison(await what_if(self._database, run, self.model or None), run)

    async def price_on(self, model: str) -> None:
        """Raises SetupError, and changes nothing, if the run cannot be replayed on that model."""
        run = self._trace.run
        found = await what_if(self._database, run, model or None)
        self.workers.cancel_node(self)
        self.model = model
        self.update(findings.comparison(found, run))
