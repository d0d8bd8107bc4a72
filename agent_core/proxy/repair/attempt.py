"""One call's repair, from its plan to what the provider's counters say of it.

Without --repair all the same is worked out on a copy of the request, to say what repair would have saved.
"""

import time
from dataclasses import replace
from decimal import Decimal

from agent_core.analysis.misses import TOLERANCE, Sent, shared_miss
from agent_core.models.pricing import Prices, Rates
from agent_core.providers.editing import Editor
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.outgoing import Outgoing
from agent_core.proxy.repair.family import Kind
from agent_core.proxy.repair.habits import HabitTracker
from agent_core.proxy.repair.memory import Memory
from agent_core.proxy.repair.plan import KEY, Plan
from agent_core.proxy.repair.saving import counted_as, has_missed
from agent_core.runs.costing import OpenCall
from agent_core.runs.state import RunState
from policies import cache_rules
from policies.cache_rules import Charge
from policies.traits import Traits
from storage.records import Call, Json, Tokens

REFUSALS = (400, 413, 422)


class Attempt:
    def __init__(
        self,
        memory: Memory,
        options: ProxyOptions,
        state: RunState,
        tracker: HabitTracker,
        outgoing: Outgoing,
        editor: Editor,
    ) -> None:
        self._memory, self._tracker, self._state = memory, tracker, state
        self._is_applied, self._started_at = options.repairs, time.time()
        self._outgoing = outgoing if self._is_applied else outgoing.copy()
        self._rules = outgoing.original.model.traits.cache
        self._has_cache_key = editor.has_cache_key
        self._refused: frozenset[Kind] = frozenset()
        self._charges: tuple[Charge, Charge] | None = None  # direct and repaired
        memory.sweep(self._started_at)
        self._habits = tracker.habits
        self._family = self._habits.family or memory.family_of(outgoing.original)
        self._plan = Plan(self._outgoing, editor, self._habits, self._family, memory, self._started_at)
        try:
            self._plan.make(options.repair_prompt)
        except Exception:
            self._undo()
            raise
        self._writing = {self._plan.writes} if self._plan.writes else set()
        memory.writing |= self._writing
        if self._is_applied and not outgoing.can_change:
            self._state.warn("the requests are signed, so they cannot be repaired")

    @property
    def changes(self) -> list[str]:
        """What was changed in the request that is sent."""
        return self._plan.changes if self._is_applied else []

    def _undo(self) -> None:
        for edit in reversed(self._plan.edits):
            self._outgoing.undo(edit)
        self._plan.edits, self._plan.changes = [], []

    def take_back(self, status: int) -> bool:
        """Says whether the provider has refused a repaired request, which is now the client's own again."""
        if status not in REFUSALS or not self.changes:
            return False
        self._refused = self._plan.learnt.kinds
        self._undo()
        return True

    def accepted(self) -> None:
        """The provider has begun to answer, so the call has reached its cache."""
        plan, family, now = self._plan, self._family, time.time()
        learnt, seen = plan.learnt, plan.learnt.previous
        assert seen
        if self._refused:  # only now is it clear that the fault was the repair's, and not the client's
            family.end(self._refused)
            learnt = replace(learnt, kinds=frozenset(), orders={})
            words = "the provider refused a repair, so the original was sent and that repair ended"
            self._state.event("repair", words)
        self._tracker.habits = learnt
        family.longest = max(family.longest, learnt.calls)
        family.reached[learnt.calls] += 1
        family.grew += (
            learnt.calls == 2 and learnt.was_short and not any(step.dropped for step in learnt.steps)
        )
        if plan.is_first:
            if family.opened:
                family.most_own_tokens = max(family.most_own_tokens, plan.own_tokens)
            family.opened += 1
            family.orders, family.lines = learnt.orders, plan.first_lines
            family.repeats |= self._memory.holds_whole_opening(seen.prompt)
            self._memory.note_opening(seen.prompt, self._started_at + self._rules.lifetime)
        caches = self._memory.caches(self._rules)
        caches.own_markers.charge(seen.prompt, self._started_at, now)
        self._charges = (
            caches.direct.charge(self._outgoing.original.prompt, self._started_at, now),
            caches.repaired.charge(self._outgoing.request.prompt, self._started_at, now),
        )
        self.release()

    def release(self) -> None:
        self._memory.writing -= self._writing
        self._writing = set()

    def settle(self, opened: OpenCall, calls_tools: bool) -> None:
        """After the ledger has settled the call."""
        call, request, sent = opened.call, opened.request, opened.misses.previous
        if not self._charges or call.state != "done":
            return
        is_final = not calls_tools or _forces_tool(request.body)
        self._family.answered[self._plan.learnt.calls] += is_final
        is_counted = sent and sent.at == call.started_at and not sent.used_hosted_tools
        if not (sent and is_counted and call.tokens.cache_reported):
            return
        direct, repaired = self._charges
        due, other = (repaired, direct) if self._is_applied else (direct, repaired)
        hit_rate = self._family.keyless_hit_rate if self._plan.adds_key and not self._refused else 1
        otherwise = counted_as(other, due, call.tokens, self._rules, hit_rate)
        prices = request.model.prices or _relative_prices(request.model.traits)
        saving = (prices.cost(otherwise) - prices.cost(call.tokens)) * (1 if self._is_applied else -1)
        if request.model.prices:
            self._state.call_saved(call, saving)
        self._judge(request.body, sent, due, saving, lost_read=direct.read > repaired.read + TOLERANCE)
        if self._plan.is_first:
            self._note_shared_miss(opened, sent, due, is_final)

    def _judge(self, body: Json, sent: Sent, due: Charge, saving: Decimal, *, lost_read: bool) -> None:
        family, kinds = self._family, self._plan.learnt.kinds
        missed = has_missed(due, sent.tokens)
        # A call that passed unchanged can still pay for a write that was kept from an earlier one.
        if not self._refused and (lost_read or not kinds.isdisjoint({"markers", "prompt"})):
            # A conversation's first write is there to be read later, so it is no loss yet.
            is_later = self._plan.is_first or self._habits.was_marked
            family.note_saving(saving, is_loss=missed or (saving < 0 and is_later))
            if lost_read:
                family.note_lost_read()
        if self._is_applied and self._has_cache_key and due.read and body.get(KEY) is None:
            family.note_keyless_read(missed)
        if family.pause_if_not_paying(time.time()) and self._is_applied:
            self._state.event("repair", "the counters show that the repair does not pay, so it is withdrawn")
        if _is_cached(sent.tokens) and not cache_rules.writes(sent.prompt, self._rules):
            family.end(frozenset({"markers"}))  # a gateway is placing markers of its own

    def _note_shared_miss(self, opened: OpenCall, sent: Sent, due: Charge, is_final: bool) -> None:
        """A first call has no call before it in its conversation, but it may have had something to read."""
        call, blocks = opened.call, self._plan.shared_opening
        miss = shared_miss(sent, blocks, due.read, opened.request.model)
        if miss and _is_explained(call, miss.tokens, is_final and self._family.longest == 1):
            self._state.call_missed(call, miss)


def _is_explained(call: Call, tokens: int, is_one_shot: bool) -> bool:
    """A named run's first calls are held against each other already, as if they were one conversation."""
    if call.miss is None:
        return is_one_shot
    return (
        call.miss.cause in ("unmarked", "history_edited", "pruned")
        and call.miss.tokens <= 1.1 * tokens + TOLERANCE
    )


def _forces_tool(body: Json) -> bool:
    """Then a tool call may be the answer itself."""
    choice = body.get("tool_choice")
    return (choice.get("type") if isinstance(choice, dict) else choice) in (
        "required",
        "any",
        "tool",
        "function",
    )


def _is_cached(tokens: Tokens) -> bool:
    return tokens.cache_read + tokens.cache_write > 0


def _relative_prices(traits: Traits) -> Prices:
    """Enough to tell whether a repair pays, for a model with no known prices."""
    read, write = Decimal(traits.read_rate), Decimal(traits.write_rate)
    return Prices("", Rates.of(Decimal(1), Decimal(0), read, write, None))
