"""The providers' documented cache rules, as a simulation over prompts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from policies.prompt import Block, Prompt
from policies.traits import CacheRules

LOOKBACK_POSITIONS = 20
WRITTEN_BREAKPOINTS = 4
FIRST_BREAKPOINTS_READ = 2
LATEST_BREAKPOINTS_READ = 50


@dataclass(frozen=True, slots=True)
class Charge:
    """How the tokens of one prompt are billed."""

    uncached: int
    read: int
    write: int
    write_long: int  # the part of `write` that outlives the default lifetime


@dataclass(slots=True)
class _Entry:
    readable_at: float
    expires_at: float
    lifetime: int


class PromptCache:
    """One model's cache for one account."""

    def __init__(self, rules: CacheRules) -> None:
        self._rules = rules
        self._entries: dict[bytes, _Entry] = {}

    def charge(self, prompt: Prompt, now: float, readable_at: float | None = None) -> Charge:
        """Bill a request that starts `now`, and store what it writes."""
        keys = prompt.prefix_keys
        ends = list(accumulate(block.tokens for block in prompt.blocks))
        total = ends[-1] if ends else 0
        written = {
            i: life for i, life in writes(prompt, self._rules).items() if ends[i] >= self._rules.minimum
        }
        # At OpenAI a longer lifetime is bought with a full new write, so shorter-lived entries do not count.
        needed = 0
        if self._rules.style == "breakpoints":
            new = (life for i, life in written.items() if not self._is_live(keys[i], now, life))
            needed = max(new, default=0)
        found = (i for i in lookups(prompt, self._rules) if self._is_live(keys[i], now, needed))
        hit = max(found, default=None)
        read = 0
        if hit is not None:
            read = ends[hit] - ends[hit] % self._rules.granularity
            self._renew(self._entries[keys[hit]], now)

        for index, lifetime in written.items():
            if self._is_live(keys[index], now, min(needed, lifetime)):
                self._renew(self._entries[keys[index]], now)
            else:
                self._store(keys[index], _Entry(readable_at or now, now + lifetime, lifetime), now)
        if self._rules.style == "automatic":
            return Charge(total - read, read, 0, 0)

        cached = max([read, *(ends[i] for i in written)])
        long = max([read, *(ends[i] for i, life in written.items() if life > self._rules.lifetime)])
        return Charge(total - cached, read, cached - read, long - read)

    def longest(self, prompt: Prompt, among: Iterable[int], now: float) -> int:
        """The length of the longest prefix that could be read, of those that end at these blocks."""
        keys = prompt.prefix_keys
        return next((i + 1 for i in sorted(among, reverse=True) if self._is_live(keys[i], now)), 0)

    def forget_expired(self, now: float) -> None:
        self._entries = {key: entry for key, entry in self._entries.items() if entry.expires_at > now}

    def _is_live(self, key: bytes, now: float, lifetime: int = 0) -> bool:
        entry = self._entries.get(key)
        return (
            entry is not None and entry.readable_at <= now < entry.expires_at and entry.lifetime >= lifetime
        )

    def _store(self, key: bytes, entry: _Entry, now: float) -> None:
        """Of requests that write one entry together, the first to respond makes it readable."""
        if (other := self._entries.get(key)) and other.expires_at > now:
            entry.readable_at = min(entry.readable_at, other.readable_at)
        self._entries[key] = entry

    def _renew(self, entry: _Entry, now: float) -> None:
        lifetime = self._rules.lifetime if self._rules.style == "breakpoints" else entry.lifetime
        entry.expires_at = max(entry.expires_at, now + lifetime)


def writes(prompt: Prompt, rules: CacheRules) -> dict[int, int]:
    """The blocks at whose end a request stores an entry, each with the entry's lifetime."""
    if rules.style == "automatic":
        return dict.fromkeys(range(len(prompt.blocks)), rules.lifetime)
    marked = {i: block.marker for i, block in enumerate(prompt.blocks) if block.marker}
    if rules.style == "lookback":
        return marked
    implicit = _boundaries(prompt)[-1:]
    latest = list(marked)[len(implicit) - WRITTEN_BREAKPOINTS :]
    return dict.fromkeys(implicit, rules.lifetime) | {i: marked[i] for i in latest}


def lookups(prompt: Prompt, rules: CacheRules) -> set[int]:
    """The blocks at whose end a request looks for an entry."""
    if rules.style == "automatic":
        return set(range(len(prompt.blocks)))
    marked = [i for i, block in enumerate(prompt.blocks) if block.marker]
    if rules.style == "lookback":
        return {i for marker in marked for i in _look_back(prompt.blocks, marker)}
    boundaries = _boundaries(prompt)
    return {
        *marked[:FIRST_BREAKPOINTS_READ],
        *marked[-LATEST_BREAKPOINTS_READ:],
        *boundaries[-1 - LOOKBACK_POSITIONS :],
        *[i for i in boundaries if prompt.blocks[i].section == "system"][-1:],
    }


def _boundaries(prompt: Prompt) -> list[int]:
    """Where implicit breakpoints may sit. Of a run of tool outputs only the last one counts."""
    if not prompt.implicit:
        return []
    blocks = prompt.blocks
    return [
        i
        for i, block in enumerate(blocks)
        if block.boundary and not (block.group and i + 1 < len(blocks) and blocks[i + 1].group == block.group)
    ]


def _look_back(blocks: tuple[Block, ...], marker: int) -> range:
    positions = 1
    for index in range(marker - 1, -1, -1):
        block = blocks[index]
        shares_position = block.group is not None and block.group == blocks[index + 1].group
        if block.kind != "settings" and not shares_position:
            positions += 1
        if positions > LOOKBACK_POSITIONS:
            return range(index + 1, marker + 1)
    return range(marker + 1)
