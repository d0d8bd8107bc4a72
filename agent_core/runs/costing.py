"""What a call comes to: at its worst before it goes out, and by its response afterwards."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.analysis.forecast import most_tokens, unseen_output
from agent_core.models.billing import bill
from agent_core.models.catalogue import Model
from agent_core.providers.reading import Reading
from agent_core.providers.requests import Request
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.worst_case import ServedPrices, StatedCharges, WorstCase
from policies.prompt import text_tokens
from storage.records import Call, Tokens


@dataclass(slots=True)
class OpenCall:
    call: Call
    request: Request
    misses: MissTracker  # of its conversation
    worst: WorstCase
    worst_tokens: int
    no_cache_cost: Decimal | None


class Costing:
    """For one run. It remembers how the server has billed, since the next call may go the same way."""

    def __init__(self, warn: Callable[[str], None], prices: ServedPrices) -> None:
        self._warn = warn
        self._prices = prices
        self._charges = StatedCharges()

    def worst_case(self, request: Request, misses: MissTracker, output: int) -> WorstCase:
        model, prompt = request.model, most_tokens(request.prompt, misses.previous)
        writes_long = any(
            (block.marker or 0) > model.traits.cache.lifetime for block in request.prompt.blocks
        )
        charge = self._charges.likely(str(model.name), prompt)
        return WorstCase(prompt, output, self._prices.dearest(model), writes_long, charge)

    def recall(self, call: Call, model: Model) -> None:
        """Learn from a call that an earlier runner settled."""
        if call.cost and not (model.prices or call.estimated):
            self._charges.note(str(model.name), call.cost, call.tokens.prompt)
        elif call.cost and model.prices and (listed := model.prices.cost(call.tokens)):
            self._prices.note(model, model.prices.times(call.cost / listed))

    def count(self, opened: OpenCall, reading: Reading, counted: Tokens | None) -> None:
        call, request, worst = opened.call, opened.request, opened.worst
        is_done, thinks = call.state == "done", _may_think(request, reading)
        written = _written(reading)
        # Some servers count only as a stream begins. No tokenizer makes so little of so much text.
        is_counted = counted and written <= 20 * (counted.output + 5)
        call.tokens, call.estimated = counted or call.tokens, not (is_done and is_counted)
        if not call.estimated:
            return
        hidden = unseen_output(request.output_limit, call.seconds) if thinks and not is_done else 0
        call.tokens = replace(call.tokens, output=max(call.tokens.output, written, hidden))
        # Only a reply that was read whole says how long it was.
        if is_done and written and not thinks and request.api.capping.replies(request.body) == 1:
            worst = worst.with_output(min(worst.output, 2 * call.tokens.output))
        if counted:  # the prompt's price is known, and only the output is not
            most = replace(counted, output=worst.output)
            opened.worst_tokens = most.total
            call.worst_cost = worst.prices.cost(most) if worst.prices else worst.cost
            if is_done:
                self._warn("the server did not count a reply's tokens, so its cost is an estimate")
        elif is_done:
            opened.worst_tokens, call.worst_cost = worst.tokens, worst.cost
            hint = request.api.usage_hint(request.body)
            warning = "the server reports no usage, so tokens and cost are estimates"
            self._warn(f"{warning}: {hint}" if hint else warning)

    def price(self, opened: OpenCall, reading: Reading) -> None:
        call, asked, is_counted = opened.call, opened.request.model, not opened.call.estimated
        billed, charge = bill(asked, opened.request.body, call.tokens, reading.served), reading.served.charge
        self._prices.note(asked, billed.model.prices)
        call.model, call.tokens, call.cost = str(billed.model.name), billed.tokens, billed.cost
        opened.no_cache_cost = billed.no_cache_cost
        if charge is not None:
            if charge > replace(opened.worst, stated_charge=None).cost:
                self._charges.note(str(asked.name), charge, opened.worst.prompt)
            call.worst_cost = charge
        elif call.state != "done" and opened.worst.prices:  # it broke off before it said how it was served
            call.cost = max(billed.cost or Decimal(0), opened.worst.prices.cost(call.tokens))
        elif call.cost is None and opened.worst.stated_charge:
            call.cost, call.estimated = opened.worst.stated_charge, True
        elif is_counted:
            call.worst_cost = billed.cost or Decimal(0)
        if billed.unpriced:
            call.estimated = True
            self._warn(f"the cost is an estimate: it does not price {' or '.join(billed.unpriced)}")
        call.worst_cost = max(call.worst_cost, call.cost or Decimal(0))
        opened.worst_tokens = max(call.tokens.total, 0 if is_counted else opened.worst_tokens)
        opened.request = replace(opened.request, model=billed.model)


def _may_think(request: Request, reading: Reading) -> bool:
    is_asked = any(request.body.get(field) for field in ("reasoning", "reasoning_effort", "thinking"))
    is_o_series = re.match(r"(.*/)?o\d", request.model.name.name)
    return bool(request.model.traits.thinks or is_o_series or is_asked or reading.thinking)


def _written(reading: Reading) -> int:
    reply = reading.reply
    return text_tokens(reading.thinking + reply.text + "".join(call.arguments for call in reply.calls))
