"""Choosing which cache markers to add to a request, and which to take off.

A position here is a length in blocks: a marker at 5 closes the first five.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from agent_core.analysis.misses import TOLERANCE
from agent_core.providers.editing import Editor, Place, has_marker
from agent_core.proxy.repair.habits import Seen
from policies import cache_rules
from policies.traits import CacheRules
from storage.records import Json

MOST_MARKERS = 4


@dataclass(frozen=True, slots=True)
class Outlook:
    """What is known and what is expected of one request's prefixes."""

    cached: int  # the longest one that is in the cache
    repeated: int  # the longest one that a marker would have had read, as earlier calls show
    shared: int  # the longest one that an earlier call sent
    lasting: int  # what is left if the next call drops something, as an earlier one did
    worth_writing: int
    stop_there: bool  # the client's writes beyond that have been in vain


@dataclass(frozen=True, slots=True)
class Marking:
    is_short: bool = False  # the client's markers leave unread what could have been read
    added: dict[int, int] = field(default_factory=dict)  # with their lifetimes
    removed: tuple[int, ...] = ()
    explicit: bool = False  # the provider's own breakpoint is to be turned off


def own_markers(seen: Seen) -> dict[int, int]:
    return {index + 1: block.marker for index, block in enumerate(seen.prompt.blocks) if block.marker}


def lifetime_at(position: int, own: dict[int, int], rules: CacheRules) -> int:
    """That of the client's next marker: it was paying for that, and long ones must precede short ones."""
    return next((lifetime for other, lifetime in own.items() if other >= position), rules.lifetime)


def choose(seen: Seen, outlook: Outlook, rules: CacheRules, was_short: bool) -> Marking:
    """Nothing, unless the client's own markers have been seen to fail."""
    tokens = [0, *accumulate(block.tokens for block in seen.prompt.blocks)]
    readable = max(outlook.repeated, outlook.cached)
    is_short = tokens[readable] >= max(rules.minimum, tokens[seen.read] + TOLERANCE)
    has_moved_line = seen.end < len(seen.prompt.blocks)
    last = seen.last_markable(max(outlook.worth_writing, outlook.cached))
    limit = max(last, seen.read) if outlook.stop_there else seen.end
    writes_too_much = tokens[seen.written] >= max(rules.minimum, tokens[limit] + TOLERANCE)
    if not (is_short or writes_too_much or has_moved_line):
        return Marking()

    own = own_markers(seen)
    kept = [position for position in own if position <= limit]
    implicit = _implicit_position(seen, rules)
    is_explicit = implicit > limit
    room = MOST_MARKERS - (len(kept) if rules.style == "lookback" else bool(implicit) and not is_explicit)

    def wanted(*positions: int) -> list[int]:
        marks = dict.fromkeys(seen.last_markable(min(position, last)) for position in positions)
        taken = (0, *kept, 0 if is_explicit else implicit)
        return [mark for mark in marks if mark not in taken and tokens[mark] >= rules.minimum]

    head = _head_length(seen)
    is_in_reach = rules.style == "lookback" and last - outlook.cached < cache_rules.LOOKBACK_POSITIONS
    needed = wanted(last) if is_in_reach else wanted(last, outlook.cached)
    if len(needed) > room and was_short:
        spare = sorted(kept, key=lambda position: position in (head, last, outlook.cached))
        kept = sorted(spare[len(needed) - room :])
        room = len(needed)
        others = []
    else:
        others = wanted(outlook.cached, outlook.lasting, outlook.shared, head)
    added = sorted([*dict.fromkeys([*needed, *others])][: max(0, room)])
    return Marking(
        is_short,
        {position: lifetime_at(position, own, rules) for position in added},
        tuple(position for position in own if position not in kept),
        is_explicit,
    )


def _implicit_position(seen: Seen, rules: CacheRules) -> int:
    if rules.style != "breakpoints" or not seen.prompt.implicit:
        return 0
    return max((index + 1 for index, block in enumerate(seen.prompt.blocks) if block.boundary), default=0)


def _head_length(seen: Seen) -> int:
    """The tools and the system prompt, which the agent's next conversation can read too."""
    blocks = seen.prompt.blocks
    first_message = next((i for i, block in enumerate(blocks) if block.section == "messages"), len(blocks))
    return seen.last_markable(first_message)


def remarked(
    body: Json,
    editor: Editor,
    seen: Seen,
    places: Sequence[Place | None],
    marking: Marking,
    rules: CacheRules,
) -> Json:
    removed = [place for position in marking.removed if (place := places[position - 1])]
    paths = [path for place in removed for path in (place.path, place.other_path) if path]
    # A marker on the whole request goes to its last block, and takes a slot even if that block has one.
    last = max(own_markers(seen), default=0)
    place = places[last - 1] if last else None
    if last in marking.removed or (place and has_marker(body, place.path)):
        paths.append(())
    added = {place.path: life for position, life in marking.added.items() if (place := places[position - 1])}
    body = editor.with_markers(editor.without_markers(body, paths), added, rules)
    if marking.explicit:
        body = body | {
            "prompt_cache_options": (body.get("prompt_cache_options") or {}) | {"mode": "explicit"}
        }
    return body


def in_words(seen: Seen, marking: Marking) -> list[str]:
    def at(positions: Sequence[int]) -> str:
        return ", ".join(dict.fromkeys(seen.prompt.where(position - 1) for position in positions))

    changes = (
        marking.added and f"marked {at(list(marking.added))}",
        marking.removed and f"unmarked {at(marking.removed)}",
        marking.explicit and "turned the implicit breakpoint off",
    )
    return [change for change in changes if isinstance(change, str)]
