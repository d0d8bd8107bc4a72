"""Applying a policy: from a history to the history that is sent, its markers, and what was pruned."""

from dataclasses import dataclass, replace

from policies import size_limits, thinking
from policies.conditions import Conditions
from policies.history import History
from policies.policy import Policy


@dataclass(frozen=True, slots=True)
class Prune:
    reason: str
    screenshots: int
    chars: int
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True, slots=True)
class Plan:
    history: History
    markers: frozenset[int]  # turns at whose end a cache entry is asked for
    prune: Prune | None = None
    thinking_dropped: int = 0
    choice: str | None = None
    implicit: bool = False  # the provider is asked to place a marker of its own as well


def plan(policy: Policy, history: History, conditions: Conditions) -> Plan:
    unpruned = pruned = history
    for step in (*policy.steps, size_limits.fit_request):
        pruned = step(pruned, conditions)
        if not pruned.reasons:
            unpruned = pruned

    first_edit = _first_edit(history, pruned)
    shown = replace(pruned, reasons=())
    if conditions.traits.binds_thinking:
        shown = thinking.without_invalid(history, shown, first_edit)
    rules, choice = conditions.traits.cache, policy.choose(conditions)
    return Plan(
        shown,
        frozenset() if rules.style == "automatic" else policy.place_markers(shown, rules, first_edit),
        _describe(unpruned, pruned, shown, conditions),
        pruned.thinking_blocks - shown.thinking_blocks,
        choice.why if choice else None,
        bool(choice and choice.implicit),
    )


def _first_edit(before: History, after: History) -> int | None:
    """The first turn that was already sent and has changed."""
    pairs = zip(before.turns[: before.newest_step], after.turns, strict=False)
    return next((index for index, (old, new) in enumerate(pairs) if old is not new), None)


def _describe(before: History, pruned: History, shown: History, conditions: Conditions) -> Prune | None:
    moved_to_tail = pruned.tail_image is not None and pruned.tail_image is not before.tail_image
    images = len(before.images) - len(pruned.images) - moved_to_tail
    if not images and before.chars == pruned.chars:
        return None
    chars = max(0, before.chars - pruned.chars)
    return Prune(
        "; ".join(pruned.reasons), images, chars, conditions.tokens(before), conditions.tokens(shown)
    )
