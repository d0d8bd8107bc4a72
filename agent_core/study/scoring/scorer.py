"""Which of a reference's facts a text holds. A value counts only with its own item."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256

from agent_core.study.scoring.entries import entries
from agent_core.study.scoring.names import Entry, Names
from agent_core.study.scoring.prose import fields_of
from agent_core.study.scoring.reference import Reference
from agent_core.study.scoring.terms import Terms, holds, spellings, terms

Fact = tuple[int, int]  # an item's row and the column
_PAGE_HEAD = re.compile(r'^<page url="(.*?)" title="(.*)".*>$', re.MULTILINE)


class Scorer:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self._names = Names(reference)
        self._values = [[spellings(cell) for cell in item] for item in reference.items]
        self._known: dict[bytes, frozenset[Fact]] = {}  # the runs of a study mostly see the same pages

    def facts_in(self, text: str) -> frozenset[Fact]:
        key = sha256(text.encode(errors="replace")).digest()
        if key not in self._known:
            found = [*entries(text, self._names), *self._own_pages(text)]
            self._known[key] = frozenset(fact for entry in found for fact in self._facts_of(entry))
        return self._known[key]

    def missing(self, found: Iterable[Fact]) -> list[Fact]:
        had, items = set(found), self.reference.items
        every = ((n, column) for n, item in enumerate(items) for column, cell in enumerate(item) if cell)
        return [fact for fact in every if fact not in had]

    def _own_pages(self, text: str) -> Iterator[Entry]:
        """All of a page is about the item that its title or address names."""
        if head := _PAGE_HEAD.search(text):
            items = self._names.items_in(head[2]) or self._names.items_in(head[1])
            if len(items) == 1:
                yield Entry(
                    items[0], [("", head[1]), *fields_of(text[head.end() :].split("\n"), self._names)]
                )

    def _facts_of(self, entry: Entry) -> Iterator[Fact]:
        """Where a field is labelled with a column's name, that column's value must be in it."""
        by_column: dict[int | None, list[str]] = {}
        for label, text in entry.fields:
            by_column.setdefault(self._names.column_called(label), []).append(text)
        everything = [text for _, text in entry.fields]
        name, *values = self._values[entry.item]
        yield entry.item, 0
        for column, ways in enumerate(values, 1):
            for text in by_column.get(column, everything):
                words = terms(text)
                # A number in the item's own name, as in `Catch 22`, is not its stock.
                if holds(words, name[0]) and ways and ways[0] != name[0] and ways[0][0][-1].isdigit():
                    words = _without(words, name[0])
                if any(holds(words, way) for way in ways):
                    yield entry.item, column
                    break


def _without(words: Terms, name: Terms) -> Terms:
    return tuple(f" {' '.join(words)} ".replace(f" {' '.join(name)} ", " _ ").split())
