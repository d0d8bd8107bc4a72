"""The one path by which calls enter the record, for our own runs and for proxied ones."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from secrets import token_hex
from typing import Literal

from agent_core.analysis.forecast import likely_tokens, unseen_output
from agent_core.analysis.misses import Sent, find_miss
from agent_core.models.catalogue import Model
from agent_core.providers.blocks import section_hashes
from agent_core.providers.reading import Reading
from agent_core.providers.registry import CHAT, Api
from agent_core.runs.drift import DriftWatch
from policies.prompt import Prompt, text_tokens
from storage.records import Call, Event, Json, Pruned, Run, Status, Tokens
from storage.writer import Writer

_MAKEUP = {"image": "images", "thinking": "thinking", "tool_call": "tool_calls"}


def new_id() -> str:
    return token_hex(4)


@dataclass(frozen=True, slots=True)
class Request:
    api: Api
    model: Model
    body: Json
    prompt: Prompt


@dataclass(frozen=True, slots=True)
class OpenCall:
    call: Call
    request: Request


class Recorder:
    def __init__(
        self,
        writer: Writer,
        run: Run,
        *,
        keep_content: bool = True,
        side_model: Callable[[str], Model] | None = None,
    ) -> None:
        """`side_model` looks up a model that a response names for work done beside the call."""
        self.run = run
        self.writer = writer
        self.packer = writer.packer(run.id)
        self.previous: Sent | None = None  # the latest call that the provider counted
        self._counted_at = 0.0
        self._pruned_since_count = False
        self._keep_content = keep_content
        self._side_model = side_model
        self._drift = DriftWatch()
        self.save()

    def save(self) -> None:
        self.writer.save(self.run)

    def doing(self, activity: str) -> None:
        self.run.activity = activity
        self.save()

    def event(self, kind: str, text: str) -> None:
        self.writer.save(Event(self.run.id, time.time(), self.run.calls, kind, text))

    def warn(self, text: str) -> None:
        """A standing warning, given once."""
        if self.run.notice != text:
            self.run.notice = text
            self.event("warning", text)
            self.save()

    def start_clock(self) -> None:
        self.run.active_since = time.time()

    def stop_clock(self) -> None:
        self.run.active_seconds, self.run.active_since = self.run.elapsed(time.time()), None

    def end(self, status: Status, reason: str | None = None, answer: str | None = None) -> None:
        self.stop_clock()
        run = self.run
        run.status, run.reason, run.answer, run.ended_at = status, reason, answer or run.answer, time.time()
        self.doing("")

    def begin(
        self,
        request: Request,
        kind: Literal["step", "compaction"] = "step",
        pruned: Pruned | None = None,
        *,
        store_body: bool = True,
    ) -> OpenCall:
        """Record a call before it is sent, at an estimate, so that no crash can hide what it spends."""
        run, model, now = self.run, request.model, time.time()
        tokens = likely_tokens(request.prompt, self.previous, model.traits.cache, now)
        cost = model.prices.cost(tokens) if model.prices else None
        call = Call(run.id, run.calls + 1, now, kind, "pending", tokens, cost, estimated=True, pruned=pruned)
        if self._keep_content and store_body:
            call.request = self.packer.put(request.body, growing=request.api.history_field)
        run.calls = call.n
        run.pending_cost = _total(run.pending_cost, cost)
        self.writer.save(call)
        if pruned:
            self._pruned_since_count = True
            self.event("prune", _prune_words(pruned))
        self.save()
        return OpenCall(call, request)

    def reject(self, opened: OpenCall, error: str) -> None:
        """The provider turned the call away, or never got it: nothing was billed."""
        call = opened.call
        self._close(call)
        call.state, call.error = "rejected", error
        call.tokens, call.cost, call.estimated = Tokens(), Decimal(0), False
        self._store(opened, {})

    def settle(
        self,
        opened: OpenCall,
        response: Json,
        state: Literal["done", "cancelled", "failed"] = "done",
        error: str | None = None,
    ) -> Reading:
        """Replace the estimate with the provider's counters, as far as they came."""
        call, request = opened.call, opened.request
        reading = request.api.read_response(response)
        self._close(call)
        counted = reading.tokens if reading.tokens and reading.tokens.prompt else None
        call.state, call.error = state, error
        call.estimated = state != "done" or counted is None
        call.tokens = counted or call.tokens
        if call.estimated:
            may_hide = state != "done" and request.model.traits.thinks
            hidden = unseen_output(request.body, call.seconds) if may_hide else 0
            call.tokens = replace(call.tokens, output=max(call.tokens.output, _written(reading), hidden))
        if counted:
            self._examine(opened, counted)
        elif state == "done":
            is_unasked = (
                request.api is CHAT and request.body.get("stream") and not request.body.get("stream_options")
            )
            hint = ": the request must set stream_options.include_usage" if is_unasked else ""
            self.warn(f"the server reports no usage, so tokens and cost are estimates{hint}")
        self._bill(call, request.model, reading)
        if state == "done" and call.kind == "step":
            self._watch_drift(opened, reading)
        self._store(opened, self._detail(reading, response))
        return reading

    def _close(self, call: Call) -> None:
        call.seconds = time.time() - call.started_at
        self.run.model_seconds += call.seconds
        self.run.pending_cost = (self.run.pending_cost or Decimal(0)) - (call.cost or 0)

    def _examine(self, opened: OpenCall, tokens: Tokens) -> None:
        call, model = opened.call, opened.request.model
        sent = Sent(opened.request.prompt, tokens, call.started_at)
        # A call that began before the previous one was answered had nothing of it to read.
        if self.previous and self._counted_at <= call.started_at:
            call.miss = find_miss(self.previous, sent, model, pruned=self._pruned_since_count)
        if call.miss:
            self.run.wasted += call.miss.wasted or 0
            if not self._keep_content:
                call.miss = replace(call.miss, before="", after="")
        self.previous, self._counted_at, self._pruned_since_count = sent, time.time(), False
        rules = model.traits.cache
        is_cached = rules.style != "automatic" and tokens.cache_read + tokens.cache_write > 0
        self.run.cache_expires_at = sent.at + sent.lifetime(rules) if is_cached else None

    def _bill(self, call: Call, model: Model, reading: Reading) -> None:
        work = [(model.prices, call.tokens)]
        for side in reading.side_usage:
            other = self._side_model(side.model) if side.model and self._side_model else model
            work.append((other.prices, side.tokens))
            call.tokens += side.tokens
        call.cost = _total(*(prices.cost(tokens) if prices else None for prices, tokens in work))
        searches = reading.searches * (model.search_price or Decimal(0))
        call.cost = _total(call.cost, searches) if reading.billed is None else reading.billed
        unpriced = "web searches" if reading.searches and not searches else reading.unpriced
        if unpriced and reading.billed is None:
            call.estimated = True
            self.warn(f"the cost is an estimate: it does not price {unpriced}")
        run = self.run
        run.tokens += call.tokens
        run.cost = _total(run.cost, call.cost)
        uncached = (prices.cost_without_cache(tokens) if prices else None for prices, tokens in work)
        run.no_cache_cost = _total(run.no_cache_cost, searches, *uncached)
        run.estimated |= call.estimated

    def _watch_drift(self, opened: OpenCall, reading: Reading) -> None:
        drift = self._drift.observe(self.run, opened.call, opened.request.prompt, reading.reply)
        if drift and not self._keep_content:
            drift = drift.partition(":")[0]  # what follows the colon is quoted from the model
        if drift and not self.run.drift:
            self.event("drift", drift)
        self.run.drift = drift

    def _detail(self, reading: Reading, response: Json) -> Json:
        detail: Json = {"stop": reading.stop, "diagnostics": reading.diagnostics}
        if not self._keep_content:
            return detail | {"response": {"usage": response.get("usage")}}
        return detail | {
            "words": reading.reply.text,
            "thinking": reading.thinking,
            "tool_calls": [{"name": tool.name, "arguments": tool.arguments} for tool in reading.reply.calls],
            "response": response,
        }

    def _store(self, opened: OpenCall, detail: Json) -> None:
        call, request = opened.call, opened.request
        prices = request.model.prices
        common = {
            "api": request.api.name,
            "prices": prices and prices.as_json(call.tokens.prompt),
            "makeup": _makeup(request.prompt),
        }
        if not self._keep_content:
            detail = detail | {"hashes": section_hashes(request.prompt)}
        call.detail = self.packer.put(common | detail)
        self.writer.save(call)
        self.save()


def _total(*amounts: Decimal | None) -> Decimal | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if len(known) == len(amounts) else None


def _written(reading: Reading) -> int:
    reply = reading.reply
    return text_tokens(reading.thinking + reply.text + "".join(call.arguments for call in reply.calls))


def _makeup(prompt: Prompt) -> dict[str, int]:
    makeup: Counter[str] = Counter()
    for block in prompt.blocks:
        if block.tokens:
            makeup[_MAKEUP.get(block.kind, "text") if block.section == "messages" else block.section] += (
                block.tokens
            )
    return dict(makeup)


def _prune_words(pruned: Pruned) -> str:
    counts = (
        (pruned.screenshots, "screenshot"),
        (pruned.chars, "character"),
        (pruned.thinking_blocks, "thinking block"),
    )
    gone = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts if count)
    sizes = f"{pruned.tokens_before:,} → {pruned.tokens_after:,} tokens"
    return f"removed {gone or 'content'} ({pruned.reason}): {sizes}"
