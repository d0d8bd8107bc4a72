"""Applying a policy: from a history to the history that is sent, its markers, and what was pruned."""

from dataclasses import dataclass, replace

from policies import auto, budget, markers, repeats, screenshots
from policies.conditions import Conditions, budget_within
from policies.history import History
from policies.presets import Policy
from policies.traits import Traits

SIZE_MARGIN = 0.9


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


def fitted_budget(policy: Policy, wanted: int, traits: Traits, fixed_tokens: int) -> int:
    room = traits.prompt_room
    if policy.screenshots == "auto" and traits.tier:
        room = min(room, traits.tier)
    return min(wanted, budget_within(room, fixed_tokens))


def plan(policy: Policy, history: History, conditions: Conditions) -> Plan:
    choice = auto.choose(conditions) if policy.screenshots == "auto" else None
    if choice:
        history = repeats.without_repeats(history)
    rides_tail = choice.rides_tail if choice else policy.screenshots == "tail"
    reasons = []

    if rides_tail:
        is_current = conditions.screenshot_every_step
        shown = screenshots.as_rider(history if is_current else replace(history, rider=None))
        if len(history.images) > 1:
            reasons.append("screenshots now ride at the tail")
    else:
        shown = replace(history, rider=None) if history.images else history
        if reason := _reason_to_prune(policy, shown, conditions):
            shown = screenshots.keep_newest(shown, policy.fewest)
            reasons.append(reason)
    if shown.chars > conditions.budget:
        shown = _within_budget(policy, shown, conditions.budget)
        reasons.append(f"the history passed {conditions.budget:,} characters")
    if limit := _limit_reached(shown, conditions):
        shown = _within_limits(shown, conditions)
        reasons.append(limit)

    first_edit = _first_edit(history, shown)
    dropped = 0
    if conditions.traits.binds_thinking:
        shown, dropped = _without_unbound_thinking(history, shown, first_edit)
    return Plan(
        shown,
        _markers(policy, shown, conditions, first_edit),
        _describe("; ".join(reasons), history, shown, conditions) if reasons else None,
        dropped,
        choice.why if choice else None,
    )


def _reason_to_prune(policy: Policy, history: History, conditions: Conditions) -> str | None:
    if policy.screenshots == "auto":
        return auto.reason_to_prune(history, conditions)
    if policy.screenshots == "batch" and len(history.images) > policy.most:
        return f"more than {policy.most} screenshot{'s' * (policy.most > 1)}"
    return None


def _within_budget(policy: Policy, history: History, chars: int) -> History:
    if policy.trims_every_call:
        return budget.trim(history, chars)
    trimmed = budget.trim_batch(history, chars)
    # The trim loses the cache from near the start, so stale screenshots can go at no further cost.
    is_free = trimmed is not history and policy.screenshots != "all"
    return screenshots.keep_newest(trimmed, policy.fewest) if is_free else trimmed


def _limit_reached(history: History, conditions: Conditions) -> str | None:
    traits, images = conditions.traits, history.images
    if len(images) > traits.max_images:
        return f"a request may hold {traits.max_images} images"
    if sum(len(image.base64) for image in images) + history.chars > traits.max_body_bytes * SIZE_MARGIN:
        return f"a request may hold {traits.max_body_bytes / 1e6:.3g} MB"
    if conditions.tokens(history) > traits.prompt_room * SIZE_MARGIN:
        return "the model's window was nearly full"
    return None


def _within_limits(history: History, conditions: Conditions) -> History:
    """Screenshots go first, and text only if that leaves little room."""
    history = screenshots.keep_newest(history, 1)
    room = conditions.traits.prompt_room * SIZE_MARGIN
    if conditions.tokens(history) > room * SIZE_MARGIN or _limit_reached(history, conditions):
        fitting_chars = history.chars * min(1.0, room / conditions.tokens(history))
        history = budget.trim_batch(history, int(fitting_chars))
    if conditions.tokens(history) > room:
        history = budget.trim(history, 0)
        bare = conditions.tokens(budget.cut_pages(history, 0))
        if (excess := conditions.tokens(history) - room) > 0 and bare < room:
            history = budget.cut_pages(history, (room - bare) / (room - bare + excess))
    return history


def _first_edit(before: History, after: History) -> int | None:
    """The first turn that was already sent and has changed."""
    pairs = zip(before.turns[: before.newest_step], after.turns, strict=False)
    return next((index for index, (old, new) in enumerate(pairs) if old is not new), None)


def _without_unbound_thinking(before: History, after: History, first_edit: int | None) -> tuple[History, int]:
    """Thinking is signed over all that came before it, so none that follows an edit may be sent again."""
    start = len(after.turns)
    if before.rider:
        start = after.newest_step
    if first_edit is not None:
        reply_stands = after.turns[first_edit].reply is before.turns[first_edit].reply
        start = min(start, first_edit + reply_stands)
    turns, dropped = list(after.turns), 0
    for index in range(start, len(turns)):
        reply = turns[index].reply
        if reply and (count := sum(part.is_thinking for part in reply.parts)):
            turns[index] = replace(turns[index], reply=reply.without_thinking())
            dropped += count
    return replace(after, turns=tuple(turns)), dropped


def _markers(
    policy: Policy, history: History, conditions: Conditions, first_edit: int | None
) -> frozenset[int]:
    rules = conditions.traits.cache
    if policy.markers == "none" or rules.style == "automatic":
        return frozenset()
    place = markers.at_tail if policy.markers == "tail" else markers.with_anchors
    return place(history, rules, first_edit)


def _describe(reason: str, before: History, after: History, conditions: Conditions) -> Prune | None:
    now_riding = after.rider is not None and after.rider is not before.rider
    images = len(before.images) - len(after.images) - now_riding
    chars = max(0, before.chars - after.chars)
    if not images and before.chars == after.chars:
        return None
    return Prune(reason, images, chars, conditions.tokens(before), conditions.tokens(after))
