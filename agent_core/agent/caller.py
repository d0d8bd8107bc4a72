"""Getting one reply from the model: inside the limits, on the record, through the only layer of retries."""

import asyncio
import logging
import random
import time
from dataclasses import dataclass

from agent_core.agent import prompts
from agent_core.agent.conversation import Conversation, Draft
from agent_core.agent.steering import Steering
from agent_core.providers.client import Client
from agent_core.providers.failures import MALFORMED, ProviderFailure
from agent_core.providers.reading import Reading
from agent_core.runs import admission, limits, stops
from agent_core.runs.costing import OpenCall
from agent_core.runs.drift import DriftTracker
from agent_core.runs.ledger import Ledger, Outcome
from agent_core.runs.stops import Stop, Stopped
from agent_core.runs.worst_case import WorstCase
from policies import compaction
from storage.records import CallKind, Json, Limits

MOST_RETRIES = 6  # for one reply
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 300.0
UNREADABLE = "the reply was not in the API's format"

log = logging.getLogger(__name__)


class _Steered(Exception):
    """The run was paused, or its limits changed, while its call waited: it must be planned anew."""


@dataclass(frozen=True, slots=True)
class Answered:
    reading: Reading
    kind: CallKind
    last_for: Stop | None  # the limit that made this the last call


class Caller:
    def __init__(
        self,
        client: Client,
        ledger: Ledger,
        conversation: Conversation,
        steering: Steering,
        stall_seconds: float,
    ) -> None:
        self._client = client
        self._ledger = ledger
        self._conversation = conversation
        self._steering = steering
        self._state = steering.state
        self._stall_seconds = stall_seconds
        self._drift = DriftTracker()
        self._retries = 0
        self._was_unreadable = False

    async def ask(self) -> Answered:
        self._retries, self._was_unreadable = 0, False
        reported = None
        while True:
            await self._wait_turn()
            await self._steering.wait_if_paused()
            if self._state.total.daily:
                await self._state.total.daily.refresh()
            draft, kind, last_for = self._draft()
            if draft.plan.choice:
                self._state.announce_choice(draft.plan.choice)
            try:
                opened, reading = await self._call(draft, kind, is_new_prune=draft.pruned != reported)
            except ProviderFailure as failure:
                reported = draft.pruned if failure.billed else reported
                await self._recover(failure, draft)
            except _Steered:
                continue
            else:
                if kind == "step" and not last_for:  # an answer that had to be asked for is no recovery
                    self._track_drift(opened, reading)
                return Answered(reading, kind, last_for)

    def _draft(self) -> tuple[Draft, CallKind, Stop | None]:
        conversation, state = self._conversation, self._state
        summarises = conversation.needs_summary
        draft = conversation.draft(compaction.REQUEST if summarises else None)
        if stop := admission.last_call_stop(state, self._worst_case(draft)):
            # What is left of a shared cap is better spent on runs that have something to show.
            shared = [limit for limit in limits.LIMITS if limit.is_shared and limit.reason == stop.reason]
            is_wanted_elsewhere = any(
                state.total.sharers > 1 or limit.used(state.run, state.total) for limit in shared
            )
            if not state.run.calls and is_wanted_elsewhere:
                raise Stopped(stop)
            return conversation.draft(prompts.LAST_CALL), "step", stop
        return draft, "compaction" if summarises else "step", None

    def _worst_case(self, draft: Draft) -> WorstCase:
        conversation = self._conversation
        return self._ledger.worst_case(
            draft.request, conversation.misses, conversation.traits.output_allowance
        )

    def _track_drift(self, opened: OpenCall, reading: Reading) -> None:
        history = self._conversation.history
        saw_error = any(
            result.is_error for turn in history.turns[history.newest_step :] for result in turn.results
        )
        drift = self._drift.observe(
            self._state.run, opened.call, opened.request.prompt, reading.reply, saw_error
        )
        self._state.flag_drift(drift)

    async def _call(self, draft: Draft, kind: CallKind, is_new_prune: bool) -> tuple[OpenCall, Reading]:
        conversation, planned_under = self._conversation, self._state.run.limits
        worst = await admission.admit(self._state, self._worst_case(draft))
        self._check_unsteered(planned_under)
        request = conversation.with_output(draft, worst.output)
        opened = self._ledger.begin(
            request, worst, conversation.misses, kind, draft.pruned if is_new_prune else None
        )
        response = await self._send(opened)
        reading = self._settle(opened, response, "done")
        if reading is None:
            # A second one is no accident, and the mistake may be our reader's.
            is_first, self._was_unreadable = not self._was_unreadable, True
            raise ProviderFailure(UNREADABLE, "retry" if is_first else "give_up", billed=True)
        conversation.answered(draft, opened.call, response)
        return opened, reading

    async def _send(self, opened: OpenCall) -> Json:
        """Attempts that cost nothing share one row of the record. If no response comes, the row is closed."""
        state, planned_under = self._state, self._state.run.limits
        assembler = None  # set while an attempt is out
        try:
            self._ledger.keep_request(opened, growing=opened.request.api.history_field)
            body = self._conversation.writer.encode(opened.request.body)
            while True:
                state.doing("summarising" if opened.call.kind == "compaction" else "thinking")
                await self._steering.clear_to_send()
                self._check_unsteered(planned_under)
                opened.call.started_at = time.time()
                assembler = opened.request.api.assembler()
                try:
                    return await self._client.stream(
                        body, assembler, self._stall_seconds, state.mark_simulated
                    )
                except ProviderFailure as failure:
                    if failure.billed:
                        raise
                    assembler = None
                    if failure.remedy not in ("retry", "back_off"):
                        raise
                    await self._wait(failure)
                await self._wait_turn()
        except BaseException as error:
            is_cancelled = isinstance(error, asyncio.CancelledError)
            words = "the run was stopped" if is_cancelled else str(error)
            if assembler is None:
                self._ledger.reject(opened, words)
            else:
                self._settle(opened, assembler.response(), "cancelled" if is_cancelled else "failed", words)
            raise

    def _settle(
        self, opened: OpenCall, response: Json, outcome: Outcome, error: str | None = None
    ) -> Reading | None:
        """Only a failure to read the response is the provider's. Any other is ours, and is not retried."""
        reading = None
        try:
            reading = opened.request.api.read_response(response)
        except MALFORMED:
            log.exception("run %s: %s", opened.call.run_id, UNREADABLE)
        finally:
            if reading is None:
                response, outcome, error = {}, "failed", error or UNREADABLE
            self._ledger.settle(opened, reading, response, outcome, error)
        return reading

    async def _wait_turn(self) -> None:
        if self._client.held_for:
            self._state.doing("backing off with the other runs on this key")
            await self._client.wait_turn()

    def _check_unsteered(self, planned_under: Limits) -> None:
        if self._steering.will_hold or self._state.run.limits != planned_under:
            raise _Steered("the run was steered while this call waited")

    async def _recover(self, failure: ProviderFailure, draft: Draft) -> None:
        if failure.objection and self._conversation.adapt(failure.objection, draft):
            return  # not counted as a retry: each change can be made only once
        if failure.remedy not in ("too_large", "too_long"):
            await self._wait(failure)
            return
        self._count_retry(failure)
        self._conversation.shrink(draft, in_bytes=failure.remedy == "too_large")
        self._state.event("retry", f"{failure}; retry {self._retries} of {MOST_RETRIES} with less")

    async def _wait(self, failure: ProviderFailure) -> None:
        self._count_retry(failure)
        seconds = FIRST_WAIT_SECONDS * 2 ** (self._retries - 1) * random.uniform(0.75, 1)
        if failure.wait is not None and failure.wait >= 0:
            seconds = failure.wait
        if seconds > LONGEST_WAIT_SECONDS:
            raise Stopped(
                stops.FAILED(
                    f"{failure} (the provider asks for a wait of {seconds:,.0f} s: resume the run then)"
                )
            )
        if failure.remedy == "back_off":
            self._client.hold_back(seconds)
        words = f"retry {self._retries} of {MOST_RETRIES} in {seconds:.0f} s"
        self._state.event("retry", f"{failure}; {words}")
        self._state.doing(words)
        await asyncio.sleep(seconds)

    def _count_retry(self, failure: ProviderFailure) -> None:
        if failure.remedy == "give_up":
            raise Stopped(stops.FAILED(failure))
        if self._retries == MOST_RETRIES:
            raise Stopped(stops.FAILED(f"{failure} (gave up after {MOST_RETRIES} retries)"))
        self._retries += 1
