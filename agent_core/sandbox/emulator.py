"""One API call, from the request's bytes to a billed response. It knows nothing of HTTP."""

import json
import time
from dataclasses import dataclass, replace

from agent_core.providers.registry import api_for
from agent_core.sandbox.answer import Answer, Ending, cut, output_tokens
from agent_core.sandbox.billing import Billing
from agent_core.sandbox.dialects.base import Admitted, Dialect, Incoming, require
from agent_core.sandbox.faults import Fault, FaultPlan, rejection_for
from agent_core.sandbox.ledger import Entry
from agent_core.sandbox.model import Call, Model, Reply, Request
from agent_core.sandbox.quirks import Quirks
from agent_core.sandbox.rejection import Rejection, too_long
from agent_core.sandbox.view import view
from storage.records import Json, Tokens

# What a faulty call says. The model is not asked, so a retry meets the same place in a script.
_INTERRUPTED = Reply("Let me open the next page.", (Call("navigate", {"url": "http://127.0.0.1/next"}),))
_TRUNCATED = replace(_INTERRUPTED, calls=(Call("navigate", '{"url": "http://127.0'),))
_REFUSED = Reply("I can't help with that.", thinking="")


@dataclass(frozen=True)
class Outcome:
    response: Json
    events: list[Json] | None  # None unless the client asked for a stream


@dataclass
class Emulator:
    model: Model
    billing: Billing
    faults: FaultPlan
    report_cache: bool
    window: int | None
    keep_bodies: bool
    quirks: Quirks
    skipped_seconds: float = 0.0

    def call(
        self, provider: str, dialect: Dialect, raw: bytes, betas: str, entry: Entry, begins_in: float
    ) -> Outcome:
        """Fills in the ledger's entry as it goes. Raises `Rejection` for a broken rule or a fault."""
        try:
            admitted = dialect.admit(self._parse(provider, raw, betas, entry))
            request = view(admitted.request.body, admitted.prompt)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise Rejection(f"The request body is malformed: {error!r}") from error
        _check_limits(admitted)
        self.quirks.check(provider, admitted.request.body, admitted.max_output)
        is_streamed = bool(admitted.request.body.get("stream"))
        entry.fault = self.faults.draw()
        fault = "overloaded" if entry.fault == "stream_error" and not is_streamed else entry.fault
        if rejection := rejection_for(fault, provider, admitted.prompt.tokens):
            raise rejection

        reply, ending = self._reply(admitted, request, fault)
        entry.tokens = self._bill(admitted, reply, begins_in)
        answer = Answer(reply, ending, entry.tokens if self.report_cache else _without_cache(entry.tokens))
        response = self.quirks.alter(dialect.response(admitted, answer))
        entry.response_id = response["id"]
        return Outcome(response, list(dialect.events(admitted, answer, response)) if is_streamed else None)

    def _parse(self, provider: str, raw: bytes, betas: str, entry: Entry) -> Incoming:
        body = json.loads(raw)
        entry.body = body if self.keep_bodies else None
        require(isinstance(body.get("model"), str) and body["model"], "model: a model name is required")
        entry.model = body["model"]
        traits = api_for(provider).provider.traits(body["model"])
        return Incoming(provider, body, len(raw), replace(traits, window=self.window or traits.window), betas)

    def _reply(self, admitted: Admitted, request: Request, fault: Fault | None) -> tuple[Reply, Ending]:
        if admitted.max_output == 0:
            return Reply(thinking=""), "max_tokens"
        if fault == "refusal":
            return _REFUSED, "refused"
        reply = (
            self.model(request)
            if fault is None
            else _TRUNCATED
            if fault == "truncated_call"
            else _INTERRUPTED
        )
        if admitted.request.body.get("tool_choice") in ("none", {"type": "none"}):
            reply = replace(reply, calls=())
        if not admitted.thinks:
            reply = replace(reply, thinking="")
        room = admitted.request.traits.window - admitted.prompt.tokens
        allowance = min(room, admitted.max_output or room)
        if output_tokens(reply) > allowance:
            return cut(reply, allowance), "max_tokens" if allowance == admitted.max_output else "window"
        return reply, "max_tokens" if fault == "truncated_call" else "complete"

    def _bill(self, admitted: Admitted, reply: Reply, begins_in: float) -> Tokens:
        now = time.monotonic() + self.skipped_seconds
        charge = self.billing.charge(admitted.prompt, admitted.request.traits.cache, now, now + begins_in)
        output = output_tokens(reply)
        return Tokens(
            charge.uncached, charge.read, charge.write, output, charge.write_long, cache_reported=True
        )


def _check_limits(admitted: Admitted) -> None:
    prompt, traits = admitted.prompt, admitted.request.traits
    images = sum(block.kind == "image" for block in prompt.blocks)
    require(
        images <= traits.max_images, f"Too many images: {images}, and the maximum is {traits.max_images}."
    )
    if prompt.tokens > traits.window:
        raise too_long(admitted.request.provider, prompt.tokens, traits.window)


def _without_cache(tokens: Tokens) -> Tokens:
    return Tokens(uncached=tokens.prompt, output=tokens.output)
