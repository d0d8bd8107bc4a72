"""Repairing one request, from what its conversation and its family have shown."""

from dataclasses import replace
from functools import partial

from agent_core.models.families import is_gpt
from agent_core.providers.editing import Editor
from agent_core.proxy.outgoing import Edit, Outgoing
from agent_core.proxy.repair import lines, markers, tool_order
from agent_core.proxy.repair.family import SHORT_CONVERSATION, Family, Kind
from agent_core.proxy.repair.habits import (
    HABIT,
    Habits,
    Seen,
    Step,
    lasting_end,
    likely_drops,
    writes_in_vain,
)
from agent_core.proxy.repair.memory import Memory
from policies import cache_rules

KEY = "prompt_cache_key"
# How many conversations must have ended at a call, with none going further, before
TO_SHARE_FORM = 2  # a first call takes its tool order and its moving lines from the one before,
TO_STOP_WRITES = 8  # or repair keeps the client from caching for a next call.


class Plan:
    """Makes its edits to `outgoing`. It changes no memory: `learnt` holds if the provider takes the call."""

    def __init__(
        self, outgoing: Outgoing, editor: Editor, habits: Habits, family: Family, memory: Memory, now: float
    ) -> None:
        self.edits: list[Edit] = []
        self.changes: list[str] = []
        calls = habits.calls + 1
        self.learnt = replace(
            habits, family=family, calls=calls, kinds=frozenset(), seemed_to_end=family.may_end_at(calls)
        )
        self.is_first = not habits.calls
        self.shared_opening = 0  # of a first call, the blocks that another one sent too
        self.own_tokens = 0  # and the size of the rest
        self.writes: bytes | None = None  # a prefix that other first calls should not write meanwhile
        self.adds_key = False
        self.first_lines = family.lines  # for the family, if this is a first call
        self._outgoing, self._editor, self._habits = outgoing, editor, habits
        self._family, self._memory, self._now = family, memory, now
        request = outgoing.request
        self._rules = request.model.traits.cache
        self._is_chained = request.api.chain.link_of(request.body) is not None
        self._has_signed_thinking = request.model.traits.binds_thinking and any(
            block.kind == "thinking" for block in request.prompt.blocks
        )
        is_one_shot = self.is_first and family.ends_at(1, TO_SHARE_FORM)
        self._follows_family = is_one_shot and not self._has_signed_thinking

    def make(self, moves_lines: bool) -> None:
        self._keep_tool_order()
        self._keep_key()
        self._place_markers(ends_in_moved_line=moves_lines and self._move_lines())

    def _allows(self, kind: Kind) -> bool:
        """Thinking is signed over the request as it was sent, so a change that it has seen must stay."""
        if self._has_signed_thinking and kind in self._habits.kinds and kind != "markers":
            return True
        return self._family.allows(kind, self._now)

    def _change(self, kind: Kind, edit: Edit, *words: str) -> bool:
        if not (self._allows(kind) and self._outgoing.change(edit)):
            return False
        self.edits.append(edit)
        self.changes += words
        self.learnt = replace(self.learnt, kinds=self.learnt.kinds | {kind})
        return True

    def _keep_tool_order(self) -> None:
        orders = self._family.orders if self._follows_family else self._habits.orders
        if indexes := tool_order.way_back(orders, tool_order.order_of(self._outgoing.request.prompt)):
            edit = partial(tool_order.reordered, indexes=indexes)
            self._change("tools", edit, "put the tools in their first order")
        sent = tool_order.order_of(self._outgoing.request.prompt)
        self.learnt = replace(self.learnt, orders=tool_order.remembering(self._habits.orders, sent))

    def _keep_key(self) -> None:
        request = self._outgoing.request
        if not self._editor.has_cache_key:
            return
        own = request.body.get(KEY)
        keys, kept = (*self._habits.cache_keys, own), self._habits.kept_key
        if kept is None and len(set(keys)) == HABIT:
            kept = keys[-2]
        self.learnt = replace(self.learnt, cache_keys=keys[1 - HABIT :], kept_key=kept)
        if kept:
            self._change("key", lambda body: body | {KEY: kept}, f"kept an earlier {KEY}")
        elif own is None and self._family.needs_key and is_gpt(request.model.name.name):
            key = f"cachewatch-{self._family.id}"
            self.adds_key = self._change("key", lambda body: body | {KEY: key}, f"added a {KEY}")

    def _move_lines(self) -> bool:
        earlier = self._family.lines if self.is_first else self._habits.lines
        found = earlier.then(self._editor, self._outgoing.request.body)
        self.first_lines = found
        if self.is_first and not self._follows_family:
            found = lines.Lines(found.texts)
        self.learnt = replace(self.learnt, lines=found)
        if not found.moving:
            return False
        after = None
        if self._has_signed_thinking:  # it holds only if the lines stand as they stood when it was signed
            if found.changed or "prompt" not in self._habits.kinds:
                return False
            after = found.history_length
        numbers = ", ".join(str(index + 1) for index in sorted(found.moving))
        edit = partial(lines.moved, editor=self._editor, numbers=found.moving, after=after)
        is_moved = self._change("prompt", edit, f"moved line {numbers} of the system prompt to the end")
        return is_moved and after is None and not self._is_chained

    def _place_markers(self, ends_in_moved_line: bool) -> None:
        request, habits, rules = self._outgoing.request, self._habits, self._rules
        prompt = request.prompt
        # The provider holds a chain's earlier items, and its cache already follows them.
        places = (
            [None] * len(prompt.blocks) if self._is_chained else self._editor.places(request.body, prompt)
        )
        seen = Seen(
            prompt,
            self._now,
            len(prompt.blocks) - ends_in_moved_line,
            [bool(place and place.takes_marker) for place in places],
            max(cache_rules.writes(prompt, rules), default=-1) + 1,
            self._memory.caches(rules).own_markers.longest(
                prompt, cache_rules.lookups(prompt, rules), self._now
            ),
        )
        steps: tuple[Step, ...] = ()
        if habits.previous and ("prompt" in habits.kinds) == ("prompt" in self.learnt.kinds):
            steps = (*habits.steps[-HABIT:], Step.between(habits.previous, seen, habits.steps))
        self.learnt = replace(self.learnt, previous=seen, steps=steps)
        if self.is_first:
            self.shared_opening = min(seen.end, self._memory.shared_opening(prompt, self._now))
            self.own_tokens = sum(block.tokens for block in prompt.blocks[self.shared_opening :])
        is_warming = request.output_limit == 0 or (request.body.get("prompt_cache_options") or {}).get(
            "prewarm"
        )
        if rules.style == "automatic" or self._is_chained or is_warming:
            return
        marking = markers.choose(seen, self._outlook(seen, steps), rules, habits.was_short)
        self.learnt = replace(self.learnt, was_short=marking.is_short)
        if words := markers.in_words(seen, marking):
            edit = partial(
                markers.remarked, editor=self._editor, seen=seen, places=places, marking=marking, rules=rules
            )
            last = max(marking.added, default=0)
            if self._change("markers", edit, *words):
                self.learnt = replace(self.learnt, was_marked=True)
                if self.is_first and last > seen.written:
                    self.writes = prompt.prefix_keys[last - 1]

    def _is_likely_last(self) -> bool:
        """Agents that run side by side seem to end at every call, so a later first write waits only once."""
        may_wait = not (self._habits.was_marked or self._habits.seemed_to_end)
        return self.learnt.seemed_to_end and (self.learnt.calls <= SHORT_CONVERSATION or may_wait)

    def _outlook(self, seen: Seen, steps: tuple[Step, ...]) -> markers.Outlook:
        prompt, now, family, previous = seen.prompt, self._now, self._family, self._habits.previous
        caches = self._memory.caches(self._rules)
        shared = self.shared_opening
        repeated = seen.last_markable(shared)
        if self.is_first and family.usually_grows:
            repeated = seen.last_markable(seen.end)
        elif previous and steps:
            lifetime = markers.lifetime_at(steps[-1].shared, markers.own_markers(seen), self._rules)
            if now - previous.at < lifetime:
                shared = steps[-1].shared
                repeated = previous.last_markable(shared)

        lasting = lasting_end(seen, steps)
        worth_writing = lasting if likely_drops(steps) else seen.end
        if self._is_likely_last() or (self.is_first and not family.usually_grows):
            worth_writing = self.shared_opening
        is_one_shot = self.is_first and family.ends_at(1, TO_STOP_WRITES) and not family.repeats
        is_one_shot &= self.own_tokens <= 2 * family.most_own_tokens  # a far larger call is other work
        last = seen.last_markable(worth_writing)
        if self.is_first and last and prompt.prefix_keys[last - 1] in self._memory.writing:
            worth_writing = 0  # calls that are sent together would each pay for the write
        return markers.Outlook(
            cached=caches.repaired.longest(prompt, (i for i in range(seen.end) if seen.markable[i]), now),
            repeated=repeated,
            shared=shared,
            lasting=lasting,
            worth_writing=worth_writing,
            stop_there=is_one_shot or writes_in_vain(steps),
        )
