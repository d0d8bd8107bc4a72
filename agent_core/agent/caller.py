"""Getting one reply from the model: inside the limits, on the record, through the only layer of retries."""

import asyncio
import random
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from agent_core.agent import prompts
from agent_core.agent.conversation import Conversation, Draft
from agent_core.agent.steering import Steering
from agent_core.analysis.forecast import most_tokens
from agent_core.providers.client import Client
from agent_core.providers.failures import MALFORMED, ProviderFailure
from agent_core.providers.reading import Reading
from agent_core.runs import limits
from agent_core.runs.recorder import OpenCall, Recorder
from policies import compaction
from storage.records import Json, Limits

MOST_RETRIES = 6  # for one reply
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 300.0
UNREADABLE = "the reply was not in the API's format"
Kind = Literal["step", "compaction"]


class GaveUp(Exception):
    """The message is the reason why the run ends."""


class _Steered(Exception):
    """The run was paused, or its limits changed, while its call waited: it must be planned anew."""


@dataclass(frozen=True, slots=True)
class Answered:
    reading: Reading
    kind: Kind
    last_for: str | None  # the limit that made this the last call


class Caller:
    def __init__(
        self,
        client: Client,
        purse: limits.Purse,
        recorder: Recorder,
        conversation: Conversation,
        steering: Steering,
        stall_seconds: float,
    ) -> None:
        self._client = client
        self._purse = purse
        self._recorder = recorder
        self._conversation = conversation
        self._steering = steering
        self._stall_seconds = stall_seconds
        self._retries = 0

    async def ask(self) -> Answered:
        self._retries = 0
        reported = None
        while True:
            await self._wait_turn()
            await self._steering.gate()
            draft, kind, last_for = self._draft()
            self._announce(draft.plan.choice)
            try:
                reading = await self._call(draft, kind, is_new_prune=draft.pruned != reported)
            except ProviderFailure as failure:
                reported = draft.pruned if failure.billed else reported
                await self._recover(failure, draft)
            except _Steered:
                continue
            else:
                return Answered(reading, kind, last_for)

    def _draft(self) -> tuple[Draft, Kind, str | None]:
        conversation, recorder = self._conversation, self._recorder
        summarises = conversation.needs_summary
        draft = conversation.draft(compaction.REQUEST if summarises else None)
        size = most_tokens(draft.request.prompt, recorder.previous)
        prices = draft.request.model.prices
        if limit := limits.last_call_reason(recorder.run, self._purse, prices, size, time.time()):
            # What is left of a shared cap is better spent on runs that have something to show.
            is_wanted_elsewhere = self._purse.sharers > 1 or self._purse.spent > 0
            if not recorder.run.calls and is_wanted_elsewhere and limit == self._purse.description:
                raise limits.LimitReached(limit)
            return conversation.draft(prompts.LAST_CALL), "step", limit
        return draft, "compaction" if summarises else "step", None

    def _announce(self, choice: str | None) -> None:
        if choice and choice != self._recorder.run.choice:
            self._recorder.run.choice = choice
            self._recorder.event("choice", choice)

    async def _call(self, draft: Draft, kind: Kind, is_new_prune: bool) -> Reading:
        recorder, conversation = self._recorder, self._conversation
        prices, size = draft.request.model.prices, most_tokens(draft.request.prompt, recorder.previous)
        wanted = conversation.traits.output_allowance
        output = limits.output_allowance(recorder.run, prices, size, wanted, time.time())
        recorder.doing("waiting for room under the total cost limit")
        planned_under = recorder.run.limits
        async with self._purse.reserve(prices, size, output) as reservation:
            self._check_unsteered(planned_under)
            request = conversation.with_output(draft, reservation.output)
            opened = recorder.begin(request, kind, draft.pruned if is_new_prune else None)
            try:
                reading, response = await self._send(opened)
            finally:
                reservation.spent = opened.call.cost or Decimal(0)
        conversation.answered(draft, opened.call, response)
        return reading

    async def _send(self, opened: OpenCall) -> tuple[Reading, Json]:
        """Attempts that cost nothing share one row of the record. However this ends, the row is closed."""
        recorder, planned_under = self._recorder, self._recorder.run.limits
        body = self._conversation.writer.encode(opened.request.body)
        assembler = None  # set while an attempt is out
        try:
            while True:
                recorder.doing("summarising" if opened.call.kind == "compaction" else "thinking")
                await recorder.writer.flush()  # nothing is spent that is not in the file
                opened.call.started_at = time.time()
                assembler = opened.request.api.assembler()
                try:
                    response = await self._client.stream(
                        body, assembler, self._stall_seconds, self._label_simulated
                    )
                    break
                except ProviderFailure as failure:
                    if failure.billed:
                        raise
                    assembler = None
                    if failure.remedy not in ("retry", "back_off"):
                        raise
                    await self._wait(failure)
                await self._wait_turn()
                self._check_unsteered(planned_under)
        except BaseException as error:
            is_cancelled = isinstance(error, asyncio.CancelledError)
            words = "the run was stopped" if is_cancelled else str(error)
            if assembler is None:
                recorder.reject(opened, words)
            else:
                self._settle(opened, assembler.response(), "cancelled" if is_cancelled else "failed", words)
            raise
        if reading := self._settle(opened, response, "done", None):
            return reading, response
        raise ProviderFailure(UNREADABLE, "retry", billed=True)

    def _settle(
        self,
        opened: OpenCall,
        response: Json,
        state: Literal["done", "cancelled", "failed"],
        error: str | None,
    ) -> Reading | None:
        try:
            return self._recorder.settle(opened, response, state, error)
        except MALFORMED:
            self._recorder.settle(opened, {}, "failed", error or UNREADABLE)
            return None

    async def _wait_turn(self) -> None:
        if self._client.held_for:
            self._recorder.doing("backing off with the other runs on this key")
            await self._client.wait_turn()

    def _check_unsteered(self, planned_under: Limits) -> None:
        if self._steering.will_hold or self._recorder.run.limits != planned_under:
            raise _Steered("the run was steered while this call waited")

    def _label_simulated(self) -> None:
        self._recorder.run.simulated = True

    async def _recover(self, failure: ProviderFailure, draft: Draft) -> None:
        if failure.remedy not in ("too_large", "too_long"):
            await self._wait(failure)
            return
        self._count_retry(failure)
        self._conversation.shrink(draft, in_bytes=failure.remedy == "too_large")
        self._recorder.event("retry", f"{failure}; retry {self._retries} of {MOST_RETRIES} with less")

    async def _wait(self, failure: ProviderFailure) -> None:
        self._count_retry(failure)
        seconds = FIRST_WAIT_SECONDS * 2 ** (self._retries - 1) * random.uniform(0.75, 1)
        if failure.wait is not None and failure.wait >= 0:
            seconds = failure.wait
        if seconds > LONGEST_WAIT_SECONDS:
            raise GaveUp(f"{failure} (the provider asks for a wait of {seconds:,.0f} s: resume the run then)")
        if failure.remedy == "back_off":
            self._client.hold_back(seconds)
        words = f"retry {self._retries} of {MOST_RETRIES} in {seconds:.0f} s"
        self._recorder.event("retry", f"{failure}; {words}")
        self._recorder.doing(words)
        await asyncio.sleep(seconds)

    def _count_retry(self, failure: ProviderFailure) -> None:
        if failure.remedy == "give_up":
            raise GaveUp(str(failure))
        if self._retries == MOST_RETRIES:
            raise GaveUp(f"{failure} (gave up after {MOST_RETRIES} retries)")
        self._retries += 1
