"""What a provider remembers of earlier responses, within bounds that suit a long study."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

from policies.cache_rules import writes
from policies.prompt import Prompt, Section
from policies.traits import CacheRules
from storage.records import Json

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Forgets the oldest values once their sizes add up to more than the capacity."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._values: OrderedDict[str, tuple[Value, int]] = OrderedDict()

    def put(self, key: str, value: Value, size: int = 1) -> None:
        self._values[key] = (value, size)
        self._room -= size
        while self._room < 0 and len(self._values) > 1:
            self._room += self._values.popitem(last=False)[1][1]

    def get(self, key: str) -> Value | None:
        return self._values[key][0] if key in self._values else None


@dataclass(frozen=True)
class Divergence:
    sections: set[Section]  # of the first blocks that differ, old and new
    settings: list[str]  # the names of those that changed
    missed_tokens: int


@dataclass(frozen=True)
class CachedPrefix:
    """The cached part of a request without its content, kept for the providers' cache diagnostics."""

    blocks: list[tuple[bytes, int, Section]]
    settings: Json

    @classmethod
    def of(cls, prompt: Prompt, rules: CacheRules, settings: Json) -> "CachedPrefix":
        cached = prompt.blocks[: max(writes(prompt, rules), default=-1) + 1]
        return cls([(block.digest, block.tokens, block.section) for block in cached], settings)

    def divergence(self, prompt: Prompt, settings: Json) -> Divergence | None:
        for index, ((digest, _, section), block) in enumerate(zip(self.blocks, prompt.blocks, strict=False)):
            if digest != block.digest:
                changed = [name for name in settings if settings[name] != self.settings.get(name)]
                missed = sum(tokens for _, tokens, _ in self.blocks[index:])
                return Divergence({section, block.section}, changed, missed)
        return None
