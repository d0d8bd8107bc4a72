"""Taking screenshots out of a history."""

from dataclasses import replace

from policies.conditions import Conditions
from policies.history import History, Turn
from policies.policy import Step


def at_tail(history: History, conditions: Conditions) -> History:
    """Only the newest screenshot stays, and outside the turns, so that no cached byte ever changes."""
    if not (images := history.images):
        return history if conditions.screenshot_every_step else replace(history, tail_image=None)
    moved = replace(keep_newest(history, 0), tail_image=images[-1])
    return moved.because("screenshots are now sent at the tail") if len(images) > 1 else moved


def in_batches(most: int, fewest: int) -> Step:
    """Hold up to `most` screenshots, then cut to `fewest`."""

    def step(history: History, _: Conditions) -> History:
        if len(history.images) <= most:
            return history
        return keep_newest(history, fewest).because(f"more than {most} screenshot{'s' * (most > 1)}")

    return step


def keep_newest(history: History, count: int) -> History:
    surplus = len(history.images) - count
    turns = []
    for turn in history.turns:
        if surplus > 0 and turn.images:
            turn, surplus = _without_first(turn, surplus), surplus - len(turn.images)
        turns.append(turn)
    return replace(history, turns=tuple(turns))


def _without_first(turn: Turn, count: int) -> Turn:
    results = []
    for result in turn.results:
        if result.image and count:
            result, count = replace(result, image=None), count - 1
        results.append(result)
    return replace(turn, results=tuple(results))
