"""What a response means for its call, its conversation and its run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from agent_core.providers.failures import GATEWAY_TIMEOUTS
from agent_core.proxy.allowance import Allowance
from agent_core.proxy.faults import guarded
from agent_core.proxy.keys import Keys
from agent_core.proxy.response_reader import ResponseReader, Unreadable
from agent_core.proxy.runs import Conversation, Say
from agent_core.runs.costing import OpenCall
from agent_core.runs.drift import newest_results
from policies.history import Reply
from storage.records import Json

State = Literal["done", "cancelled", "failed", "rejected"]
UNREADABLE_RESPONSE = "a response could not be read, so its cost is an estimate"


@dataclass(frozen=True, slots=True)
class Settlement:
    conversation: Conversation
    opened: OpenCall
    allowance: Allowance
    keys: Keys
    keep_content: bool
    request_bytes: int
    say: Say

    def unfinished_id(self, reader: ResponseReader | None) -> str | None:
        """The id of a call that goes on in the background, which cannot be settled yet."""
        request = self.opened.request
        if reader and request.api.capping.is_background(request.body):
            with suppress(ValueError, Unreadable):  # `finish` meets the same fault, and reports it
                return request.api.capping.unfinished_id(reader.response())
        return None

    def finish(
        self, status: int, reader: ResponseReader | None, state: State, error: str | None
    ) -> Reply | None:
        """`state` is how the transfer went; the response can tell of worse."""
        owner, call, reply = self.conversation.owner, self.opened.call, None
        with guarded(UNREADABLE_RESPONSE, self.say, owner):
            reply = self._settle(status, reader, state, error)
        if call.state == "pending":
            self.conversation.matcher.is_answered = state == "done"
            with guarded("a call could not be settled", self.say, owner):
                owner.ledger.settle(self.opened, None, {}, "done" if state == "done" else "failed", error)
        owner.awaits_tool = bool(reply and reply.calls)
        owner.note_outcome(call)
        return reply

    def _settle(
        self, status: int, reader: ResponseReader | None, state: State, error: str | None
    ) -> Reply | None:
        conversation, opened, keep_content = self.conversation, self.opened, self.keep_content
        owner = conversation.owner
        if state == "rejected" or status >= 300:
            # What a provider says about a key is never kept: it may quote a part that we would not know.
            with_message = keep_content and status not in (401, 403)
            words = self.keys.error_words(reader.body, with_message=with_message) if reader else ""
            words = f"HTTP {status} {words}".strip() if status else error or ""
            if status in GATEWAY_TIMEOUTS:
                owner.ledger.settle(opened, None, {}, "failed", words)
            else:
                owner.ledger.reject(opened, words)
            return None
        response: Json = {}
        if reader and (reader.is_stream or state == "done"):
            response = self.keys.masked(reader.response())
            failure = reader.assembler.error if reader.is_stream else response.get("error") or None
            if failure is not None:
                state, error = "failed", self.keys.error_words(failure, with_message=keep_content)
            elif reader.is_stream and state == "done" and not (reader.assembler.finished or reader.has_ended):
                state, error = "failed", "the stream ended before the reply did"
        reading = opened.request.api.read_response(response)  # before anything is changed, since it can fail
        owner.ledger.settle(opened, reading, response, state, error)
        if state == "done":
            if opened.call.kind == "step":
                self._track_drift(reading.reply)
            conversation.matcher.note_reply(reading)
            owner.answer = reading.reply.text if keep_content and not reading.reply.calls else None
        self.allowance.note_count(opened.call.tokens)
        if reading.stop == "truncated" and (stop := self.allowance.stop_for_cut_reply(opened.worst)):
            owner.stop(stop)
        self._extend_chain(response)
        return reading.reply

    def _extend_chain(self, response: Json) -> None:
        conversation, request = self.conversation, self.opened.request
        if link := request.api.chain.link_to(response):
            conversation.links[link] = None
            conversation.chain.add(request.body, response)
            earlier = conversation.chain_bytes if request.api.chain.link_of(request.body) else 0
            conversation.chain_bytes = earlier + self.request_bytes if link in conversation.chain else 0

    def _track_drift(self, reply: Reply) -> None:
        conversation, prompt = self.conversation, self.opened.request.prompt
        owner = conversation.owner
        # Only Messages has a flag for a failed tool, so other agents' words are all there is to go by.
        saw_error = any(text.startswith("Error") for text in newest_results(prompt))
        drift = conversation.drift.observe(owner.run, self.opened.call, prompt, reply, saw_error)
        if drift and not self.keep_content:
            drift = replace(drift, quote="")
        if drift or owner.drifting is conversation:
            owner.drifting = conversation if drift else None
            owner.state.flag_drift(drift)
