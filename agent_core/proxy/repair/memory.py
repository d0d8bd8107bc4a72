"""What repair remembers across conversations, in bounded memory."""

from bisect import bisect
from dataclasses import dataclass, field

from agent_core.providers.requests import Request
from agent_core.proxy.repair.family import Family, family_id
from policies.cache_rules import PromptCache
from policies.prompt import Prompt
from policies.traits import CacheRules

MOST_FAMILIES = 1000
MOST_PREFIXES = 100_000
SWEEP_SECONDS = 60


@dataclass(slots=True)
class Caches:
    """The provider's cache as its rules would have it, had the requests been sent in each of three ways."""

    direct: PromptCache
    own_markers: PromptCache  # with every repair but that of the markers
    repaired: PromptCache


@dataclass(slots=True)
class Memory:
    writing: set[bytes] = field(default_factory=set)  # prefixes that a call in flight is to write
    _families: dict[str, Family] = field(default_factory=dict)  # the least recently opened first
    _caches: dict[CacheRules, Caches] = field(default_factory=dict)  # a prompt's first block names its model
    _openings: dict[bytes, float] = field(default_factory=dict)  # first calls' prefixes, and when they lapse
    _wholes: set[bytes] = field(default_factory=set)  # those of them that were a whole prompt
    _swept_at: float = 0.0

    def family_of(self, request: Request) -> Family:
        name = family_id(request)
        family = self._families[name] = self._families.pop(name, Family(name))
        if len(self._families) > MOST_FAMILIES:
            del self._families[next(iter(self._families))]
        return family

    def caches(self, rules: CacheRules) -> Caches:
        if rules not in self._caches:
            self._caches[rules] = Caches(PromptCache(rules), PromptCache(rules), PromptCache(rules))
        return self._caches[rules]

    def shared_opening(self, prompt: Prompt, now: float) -> int:
        """How many leading blocks a first call has sent, recently enough for a cache to hold them."""
        return bisect(prompt.prefix_keys, False, key=lambda key: self._openings.get(key, 0) <= now)

    def holds_whole_opening(self, prompt: Prompt) -> bool:
        return not self._wholes.isdisjoint(prompt.prefix_keys)

    def note_opening(self, prompt: Prompt, lapses_at: float) -> None:
        if len(self._openings) > MOST_PREFIXES:
            self._openings, self._wholes = {}, set()
        self._openings |= dict.fromkeys(prompt.prefix_keys, lapses_at)
        self._wholes.update(prompt.prefix_keys[-1:])

    def sweep(self, now: float) -> None:
        if now - self._swept_at < SWEEP_SECONDS:
            return
        self._swept_at = now
        self._openings = {key: lapse for key, lapse in self._openings.items() if lapse > now}
        self._wholes &= self._openings.keys()
        for caches in self._caches.values():
            for cache in (caches.direct, caches.own_markers, caches.repaired):
                cache.forget_expired(now)
