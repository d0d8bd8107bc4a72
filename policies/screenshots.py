"""Taking screenshots out of a history."""

from dataclasses import replace

from policies.history import History, Turn


def keep_newest(history: History, count: int) -> History:
    surplus = len(history.images) - count
    turns = []
    for turn in history.turns:
        if surplus > 0 and turn.images:
            turn, surplus = _without_first(turn, surplus), surplus - len(turn.images)
        turns.append(turn)
    return replace(history, turns=tuple(turns))


def as_rider(history: History) -> History:
    """Only the newest screenshot stays, and outside the history, so that no cached byte ever changes."""
    images = history.images
    return replace(keep_newest(history, 0), rider=images[-1]) if images else history


def _without_first(turn: Turn, count: int) -> Turn:
    results = []
    for result in turn.results:
        if result.image and count:
            result, count = replace(result, image=None), count - 1
        results.append(result)
    return replace(turn, results=tuple(results))
