"""Finding a reference's items and columns by name."""

from collections import defaultdict
from dataclasses import dataclass

from agent_core.study.scoring.reference import Reference
from agent_core.study.scoring.terms import Terms, spellings, terms

Field = tuple[str, str]  # a label, which may be empty, and its text


@dataclass(frozen=True, slots=True)
class Entry:
    """What a text says about one item."""

    item: int
    fields: list[Field]


class Names:
    def __init__(self, reference: Reference) -> None:
        self._columns = [terms(name) for name in reference.columns]
        self._by_start: dict[str, list[tuple[Terms, int]]] = defaultdict(list)
        named = [(name, n) for n, item in enumerate(reference.items) for name in spellings(item[0])]
        for name, item in sorted(named, key=lambda pair: -len(pair[0])):
            self._by_start[name[0]].append((name, item))

    def items_in(self, text: str) -> list[int]:
        """In order, each once. The longest name wins, so `Dune Messiah` does not also name `Dune`."""
        words, at = terms(text), 0
        found: dict[int, None] = {}
        while at < len(words):
            length = 1
            for name, item in self._by_start.get(words[at], ()):
                if words[at : at + len(name)] == name:
                    found[item], length = None, len(name)
                    break
            at += length
        return list(found)

    def item_called(self, text: str) -> int | None:
        """The item whose name is the whole text."""
        words = terms(text)
        candidates = self._by_start.get(words[0], ()) if words else ()
        return next((item for name, item in candidates if name == words), None)

    def column_called(self, label: str) -> int | None:
        """`Price (£)` is the column `price`. A looser likeness is not enough to rule a value out."""
        for words in (terms(label), terms(label.partition("(")[0])):
            if words and words in self._columns:
                return self._columns.index(words)
        return None
