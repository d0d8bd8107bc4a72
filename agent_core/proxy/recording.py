"""One proxied call's way into the record. Nothing that goes wrong here reaches the client."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from aiohttp import web

from agent_core.providers.api import Api
from agent_core.providers.registry import SIMULATED_HEADER
from agent_core.proxy.allowance import Allowance
from agent_core.proxy.faults import guarded
from agent_core.proxy.keys import Keys
from agent_core.proxy.outgoing import ClientBody, Outgoing
from agent_core.proxy.placing import Placed, place
from agent_core.proxy.prunes import infer_prune
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.repair.attempt import Attempt
from agent_core.proxy.response_reader import ResponseReader, Unpacker
from agent_core.proxy.routes import Route, tags_of
from agent_core.proxy.runs import Conversation, Cut
from agent_core.proxy.settling import UNREADABLE_RESPONSE, Settlement, State
from agent_core.proxy.supervisor import Supervisor
from agent_core.proxy.usage_filter import UsageFilter
from agent_core.runs.costing import OpenCall
from storage.records import CallKind

STORE_AFTER_SECONDS = 0.2  # storing a body takes time, which is better spent while the model thinks
FLUSH_SECONDS = 0.25  # a locked database holds a call up for no longer
UNRECORDED = "a call went unrecorded"
UNCOUNTABLE = "this request cannot be counted, so a limit would not hold: send JSON, plain or in gzip"
UNREPAIRED = "a call was left out of repair and its estimate"


class Recording:
    def __init__(
        self, supervisor: Supervisor, api: Api, route: Route, http: web.BaseRequest, cut: Cut
    ) -> None:
        self.reader: ResponseReader | None = None
        self._supervisor, self._api, self._route, self._http, self._cut = supervisor, api, route, http, cut
        self._keys = Keys(http)
        self._status = 0
        self._size = 0
        self._conversation: Conversation | None = None
        self._outgoing: Outgoing | None = None
        self._repair: Attempt | None = None
        self._allowance: Allowance | None = None
        self._opened: OpenCall | None = None  # from admission until it is settled
        self._storing: asyncio.TimerHandle | None = None

    def _guarded(self, what: str) -> AbstractContextManager[None]:
        return guarded(what, self._supervisor.say, self._conversation.owner if self._conversation else None)

    async def begin(self, raw: bytes) -> bytes | None:
        """Find the call's run and enter the call there. Raises `Refusal` if that run may not go on.

        Gives the body to send, if that is not the client's own.
        """
        name, supervisor, headers = self._route.run_name, self._supervisor, self._http.headers
        tags = tags_of(self._route, supervisor.options)
        await supervisor.controls.poll()  # a proxy that was suspended finds a kill before it spends
        placed = changed = None
        with self._guarded(UNRECORDED):
            body = ClientBody(raw, headers, self._keys, supervisor.options.max_body_bytes)
            placed = place(supervisor, self._api, body, name, tags, headers)
            self._conversation, self._size = placed.conversation, body.size
        if placed:
            self._outgoing = placed.outgoing
            with self._guarded(UNREPAIRED):
                self._repair = self._plan_repair(placed)
            with self._guarded(UNRECORDED):
                await self._enter(placed)
                changed = placed.outgoing.changed_bytes()
        if self._opened and not supervisor.writer.failure:
            with suppress(TimeoutError):  # in the file before it is sent, so that no crash can hide it
                await asyncio.wait_for(supervisor.writer.flush(), FLUSH_SECONDS)
        if not self._opened and name:
            named = supervisor.conversations.run_named(name, tags, time.time())
            if named and named.refusal:
                raise replace(named.refusal)
        owner = self._conversation.owner if self._conversation else None
        if not self._opened and supervisor.limits_spending(owner):
            raise Refusal(400, "uncountable", UNCOUNTABLE)
        return changed

    def _plan_repair(self, placed: Placed) -> Attempt | None:
        supervisor, conversation, editor = self._supervisor, placed.conversation, self._api.editor
        if not (editor and placed.is_readable) or self._route.is_compaction or conversation.owner.refusal:
            return None
        state, memory = conversation.owner.state, supervisor.repair_memory
        return Attempt(memory, supervisor.options, state, conversation.repair, placed.outgoing, editor)

    async def _enter(self, placed: Placed) -> None:
        conversation, outgoing = placed.conversation, placed.outgoing
        owner, misses, model = conversation.owner, conversation.misses, outgoing.request.model
        quirks = self._supervisor.quirks[str(model.name)]
        allowance = Allowance(outgoing, conversation, quirks, is_compaction=self._route.is_compaction)
        if not owner.refusal:
            conversation.matcher.follow(placed.shape)
        conversation.calls_out += 1
        try:
            worst = await self._supervisor.admit(owner, allowance, model)
            allowance.hold_to(worst)
            self._allowance, request = allowance, outgoing.request
            earlier = misses.previous.prompt if misses.previous else conversation.prompt
            kind: CallKind = "compaction" if self._route.is_compaction else "step"
            pruned = infer_prune(earlier, request.prompt)
            self._opened = owner.ledger.begin(request, worst, misses, kind, pruned)
        finally:
            if not self._opened:
                self._leave(conversation)
        self._opened.call.repairs = self._repair.changes if self._repair else []
        owner.calls.add(self._cut)
        owner.state.doing("thinking")
        conversation.keep(request.prompt)
        self._store_soon()

    def may_adapt(self, status: int) -> bool:
        """Whether `takes_back` needs the response's body."""
        return status in (400, 422) and self._allowance is not None and self._allowance.can_adapt

    def takes_back(self, status: int, headers: Mapping[str, str], body: bytes) -> bool:
        """Whether the provider has refused an edit of ours. If so, `changed_bytes` is to be sent next."""
        if not (self._opened and self._outgoing and self._allowance):
            return False
        is_adapted = False
        with self._guarded("an error could not be read"):
            if body:
                error = Unpacker(headers, self._supervisor.options.max_body_bytes).feed(body)
                is_adapted = self._allowance.adapt(error.decode(errors="replace"))
        if not (is_adapted or (self._repair and self._repair.take_back(status))):
            return False
        self._opened.request = self._outgoing.request
        self._opened.call.repairs = self._repair.changes if self._repair else []
        self._store_soon()
        return True

    def usage_filter(self, headers: Mapping[str, str]) -> UsageFilter | None:
        """For a response that the proxy has asked to be sent its usage."""
        if self._allowance and self._allowance.hides_usage and self.reader and self.reader.is_readable_stream:
            return UsageFilter(self._api, headers, self._supervisor.options.max_body_bytes)
        return None

    def changed_bytes(self) -> bytes | None:
        return self._outgoing.changed_bytes() if self._outgoing else None

    def _store_soon(self) -> None:
        if not self._storing:
            self._storing = asyncio.get_running_loop().call_later(STORE_AFTER_SECONDS, self._store_body)

    def _store_body(self) -> None:
        if not (self._storing and self._opened and self._conversation):
            return
        self._storing.cancel()
        self._storing = None
        owner = self._conversation.owner
        if not self._supervisor.options.keep_content:
            return
        if not self._supervisor.has_room_for(self._size):
            owner.state.warn("some requests were not kept, since the database could not be written")
            return
        with self._guarded("a request was not kept"):
            owner.ledger.keep_request(self._opened)

    def responded(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        if self._opened and self._conversation:
            self.reader = ResponseReader(self._api, headers, self._supervisor.options.max_body_bytes)
            if SIMULATED_HEADER in headers:
                self._conversation.owner.state.mark_simulated()
            if self._repair and status < 300:
                with self._guarded(UNREPAIRED):
                    self._repair.accepted()

    def feed(self, chunk: bytes) -> None:
        reader, self.reader = self.reader, None
        if reader and self._opened:
            with self._guarded(UNREADABLE_RESPONSE):
                reader.feed(chunk) if chunk else reader.end()
                self.reader = reader

    def end(self, state: State, error: str | None = None) -> None:
        """Settle the call, once. `state` is how the transfer went; the response can tell of worse."""
        conversation, opened = self._conversation, self._opened
        if self._repair:
            self._repair.release()
        if not (conversation and opened and self._allowance):
            return
        self._store_body()
        self._opened = None
        supervisor, owner = self._supervisor, conversation.owner
        keep_content, say = supervisor.options.keep_content, supervisor.say
        settlement = Settlement(
            conversation, opened, self._allowance, self._keys, keep_content, self._size, say
        )
        if call_id := settlement.unfinished_id(self.reader):
            supervisor.background.add(call_id, settlement)
        elif (reply := settlement.finish(self._status, self.reader, state, error)) and self._repair:
            with self._guarded(UNREPAIRED):
                self._repair.settle(opened, calls_tools=bool(reply.calls))
        owner.calls.remove(self._cut)
        self._leave(conversation)
        owner.show_waiting()

    def _leave(self, conversation: Conversation) -> None:
        conversation.calls_out -= 1
        if conversation.owner.refusal:
            conversation.matcher.expect(f"run {conversation.owner.run.id} was")
        self._supervisor.touch(conversation)
