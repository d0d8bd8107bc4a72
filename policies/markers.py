"""Where the cache markers go. The system prompt always has one, which leaves three for the history."""

from policies.history import History
from policies.traits import CacheRules


def none(history: History, rules: CacheRules, first_edit: int | None) -> frozenset[int]:
    return frozenset()


def at_end(history: History, rules: CacheRules, first_edit: int | None) -> frozenset[int]:
    marked = {len(history.turns) - 1}
    # These caches look only at markers in the request, so the previous tail must be marked again.
    if rules.style == "breakpoints" and first_edit is None and history.newest_step:
        marked.add(history.newest_step - 1)
    return frozenset(marked)


def with_anchors(history: History, rules: CacheRules, first_edit: int | None) -> frozenset[int]:
    """An anchor ends the part that the next prune will leave alone, so that the prune can still read it."""
    oldest_screenshot = next((i for i, turn in enumerate(history.turns) if turn.images), None)
    anchors = {index - 1 for index in (first_edit, oldest_screenshot) if index}
    return at_end(history, rules, first_edit) | anchors
