"""The policy that picks itself, from the model's prices and limits and from the hits that really come."""

from dataclasses import dataclass

from policies.conditions import Conditions
from policies.history import History

MISSES_TO_SWITCH = 3
SMALLEST_BATCH = 10  # smaller ones save almost nothing more, and cost the model its recent thinking
TIER_MARGIN = 0.95


@dataclass(frozen=True, slots=True)
class Choice:
    rides_tail: bool
    why: str


def choose(conditions: Conditions) -> Choice:
    if not conditions.screenshot_every_step:
        return Choice(False, "append-only: there are too few screenshots for tail to pay")
    if conditions.traits.binds_thinking or conditions.traits.forgets_at_user_turn:
        return Choice(False, "batches: tail would discard this model's thinking at every step")
    return (
        Choice(True, "tail: screenshots stay out of the cache, so nothing is ever rewritten"),
        Choice(False, "batches: this server gave no cache hits for tail"),
        Choice(True, "tail: batches got no cache hits either, and tail sends the least"),
    )[min(2, _losing_streaks(conditions.hits))]


def _losing_streaks(hits: tuple[bool, ...]) -> int:
    streaks = misses = 0
    for hit in hits:
        misses = 0 if hit else misses + 1
        if misses == MISSES_TO_SWITCH:
            streaks, misses = streaks + 1, 0
    return streaks


def reason_to_prune(history: History, conditions: Conditions) -> str | None:
    """Why all screenshots but the newest should go now, if they should."""
    pictured = [index for index, turn in enumerate(history.turns) if turn.images]
    if len(pictured) < 2:
        return None
    if conditions.cache_is_cold:
        return "the cache had expired anyway"
    traits = conditions.traits
    freed = conditions.image_tokens(history.images[:-1])
    if traits.tier and 0 < conditions.tokens(history) - traits.tier * TIER_MARGIN < freed / 2:
        return f"to stay under the price tier at {traits.tier:,} tokens"

    rewritten = sum(turn.written_tokens for turn in history.turns[pictured[0] : history.newest_step])
    horizon = conditions.calls_made  # a run of unknown length is taken to be half over
    if conditions.calls_left is not None:
        horizon = min(horizon, conditions.calls_left)
    saving_a_call = freed * traits.read_rate
    cost = rewritten * (traits.write_rate - traits.read_rate)
    if len(pictured) > SMALLEST_BATCH and cost < saving_a_call * horizon:
        return f"the rewrite pays back in {cost / saving_a_call:.0f} calls"
    return None
