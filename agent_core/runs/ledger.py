"""A run's books: the one path by which calls enter the record, the agent's own and proxied ones."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from agent_core.analysis.forecast import likely_tokens
from agent_core.analysis.misses import Sent
from agent_core.models.catalogue import Model
from agent_core.models.pricing import Prices
from agent_core.providers.reading import Reading
from agent_core.providers.requests import Request
from agent_core.runs.call_detail import call_detail
from agent_core.runs.costing import Costing, OpenCall
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState
from agent_core.runs.worst_case import WorstCase
from storage.records import Call, CallKind, Json, Pruned, Tokens

Outcome = Literal["done", "cancelled", "failed"]


class Ledger:
    def __init__(self, state: RunState, *, keep_content: bool = True) -> None:
        self._state = state
        self._keep_content = keep_content
        self._costing = Costing(state.warn, state.total.served_prices)
        self._known_cost = state.run.cost or Decimal(0)
        self._unpriced: list[Call] = []

    def worst_case(self, request: Request, misses: MissTracker, output: int) -> WorstCase:
        return self._costing.worst_case(request, misses, output)

    def begin(
        self,
        request: Request,
        worst: WorstCase,
        misses: MissTracker,
        kind: CallKind = "step",
        pruned: Pruned | None = None,
    ) -> OpenCall:
        """Record a call before it is sent, at an estimate, so that no crash can hide what it spends."""
        run, model, now = self._state.run, request.model, time.time()
        tokens = likely_tokens(request.prompt, misses.previous, model.traits.cache, now)
        cost = worst.prices.cost(tokens) if worst.prices else worst.stated_charge
        call = Call(run.id, run.calls + 1, now, kind, "pending", tokens, cost, estimated=True, pruned=pruned)
        call.model, call.worst_cost = str(model.name), worst.cost
        self._state.call_opened(call, worst)
        if pruned:
            misses.was_pruned = True
            self._state.event("prune", _prune_words(pruned))
        no_cache_cost = _without_cache(worst.prices, tokens)
        return OpenCall(call, request, misses, worst, worst.tokens, no_cache_cost)

    def keep_request(self, opened: OpenCall, *, growing: str | None = None) -> None:
        opened.call.request = self._state.packer.put(opened.request.body, growing=growing)
        self._state.writer.save(opened.call)

    def reject(self, opened: OpenCall, error: str) -> None:
        """The provider turned the call away, or never got it: nothing was billed."""
        call = opened.call
        call.state, call.error, call.seconds = "rejected", error, time.time() - call.started_at
        call.tokens, call.estimated, opened.worst_tokens = Tokens(), False, 0
        call.cost = call.worst_cost = opened.no_cache_cost = Decimal(0)
        self._close(opened, None, {})

    def settle(
        self,
        opened: OpenCall,
        reading: Reading | None,
        response: Json,
        outcome: Outcome,
        error: str | None = None,
    ) -> None:
        """Replace the estimate with the provider's counters, as far as they came."""
        call, asked = opened.call, opened.call.model
        call.state, call.error, call.seconds = outcome, error, time.time() - call.started_at
        try:
            reading = reading or opened.request.api.read_response({})
            counted = reading.tokens if reading.tokens and reading.tokens.prompt else None
            self._costing.count(opened, reading, counted)
            self._costing.price(opened, reading)
            # A server that states its charges also charged for the earlier calls, for which it stated none.
            if charge := reading.served.charge:
                self._estimate_unpriced({asked, call.model}, charge)
            if counted:
                self._examine(opened, counted, reading.used_hosted_tools)
        finally:  # a fault of ours must not take a paid call off the books
            self._close(opened, reading, response)

    def take_over(self, calls: Sequence[Call], model: Model) -> None:
        """Go on with the books of a stopped run. Its cost holds its pending calls' estimates already."""
        self._known_cost = sum((call.cost for call in calls if call.cost), Decimal(0))
        self._unpriced = [call for call in calls if call.cost is None]
        for call in calls:
            if call.state == "pending":
                call.state, call.error = "cancelled", "the runner stopped during this call"
                self._state.call_abandoned(call, _without_cache(model.prices, call.tokens))
            else:
                self._costing.recall(call, model)
        if prices := model.prices:  # they may have been given since, and a cost limit counts the whole run
            self._reprice(lambda call: prices.cost(call.tokens))

    def _estimate_unpriced(self, models: set[str | None], charge: Decimal) -> None:
        for call in self._unpriced:
            call.estimated |= call.model in models
        self._reprice(lambda call: charge if call.model in models else None)

    def _reprice(self, price: Callable[[Call], Decimal | None]) -> None:
        added, is_estimate = Decimal(0), any(call.estimated for call in self._unpriced)
        for call in self._unpriced:
            if (cost := price(call)) is not None:
                added += max(Decimal(0), cost - call.worst_cost)
                call.cost, call.worst_cost = cost, max(cost, call.worst_cost)
                self._known_cost += cost
                self._state.writer.save(call)
        self._unpriced = [call for call in self._unpriced if call.cost is None]
        self._state.repriced(None if self._unpriced else self._known_cost, added, is_estimate)

    def _examine(self, opened: OpenCall, tokens: Tokens, used_hosted_tools: bool) -> None:
        call, model = opened.call, opened.request.model
        sent = Sent(opened.request.prompt, tokens, call.started_at, used_hosted_tools)
        call.miss = opened.misses.observe(sent, model)
        if call.miss and not self._keep_content:
            call.miss = replace(call.miss, before="", after="")
        rules = model.traits.cache
        is_cached = rules.style != "automatic" and tokens.cache_read + tokens.cache_write > 0
        self._state.cache_expires(sent.at + sent.lifetime(rules) if is_cached else None)

    def _close(self, opened: OpenCall, reading: Reading | None, response: Json) -> None:
        call = opened.call
        if call.cost is None:
            self._unpriced.append(call)
        self._known_cost += call.cost or 0
        try:
            detail = call_detail(call, opened.request, reading, response, self._keep_content)
            call.detail = self._state.packer.put(detail)
        finally:
            self._state.call_closed(call, opened.worst_tokens, opened.no_cache_cost)


def _without_cache(prices: Prices | None, tokens: Tokens) -> Decimal | None:
    return prices.cost_without_cache(tokens) if prices else None


def _prune_words(pruned: Pruned) -> str:
    counts = (
        (pruned.screenshots, "screenshot"),
        (pruned.chars, "character"),
        (pruned.thinking_blocks, "thinking block"),
    )
    gone = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts if count)
    sizes = f"{pruned.tokens_before:,} → {pruned.tokens_after:,} tokens"
    return f"removed {gone or 'content'} ({pruned.reason}): {sizes}"
