"""The owner of a run's record. Everything that happens to a run is one of these methods."""

import time
from decimal import Decimal
from secrets import token_hex

from agent_core.runs import limits, stops
from agent_core.runs.drift import Drift
from agent_core.runs.stops import Stop, Stopped
from agent_core.runs.worst_case import TotalCap, WorstCase
from storage.records import Action, Approval, Call, Event, Json, Limits, Miss, Row, Run, total_of
from storage.writer import Writer

SUSPENDED_SECONDS = 3.0  # a process that has not looked at the clock for so long was not running


def new_id() -> str:
    return token_hex(4)


class RunState:
    def __init__(
        self, writer: Writer, run: Run, total: TotalCap | None = None, *, is_stored: bool = False
    ) -> None:
        self.run = run
        self.writer = writer
        self.packer = writer.packer(run.id)
        self.total = total or TotalCap(None)
        self.stop: Stop | None = None  # once it is set, no call goes out
        self._open_calls: dict[int, tuple[WorstCase, Decimal | None]] = {}  # by number, with their estimates
        self._deferred: set[int] = set()
        self._looked_at = time.time()
        self.total.allow_for(run.limits)
        if not is_stored:
            self._save()

    @property
    def in_flight(self) -> list[WorstCase]:
        return [worst for n, (worst, _) in self._open_calls.items() if n not in self._deferred]

    @property
    def deferred(self) -> list[WorstCase]:
        return [self._open_calls[n][0] for n in self._deferred]

    def _save(self) -> None:
        self.writer.save(self.run)

    async def flush(self) -> None:
        """Return once the file has all of the run, and only if the run may go on."""
        await self.writer.flush()
        self.check_record()
        self.raise_if_stopped()

    def check_record(self) -> None:
        if self.run.id in self.writer.lost:
            self.request_stop(stops.LEASE_LOST())
        elif refusal := self.writer.unwritable.pop(self.run.id, None):
            self.request_stop(stops.FAILED(f"one of its records could not be written ({refusal})"))

    # What the run is doing

    def doing(self, activity: str) -> None:
        self.run.activity = activity
        self._save()

    def event(self, kind: str, text: str) -> None:
        self.writer.save(Event(self.run.id, time.time(), self.run.calls, kind, text))

    def warn(self, text: str) -> None:
        """A standing warning, given once."""
        if self.run.notice != text:
            self.run.notice = text
            self.event("warning", text)
            self._save()

    def note_failure(self, words: str | None) -> None:
        """Why a proxied run's latest call failed, until one goes through."""
        if words or self.run.notice == self.run.reason:
            self.run.notice = words
        self.run.reason = words
        self._save()

    def announce_choice(self, choice: str) -> None:
        if choice != self.run.choice:
            self.run.choice = choice
            self.event("choice", choice)

    def mark_simulated(self) -> None:
        self.run.simulated = True

    def flag_drift(self, drift: Drift | None) -> None:
        if drift and not self.run.drift:
            self.event("drift", drift.words)
        self.run.drift, self.run.drift_kind = (drift.words, drift.kind) if drift else (None, None)
        self._save()

    def answer_checked(self, unverified: list[str]) -> None:
        self.run.unverified = unverified

    def cache_expires(self, at: float | None) -> None:
        self.run.cache_expires_at = at

    def acted(self, action: Action) -> None:
        self.run.browser_seconds += action.seconds
        self.run.page_url = action.url
        self.writer.save(action)

    def collected(self, rows: list[Row]) -> None:
        self.run.table_rows = rows
        self._save()

    def checkpointed(self, document: str) -> None:
        self.run.checkpoint = document
        self._save()

    def set_limits(self, changed: Limits) -> None:
        before, self.run.limits = limits.described(self.run), changed
        if news := [words for words in limits.described(self.run) if words not in before]:
            self.event("limits", f"now under {' and '.join(news)}")
        self.total.allow_for(changed)
        self._save()
        self.total.wake_waiting()

    def carry_over(self, changed: Limits, spec: Json) -> None:
        """A run of an earlier proxy goes on here, and brings what it has spent to this one's total."""
        self.run.spec |= spec
        self.total.used += self.run.worst_cost
        self.set_limits(changed)

    # Its totals, as the ledger works them out

    def call_opened(self, call: Call, worst: WorstCase) -> None:
        self.run.calls = call.n
        self._open_calls[call.n] = worst, call.cost
        self.total.in_flight.append(worst)
        self._count(call.worst_cost, worst.tokens)
        self.writer.save(call)

    def call_deferred(self, call: Call) -> None:
        """It goes on in the background. Its worst case stays counted, but nobody can wait for its end."""
        self._deferred.add(call.n)
        worst, _ = self._open_calls[call.n]
        self.total.in_flight.remove(worst)
        self.total.deferred.append(worst)
        self.total.wake_waiting()

    def call_closed(self, call: Call, worst_tokens: int, no_cache: Decimal | None) -> None:
        run, (worst, _) = self.run, self._open_calls.pop(call.n)
        (self.total.deferred if call.n in self._deferred else self.total.in_flight).remove(worst)
        self._deferred.discard(call.n)
        run.tokens += call.tokens
        run.cost = total_of([run.cost, call.cost])
        run.no_cache_cost = total_of([run.no_cache_cost, no_cache])
        run.estimated |= call.estimated
        run.model_seconds += call.seconds
        run.wasted += (call.miss and call.miss.wasted) or 0
        if call.model and call.state != "rejected":
            run.models[call.model] = run.models.get(call.model, 0) + 1
            if run.source == "proxy":  # one of our own keeps the name that it was started with
                run.model = max(run.models, key=run.models.__getitem__)
        self._count(call.worst_cost - worst.cost, worst_tokens - worst.tokens)
        self.total.wake_waiting()
        self.writer.save(call)

    def call_saved(self, call: Call, saving: Decimal) -> None:
        call.repair_saving = saving
        self.run.repair_saving = (self.run.repair_saving or 0) + saving
        self.writer.save(call)
        self._save()

    def call_missed(self, call: Call, miss: Miss) -> None:
        """A settled call's miss, found against other conversations. It takes the place of any other."""
        self.run.wasted += (miss.wasted or 0) - ((call.miss and call.miss.wasted) or 0)
        call.miss = miss
        self.writer.save(call)
        self._save()

    def call_abandoned(self, call: Call, no_cache: Decimal | None) -> None:
        """An earlier runner left it open. Its estimate and its worst case are counted already."""
        self.run.tokens += call.tokens
        self.run.no_cache_cost = total_of([self.run.no_cache_cost, no_cache])
        self.run.estimated = True
        self.writer.save(call)

    def repriced(self, cost: Decimal | None, more_worst_cost: Decimal, is_estimate: bool) -> None:
        """Calls that had no price have been given one."""
        self.run.cost = cost
        self.run.estimated |= is_estimate
        self._count(more_worst_cost, 0)

    def _count(self, cost: Decimal, tokens: int) -> None:
        self.run.pending_cost = total_of(estimate for _, estimate in self._open_calls.values())
        self.run.worst_cost += cost
        self.run.worst_tokens += tokens
        self.total.used += cost
        self._save()

    # Its clock and its status

    def start_clock(self) -> None:
        self.run.active_since = self._looked_at = time.time()

    def stop_clock(self, at: float | None = None) -> None:
        self._skip_suspension()
        self.run.active_seconds, self.run.active_since = self.run.elapsed(at or time.time()), None

    def used(self, limit: limits.Limit) -> limits.Amount:
        """How much of a limit is used by now. The control reader asks ten times a second."""
        self._skip_suspension()
        return limit.used(self.run, self.total)

    def _skip_suspension(self) -> None:
        """Time in which the process was stopped or asleep is not working time."""
        now = time.time()
        gap, self._looked_at = now - self._looked_at, now
        if gap > SUSPENDED_SECONDS and self.run.active_since:
            self.run.active_since += gap
            self._save()

    def pause(self, words: str) -> None:
        self.stop_clock()
        self.run.status = "paused"
        self.event("pause", words)
        self.doing("paused")

    def await_approval(self, action: str, remark: str) -> None:
        """Only the action's first line stays in the record: a form's values may be private."""
        heading = action.partition("\n")[0]
        self.run.approval = Approval(new_id(), action)
        self.pause(f"waiting for approval: {heading}{remark}")
        self.doing(f"waiting for approval: {heading}"[:200])

    def unpause(self, notice: str | None, words: str = "continued") -> None:
        """`notice` is the standing warning from before the pause."""
        self.run.status, self.run.notice, self.run.approval = "running", notice, None
        self.start_clock()
        self.event("continue", words)
        self.doing("")

    def request_stop(self, stop: Stop) -> None:
        """The first reason stands."""
        self.stop = self.stop or stop
        self.total.wake_waiting()

    def raise_if_stopped(self) -> None:
        if self.stop:
            raise Stopped(self.stop)

    def end(self, stop: Stop, answer: str | None = None) -> None:
        self.stop_clock()
        self.stop, run = stop, self.run
        run.approval = None
        run.status, run.stop_kind, run.stop_limit = stop.reason.status, stop.reason.name, stop.limit
        run.reason, run.answer, run.ended_at = (
            stop.words or None,
            answer or run.answer,
            run.ended_at or time.time(),
        )
        # An ended run can be deleted, and the packer must not count on blobs that went with it.
        self.packer = self.writer.packer(run.id)
        self.doing("")
        self.total.wake_waiting()

    def reopen(self, words: str, *, keep_answer: bool) -> None:
        run = self.run
        self.stop = run.reason = run.stop_kind = run.stop_limit = run.ended_at = None
        run.status, run.answer = "running", run.answer if keep_answer else None
        run.unverified = run.unverified if keep_answer else None
        run.drift = run.drift_kind = run.notice = None
        self.event("resume", words)
        self._save()
