"""One proxied call's way into the record. Nothing that goes wrong here reaches the client."""

import asyncio
import json
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from aiohttp import web

from agent_core.providers import blocks
from agent_core.providers.registry import RESPONSES, SIMULATED_HEADER, Api
from agent_core.providers.responses.chains import link_of
from agent_core.proxy.allowance import worst_case
from agent_core.proxy.grouping import Clues
from agent_core.proxy.keys import Keys, mask_mcp_credentials
from agent_core.proxy.matching import Shape
from agent_core.proxy.prunes import infer_prune
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.response_reader import Tap, Unpacker, Unreadable
from agent_core.proxy.routes import Route
from agent_core.proxy.runs import Conversation, Cut
from agent_core.proxy.supervisor import Watch
from agent_core.runs.recorder import OpenCall, Request
from policies.prompt import Prompt
from storage.records import Json

STORE_AFTER_SECONDS = 0.2  # storing a body takes time, which is better spent while the model thinks

State = Literal["done", "cancelled", "failed", "rejected"]


class Recording:
    def __init__(self, watch: Watch, api: Api, route: Route, http: web.BaseRequest, cut: Cut) -> None:
        self.tap: Tap | None = None
        self._watch, self._api, self._route, self._http, self._cut = watch, api, route, http, cut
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
            if self._conversation:
                self._conversation.owner.recorder.warn(warning)
                warning = f"run {self._conversation.owner.run.id}: {warning}"
            self._watch.say(warning)

    async def begin(self, raw: bytes) -> None:
        """Find the call's run and enter the call there. Raises `Refusal` if that run may not go on."""
        name, watch = self._route.run_name, self._watch
        with self._guarded("a call was passed on unrecorded"):
            request, shape = self._read(raw)
            await self._enter(request, shape)
        if not self._opened and name:
            named = watch.conversations.run_named(name, time.time())
            if named and named.refusal:
                raise replace(named.refusal)

    def _read(self, raw: bytes) -> tuple[Request, Shape]:
        api, watch, headers = self._api, self._watch, self._http.headers
        data = Unpacker(headers, watch.options.max_body_bytes).feed(raw)
        body, self._size = self._keys.parse(data), len(data)
        if not isinstance(body, dict):
            raise Unreadable("its body is not a JSON object")
        mask_mcp_credentials(body)
        model = watch.models.named(api, str(body.get("model") or "unnamed"), body)
        prompt = None
        with self._guarded("a request is counted, but cannot be examined"):
            prompt = api.prompt_reader().read(body)
        is_readable = prompt is not None
        prompt = prompt or Prompt((blocks.file_block(body, "text", "request"),))
        request, shape = Request(api, model, body, prompt), Shape.of(prompt)

        link = link_of(body) if api is RESPONSES else None
        is_retry = headers.get("x-stainless-retry-count", "0") != "0"
        clues = Clues(shape, str(model.name), self._route.run_name, link, is_retry)
        found = self._conversation = watch.place(request, clues)
        if not is_readable:
            found.owner.recorder.warn("a request is counted, but cannot be examined")
        elif link and link in found.chain:
            found.reader = found.reader or api.prompt_reader()
            request = replace(request, prompt=found.reader.read(found.chain.whole(body)))
        elif link and body.get("previous_response_id") and not found.owner.refusal:
            found.owner.recorder.warn("the provider holds earlier history, which the proxy did not see")
        if link:
            found.links.add(link)
        return request, shape

    async def _enter(self, request: Request, shape: Shape) -> None:
        assert self._conversation
        conversation, owner = self._conversation, self._conversation.owner
        worst = worst_case(request, conversation.previous)
        if not owner.refusal:
            conversation.trail.follow(shape)
        conversation.calls_out += 1
        try:
            await self._watch.admit(owner, request, worst)
            earlier = conversation.previous.prompt if conversation.previous else conversation.prompt
            owner.recorder.previous = conversation.previous
            kind: Literal["step", "compaction"] = "compaction" if self._route.is_compaction else "step"
            pruned = infer_prune(earlier, request.prompt)
            self._opened = owner.recorder.begin(request, kind, pruned, store_body=False)
        finally:
            if not self._opened:
                self._leave(conversation)
        owner.calls[self._cut] = worst
        owner.recorder.doing("thinking")
        conversation.keep(request.prompt)
        self._storing = asyncio.get_running_loop().call_later(STORE_AFTER_SECONDS, self._store_body)

    def _store_body(self) -> None:
        if not (self._storing and self._opened and self._conversation):
            return
        self._storing.cancel()
        self._storing = None
        recorder, call = self._conversation.owner.recorder, self._opened.call
        if not self._watch.options.keep_content:
            return
        if not self._watch.has_room_for(self._size):
            recorder.warn("some requests were not kept, since the database could not be written")
            return
        with self._guarded("a request was not kept"):
            call.request = recorder.packer.put(self._opened.request.body)
            recorder.writer.save(call)

    def responded(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        if self._opened and self._conversation:
            self.tap = Tap(self._api, headers, self._watch.options.max_body_bytes)
            self._conversation.owner.run.simulated |= SIMULATED_HEADER in headers

    def feed(self, chunk: bytes) -> None:
        tap, self.tap = self.tap, None
        if tap and self._opened:
            with self._guarded("a response could not be read, so its cost is an estimate"):
                tap.feed(chunk) if chunk else tap.end()
                self.tap = tap

    def end(self, state: State, error: str | None = None) -> None:
        """Settle the call, once. `state` is how the transfer went; the response can tell of worse."""
        conversation, opened = self._conversation, self._opened
        if not (conversation and opened):
            return
        self._store_body()
        self._opened = None
        owner = conversation.owner
        owner.recorder.previous = conversation.previous
        with self._guarded("a response could not be read, so its cost is an estimate"):
            self._settle(conversation, opened, state, error)
        if opened.call.state == "pending":
            conversation.trail.is_answered = state == "done"
            with self._guarded("a call could not be settled"):
                owner.recorder.settle(opened, {}, "done" if state == "done" else "failed", error)
        conversation.previous, owner.recorder.previous = owner.recorder.previous, None
        self._watch.spent += opened.call.cost or 0
        del owner.calls[self._cut]
        self._leave(conversation)
        if owner.run.is_live and not owner.calls:
            owner.recorder.doing("waiting for the agent")

    def _leave(self, conversation: Conversation) -> None:
        conversation.calls_out -= 1
        if conversation.owner.refusal:
            conversation.trail.expect(f"run {conversation.owner.run.id} was")
        self._watch.conversations.touch(conversation, time.time())
        self._watch.wake_waiting()

    def _settle(self, conversation: Conversation, opened: OpenCall, state: State, error: str | None) -> None:
        tap, owner, keep_content = self.tap, conversation.owner, self._watch.options.keep_content
        if state == "rejected" or self._status >= 300:
            # What a provider says about a key is never kept: it may quote a part that we would not know.
            with_message = keep_content and self._status not in (401, 403)
            words = self._keys.error_words(tap.body, with_message=with_message) if tap else ""
            owner.recorder.reject(
                opened, f"HTTP {self._status} {words}".strip() if self._status else error or ""
            )
            return
        response: Json = {}
        if tap and (tap.is_stream or state == "done"):
            response = self._keys.masked(tap.response())
            failure = tap.assembler.error if tap.is_stream else response.get("error") or None
            if failure is not None:
                state, error = "failed", self._keys.error_words(failure, with_message=keep_content)
            elif tap.is_stream and state == "done" and not (tap.assembler.finished or tap.has_ended):
                state, error = "failed", "the stream ended before the reply did"
        request = opened.request
        reading = self._api.read_response(response)  # before anything is changed, since it can fail
        # The response says at which tier and speed it was really served.
        served = (request.body, response, response.get("usage") or {})
        model = self._watch.models.named(self._api, request.model.name.name, *served)
        opened = replace(opened, request=replace(request, model=model))
        owner.recorder.settle(opened, response, state, error)
        if state == "done":
            conversation.trail.hear(reading)
            owner.answer = reading.reply.text if keep_content and not reading.reply.calls else None
        if self._api is RESPONSES and reading.id:
            conversation.links.add(reading.id)
            conversation.chain.add(request.body, response)
            earlier = conversation.chain_bytes if link_of(request.body) else 0
            conversation.chain_bytes = earlier + self._size if reading.id in conversation.chain else 0


def describe_fault(error: Exception) -> str:
    """Where it happened, but not its message, which may quote the content or a key."""
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return "it is not valid JSON"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
