"""The policy that picks itself, from the model's prices and limits and from the hits that really come."""

from dataclasses import replace

from policies import screenshots
from policies.conditions import Conditions
from policies.history import History
from policies.policy import Choice
from policies.traits import Traits

MISSES_TO_SWITCH = 3
SMALLEST_BATCH = 10  # smaller ones save almost nothing more, and cost the model its recent thinking
TIER_MARGIN = 0.95


def place_screenshots(history: History, conditions: Conditions) -> History:
    if choose(conditions).at_tail:
        return screenshots.at_tail(history, conditions)
    if history.images:
        history = replace(history, tail_image=None)
    reason = _reason_to_prune(history, conditions)
    return screenshots.keep_newest(history, 1).because(reason) if reason else history


def room_under_tier(traits: Traits) -> int:
    return min(traits.prompt_room, traits.tier or traits.prompt_room)


def choose(conditions: Conditions) -> Choice:
    streaks = _losing_streaks(conditions.hits)
    # The provider's own marker goes at the very end, where a screenshot at the tail would waste it.
    if not conditions.markers_write and not (streaks and conditions.screenshot_every_step):
        return Choice("batches in implicit mode: this server stored nothing at our markers", implicit=True)
    if not conditions.screenshot_every_step:
        return Choice("append-only: there are too few screenshots for tail to pay")
    if conditions.traits.binds_thinking or conditions.traits.forgets_at_user_turn:
        return Choice("batches: tail would discard this model's thinking at every step")
    if not streaks:
        return Choice("tail: screenshots stay out of the cache, so nothing is ever rewritten", at_tail=True)
    if streaks == 1 and conditions.markers_write:
        return Choice("batches: this server gave no cache hits for tail")
    return Choice("tail: batches got no cache hits either, and tail sends the least", at_tail=True)


def _losing_streaks(hits: tuple[bool, ...]) -> int:
    streaks = misses = 0
    for hit in hits:
        misses = 0 if hit else misses + 1
        if misses == MISSES_TO_SWITCH:
            streaks, misses = streaks + 1, 0
    return streaks


def _reason_to_prune(history: History, conditions: Conditions) -> str | None:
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
