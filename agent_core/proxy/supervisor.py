"""The proxy's runs: starting them, holding them to their limits, and ending them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial

from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.models.catalogue import how_to_price
from agent_core.proxy.allowance import WorstCase, broken_limit, overtime
from agent_core.proxy.grouping import Clues, Conversations, same_brief
from agent_core.proxy.matching import Trail
from agent_core.proxy.models import Models
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.runs import Conversation, ProxiedRun, task_of
from agent_core.runs.limits import changed_by_control, differences
from agent_core.runs.recorder import Recorder, Request, new_id
from policies.prompt import Prompt
from storage import controls
from storage.database import StorageError
from storage.records import Control, Run, Status
from storage.writer import Writer

POLL_SECONDS = 0.1
BACKLOG_BYTES = 256_000_000  # of request bodies taken in while the database cannot be written
POLICY = "proxied"

Say = Callable[[str], None]


class Watch:
    def __init__(self, writer: Writer, options: ProxyOptions, config: Config, say: Say) -> None:
        self.options, self.say = options, say
        self.models = Models(config, options.upstream)
        self.conversations = Conversations(options.idle_seconds)
        self.spent = Decimal(0)
        self._writer = writer
        self._active: dict[str, ProxiedRun] = {}  # live, or with calls in flight
        self._changed = asyncio.Event()
        self._backlog: int | None = None  # None while the database is in order

    def place(self, request: Request, clues: Clues) -> Conversation:
        now, prompt = time.time(), request.prompt
        found = self.conversations.continued_by(clues, now)
        named = self.conversations.run_named(clues.name, now) if clues.name else None
        if found and found.owner.refusal:
            owner = found.owner
        else:
            owner = named or (found.owner if found else self._start(request, clues.name))
        if owner.run.status == "closed":
            owner.reopen()
            self._active[owner.run.id] = owner
        if found is None or found.owner is not owner or _is_side_call(found, clues, prompt):
            nearest = self.conversations.nearest(owner, prompt) if named else None
            found = Conversation(owner, Trail(clues.shape), previous=nearest.previous if nearest else None)
        self.conversations.touch(found, now)
        return found

    def _start(self, request: Request, name: str | None) -> ProxiedRun:
        keep_content = self.options.keep_content
        task = name or (task_of(request.prompt) if keep_content else "(content not kept)")
        run = Run(new_id(), task, str(request.model.name), POLICY, time.time(), "proxy")
        run.limits, run.spec = self.options.limits, {"base_url": self.options.upstream}
        side_model = partial(self.models.named, request.api)
        recorder = Recorder(self._writer, run, keep_content=keep_content, side_model=side_model)
        self._active[run.id] = ProxiedRun(recorder, name)
        self.say(f"run {run.id} started: {run.model}")
        return self._active[run.id]

    async def admit(self, owner: ProxiedRun, request: Request, worst: WorstCase) -> None:
        """Wait until the call fits beside those in flight. Raises the run's refusal if it never will."""
        has_cost_limit = owner.run.limits.cost is not None or self.options.total_cost is not None
        if has_cost_limit and request.model.prices is None:
            self._stop(owner, f"a cost limit cannot be held, since {how_to_price(request.model.name)}")
        while owner.refusal is None:
            if limit := self._broken_limit(owner, [worst], [worst]):
                self._stop(owner, f"reached {limit}")
                continue
            everyone = [call for other in self._active.values() for call in other.calls.values()]
            if not self._broken_limit(owner, [worst, *owner.calls.values()], [worst, *everyone]):
                return
            owner.waiting += 1
            try:
                await self._changed.wait()
            finally:
                owner.waiting -= 1
        raise replace(owner.refusal)

    def _broken_limit(self, owner: ProxiedRun, own: list[WorstCase], everyone: list[WorstCase]) -> str | None:
        cap = self.options.total_cost
        if cap is not None and self.spent + sum(call.cost for call in everyone) > cap:
            return f"the total cost limit of ${cap:f}"
        return broken_limit(owner.run, own, time.time())

    def wake_waiting(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def has_room_for(self, size: int) -> bool:
        """Whether a request's body may be queued for the database."""
        if self._backlog is not None:
            self._backlog += size
        return (self._backlog or 0) <= BACKLOG_BYTES

    def _stop(self, owner: ProxiedRun, reason: str, status: Status = "limit") -> Refusal:
        if owner.refusal:
            return owner.refusal
        self.say(f"run {owner.run.id} stopped: {reason}")
        self.wake_waiting()
        return owner.stop(status, reason)

    def close_all(self, reason: str) -> None:
        for owner in self._active.values():
            self._close(owner, reason)

    def _close(self, owner: ProxiedRun, reason: str) -> None:
        if owner.run.is_live:
            owner.close(reason)
            self.say(f"run {owner.run.id} closed: {reason}")

    async def keep_house(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self._report_database()
            now, idle = time.time(), self.options.idle_seconds
            for owner in self.conversations.trim():
                self._close(owner, "too many conversations were open")
            for owner in list(self._active.values()):
                if not (owner.calls or owner.waiting) and now - owner.seen_at > idle:
                    self._close(owner, f"no call for {idle:g} s")
                if not (owner.calls or owner.run.is_live):
                    del self._active[owner.run.id]
                elif owner.calls and (limit := overtime(owner.run, now)):
                    owner.cut_calls(self._stop(owner, f"reached {limit}"))

    def _report_database(self) -> None:
        failure = self._writer.failure
        if failure and self._backlog is None:
            self._backlog = 0
            self.say(f"{failure}; calls go on, and their records wait in memory")
            for owner in self._active.values():
                owner.recorder.event("warning", f"recording was held up: {failure}")
        elif not failure and self._backlog is not None:
            self._backlog = None
            self.say("the database is being written again")

    async def obey_controls(self) -> None:
        """Apart from `keep_house`, since a locked database holds up every query behind the writer."""
        after = 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                orders = await controls.waiting(self._writer.database, self._writer.runner_id, after)
            except StorageError:
                continue  # the writer meets the same fault, and it is reported from there
            for order in orders:
                after = order.id
                if (owner := self._active.get(order.run_id)) and owner.run.is_live:
                    self._obey(owner, order)
                    self.wake_waiting()

    def _obey(self, owner: ProxiedRun, order: Control) -> None:
        if order.kind == "kill":
            owner.cut_calls(self._stop(owner, "killed by the user", "killed"))
        elif order.kind == "limits":
            try:
                changed = changed_by_control(owner.run.limits, order.value)
            except (SetupError, ValueError, TypeError) as error:
                owner.recorder.event("warning", f"the limits were not changed: {error}")
                return
            if changed.cost is not None and owner.run.cost is None:
                owner.recorder.event("warning", "a cost limit cannot hold, since this model has no prices")
                changed = replace(changed, cost=None)
            if changes := differences(owner.run.limits, changed):
                owner.run.limits = changed
                owner.recorder.event("limits", f"now under {changes}")
                owner.recorder.save()
        else:
            owner.recorder.event("warning", f"a proxied run takes no {order.kind}: only kill and limits")


def _is_side_call(found: Conversation, clues: Clues, prompt: Prompt) -> bool:
    """A judge or an extractor quotes the conversation under another brief, and had no cache of it to read."""
    is_aside = not (clues.link or found.owner.refusal) and found.trail.is_aside(clues.shape)
    return is_aside and not same_brief(found.prompt, prompt)
