"""One proxied call's way into the record. Nothing that goes wrong here reaches the client."""

import asyncio
import json
import logging
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from aiohttp import web

from agent_core.providers import blocks
from agent_core.providers.api import Api
from agent_core.providers.registry import SIMULATED_HEADER
from agent_core.providers.requests import Request
from agent_core.proxy.allowance import output_allowed
from agent_core.proxy.grouping import Evidence
from agent_core.proxy.keys import Keys, mask_mcp_credentials
from agent_core.proxy.matching import Shape
from agent_core.proxy.prunes import infer_prune
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.response_reader import ResponseReader, Unpacker, Unreadable
from agent_core.proxy.routes import Route
from agent_core.proxy.runs import Conversation, Cut
from agent_core.proxy.supervisor import Supervisor
from agent_core.runs.costing import OpenCall
from agent_core.runs.drift import newest_results
from policies.history import Reply
from policies.prompt import Prompt
from storage.records import CallKind, Json

STORE_AFTER_SECONDS = 0.2  # storing a body takes time, which is better spent while the model thinks
FLUSH_SECONDS = 0.25  # a locked database holds a call up for no longer

log = logging.getLogger(__name__)

State = Literal["done", "cancelled", "failed", "rejected"]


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
        self._opened: OpenCall | None = None  # from admission until it is settled
        self._storing: asyncio.TimerHandle | None = None

    @contextmanager
    def _guarded(self, what: str) -> Iterator[None]:
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            warning = f"{what}: {describe_fault(error)}"
            log.warning("%s\n%s", warning, "".join(traceback.format_tb(error.__traceback__)))
            if self._conversation:
                self._conversation.owner.state.warn(warning)
                warning = f"run {self._conversation.owner.run.id}: {warning}"
            self._supervisor.say(warning)

    async def begin(self, raw: bytes) -> None:
        """Find the call's run and enter the call there. Raises `Refusal` if that run may not go on."""
        name, supervisor = self._route.run_name, self._supervisor
        await supervisor.controls.poll()  # a proxy that was suspended finds a kill before it spends
        with self._guarded("a call was passed on unrecorded"):
            request, shape = self._read(raw)
            await self._enter(request, shape)
        if self._opened and not supervisor.writer.failure:
            with suppress(TimeoutError):  # in the file before it is sent, so that no crash can hide it
                await asyncio.wait_for(supervisor.writer.flush(), FLUSH_SECONDS)
        if not self._opened and name:
            named = supervisor.conversations.run_named(name, time.time())
            if named and named.refusal:
                raise replace(named.refusal)

    def _read(self, raw: bytes) -> tuple[Request, Shape]:
        api, supervisor, headers = self._api, self._supervisor, self._http.headers
        data = Unpacker(headers, supervisor.options.max_body_bytes).feed(raw)
        body, self._size = self._keys.parse(data), len(data)
        if not isinstance(body, dict):
            raise Unreadable("its body is not a JSON object")
        mask_mcp_credentials(body)
        model = supervisor.models.requested(api, body)
        prompt = None
        with self._guarded("a request is counted, but cannot be examined"):
            prompt = api.prompt_reader().read(body)
        is_readable = prompt is not None
        prompt = prompt or Prompt((blocks.file_block(body, "text", "request"),))
        request, shape = Request(api, model, body, prompt), Shape.of(prompt)

        link = api.chain.link_of(body)
        is_retry = headers.get("x-stainless-retry-count", "0") != "0"
        evidence = Evidence(shape, str(model.name), self._route.run_name, link, is_retry)
        found = self._conversation = supervisor.place(request, evidence)
        if not isinstance(found.chain, api.chain):
            found.chain = api.chain()
        if not is_readable:
            found.owner.state.warn("a request is counted, but cannot be examined")
        elif link and link in found.chain:
            found.reader = found.reader or api.prompt_reader()
            request = replace(request, prompt=found.reader.read(found.chain.whole(body)))
        elif link and api.chain.has_history(body) and not found.owner.refusal:
            found.owner.state.warn("the provider holds earlier history, which the proxy did not see")
        if link:
            found.links.add(link)
        return request, shape

    async def _enter(self, request: Request, shape: Shape) -> None:
        assert self._conversation
        conversation, owner = self._conversation, self._conversation.owner
        misses = conversation.misses
        worst = owner.ledger.worst_case(request, misses, output_allowed(request, misses.previous))
        if not owner.refusal:
            conversation.matcher.follow(shape)
        conversation.calls_out += 1
        try:
            await self._supervisor.admit(owner, worst, request)
            earlier = misses.previous.prompt if misses.previous else conversation.prompt
            kind: CallKind = "compaction" if self._route.is_compaction else "step"
            pruned = infer_prune(earlier, request.prompt)
            self._opened = owner.ledger.begin(request, worst, misses, kind, pruned)
        finally:
            if not self._opened:
                self._leave(conversation)
        owner.calls.add(self._cut)
        owner.state.doing("thinking")
        conversation.keep(request.prompt)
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

    def feed(self, chunk: bytes) -> None:
        reader, self.reader = self.reader, None
        if reader and self._opened:
            with self._guarded("a response could not be read, so its cost is an estimate"):
                reader.feed(chunk) if chunk else reader.end()
                self.reader = reader

    def end(self, state: State, error: str | None = None) -> None:
        """Settle the call, once. `state` is how the transfer went; the response can tell of worse."""
        conversation, opened = self._conversation, self._opened
        if not (conversation and opened):
            return
        self._store_body()
        self._opened = None
        owner = conversation.owner
        with self._guarded("a response could not be read, so its cost is an estimate"):
            self._settle(conversation, opened, state, error)
        if opened.call.state == "pending":
            conversation.matcher.is_answered = state == "done"
            with self._guarded("a call could not be settled"):
                owner.ledger.settle(opened, None, {}, "done" if state == "done" else "failed", error)
        owner.calls.remove(self._cut)
        self._leave(conversation)
        if owner.run.is_live and not owner.calls:
            owner.state.doing("waiting for the agent")

    def _leave(self, conversation: Conversation) -> None:
        conversation.calls_out -= 1
        if conversation.owner.refusal:
            conversation.matcher.expect(f"run {conversation.owner.run.id} was")
        self._supervisor.conversations.touch(conversation, time.time())

    def _settle(self, conversation: Conversation, opened: OpenCall, state: State, error: str | None) -> None:
        reader, owner, keep_content = self.reader, conversation.owner, self._supervisor.options.keep_content
        if state == "rejected" or self._status >= 300:
            # What a provider says about a key is never kept: it may quote a part that we would not know.
            with_message = keep_content and self._status not in (401, 403)
            words = self._keys.error_words(reader.body, with_message=with_message) if reader else ""
            owner.ledger.reject(
                opened, f"HTTP {self._status} {words}".strip() if self._status else error or ""
            )
            return
        response: Json = {}
        if reader and (reader.is_stream or state == "done"):
            response = self._keys.masked(reader.response())
            failure = reader.assembler.error if reader.is_stream else response.get("error") or None
            if failure is not None:
                state, error = "failed", self._keys.error_words(failure, with_message=keep_content)
            elif reader.is_stream and state == "done" and not (reader.assembler.finished or reader.has_ended):
                state, error = "failed", "the stream ended before the reply did"
        request = opened.request
        reading = self._api.read_response(response)  # before anything is changed, since it can fail
        owner.ledger.settle(opened, reading, response, state, error)
        if state == "done":
            if opened.call.kind == "step":
                self._track_drift(conversation, opened, reading.reply)
            conversation.matcher.note_reply(reading)
            owner.answer = reading.reply.text if keep_content and not reading.reply.calls else None
        if link := self._api.chain.link_to(response):
            conversation.links.add(link)
            conversation.chain.add(request.body, response)
            earlier = conversation.chain_bytes if self._api.chain.link_of(request.body) else 0
            conversation.chain_bytes = earlier + self._size if link in conversation.chain else 0

    def _track_drift(self, conversation: Conversation, opened: OpenCall, reply: Reply) -> None:
        owner, prompt = conversation.owner, opened.request.prompt
        # Only Messages has a flag for a failed tool, so other agents' words are all there is to go by.
        saw_error = any(text.startswith("Error") for text in newest_results(prompt))
        drift = conversation.drift.observe(owner.run, opened.call, prompt, reply, saw_error)
        if drift and not self._supervisor.options.keep_content:
            drift = replace(drift, quote="")
        if drift or owner.drifting is conversation:
            owner.drifting = conversation if drift else None
            owner.state.flag_drift(drift)


def describe_fault(error: Exception) -> str:
    """Where it happened, but not its message, which may quote the content or a key."""
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return "it is not valid JSON"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
