"""The dashboard's copy of the record: the runs on show, kept current by the feed."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from weakref import WeakValueDictionary

from storage import queries
from storage.database import Database
from storage.feed import Feed
from storage.records import Call, Run, Study

RECENT_CALLS = 24  # enough for a table row; the rest load when a pane shows the run
RATE_SECONDS = 60.0


@dataclass(eq=False)
class Trace:
    """A run, with its latest calls in order: all of them once `has_all_calls`."""

    run: Run
    calls: list[Call] = field(default_factory=list)
    has_all_calls: bool = False
    version: int = 0  # rises whenever `calls` changes

    def merge(self, calls: Iterable[Call]) -> None:
        for call in calls:
            place = bisect_left(self.calls, call.n, key=attrgetter("n"))
            is_known = place < len(self.calls) and self.calls[place].n == call.n
            self.calls[place : place + is_known] = [call]
        self.version += 1

    def spend_per_minute(self, now: float) -> Decimal:
        if self.run.status != "running" or not self.calls:
            return Decimal(0)
        start = max(now - RATE_SECONDS, self.calls[0].started_at)
        recent = self.calls[bisect_left(self.calls, start, key=attrgetter("started_at")) :]
        spent = sum([call.cost for call in recent if call.cost and call.state != "pending"], Decimal(0))
        return spent * 60 / Decimal(max(now - start, 5.0))


class RunStore:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.database = database
        self.now = clock
        self.shown: dict[str, Trace] = {}  # in order of arrival, so that no run changes place
        self.started_here: set[str] = set()  # by this dashboard, or by the command that opened it
        self.problem: str | None = None  # why the record cannot be read just now
        self.study: Study | None = None  # whose progress is shown
        self._feed = Feed(database)
        # Also the runs that only an open screen holds, which go when it lets go of them.
        self._followed: WeakValueDictionary[str, Trace] = WeakValueDictionary()

    @property
    def live_runs(self) -> list[Run]:
        return [trace.run for trace in self.shown.values() if trace.run.is_live]

    @property
    def own_live_runs(self) -> list[Run]:
        return [run for run in self.live_runs if run.id in self.started_here]

    async def open(self, run_ids: Sequence[str] = (), study_id: str | None = None) -> None:
        # The feed starts first, so that nothing falls between it and these reads.
        live = (await self._feed.poll()).runs
        self.started_here.update(run_ids)
        if study_id:
            self.study = await queries.find_study(self.database, study_id)
            wanted = queries.RunFilter(study_id=self.study.id)
            runs = await queries.search_runs(self.database, wanted, descending=False)
        else:
            runs = [await queries.find_run(self.database, run_id) for run_id in run_ids]
        await self.show([*runs, *live])

    async def show(self, runs: Iterable[Run]) -> None:
        for run in runs:
            trace = self.follow(run)
            if run.id not in self.shown and run.calls:
                first = run.calls - RECENT_CALLS + 1
                trace.merge(await queries.calls(self.database, run.id, first=first))
            self.shown[run.id] = trace

    def hide(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self.shown.pop(run_id, None)

    def follow(self, run: Run) -> Trace:
        """The run's one trace, which stays current for as long as the caller holds it."""
        return self._followed.setdefault(run.id, Trace(run))

    async def load_all_calls(self, trace: Trace) -> None:
        if not trace.has_all_calls:
            trace.merge(await queries.calls(self.database, trace.run.id))
            trace.has_all_calls = True

    async def poll(self) -> bool:
        """Take in what has changed, and say whether anything has."""
        changes = await self._feed.poll()
        for run in changes.runs:
            if trace := self._followed.get(run.id):
                trace.run = run
        for call in changes.calls:
            if trace := self._followed.get(call.run_id):
                trace.merge([call])
        await self.show(changes.runs)
        return bool(changes.runs or changes.calls)
