"""Entries in running text: lists, blocks of fields, sections and sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent_core.study.scoring.names import Entry, Field, Names

BREAK = "# "  # a line that no entry runs past
MOST_LINES = 40  # of one entry

# Headings outrank list entries, which outrank plain lines. A lower number is a higher rank.
_LISTED, _PLAIN = 10, 10**9
_MARK = re.compile(r"(\s*)(?:(#{1,6})\s++(?!\|))?(\**\d{1,5}[.)]\**\s+|[-*+•]\s+)?")
_LABELLED = re.compile(r"""[\s*_"']{0,9}([^\W\d][\w ()£$€%]{0,40}?)[\s*_"']{0,9}(?::(?!//)|=|\|)(.+)""")
_BETWEEN_FIELDS = re.compile(r"(?:[,;|]|\s[-–—·])\s+(?=[*_']*[^\W\d][\w ]{0,30}[*_']*:(?!//))")
_BETWEEN_RECORDS = re.compile(r"(?<=\}),\s*(?=\{)")
_BETWEEN_CLAUSES = (re.compile(r"(?<=[.!?;])\s+"), re.compile(r",\s+|\s(?:and|while|but|\|)\s"))


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    rank: int
    items: list[int]
    column: int | None = None  # whose name labels it
    is_bare: bool = False  # nothing but a name

    @classmethod
    def of(cls, text: str, names: Names) -> "_Line":
        mark = _MARK.match(text)
        assert mark
        indent, hashes, bullet = mark.groups("")
        rank = _LISTED + 2 * len(indent) + (not bullet.strip("*")[:1].isdigit()) if bullet else _PLAIN
        column = names.column_called(fields_of([text], names)[0][0])
        words = unmarked(text)
        return cls(
            text, len(hashes) or rank, names.items_in(words), column, names.item_called(words) is not None
        )


def unmarked(line: str) -> str:
    """The number of a list entry is no fact."""
    return _MARK.sub("", line, count=1)


def fields_of(lines: list[str], names: Names) -> list[Field]:
    fields = []
    for line in lines:
        for part in _BETWEEN_FIELDS.split(unmarked(line).strip(" |[{")):
            labelled = _LABELLED.fullmatch(part)
            is_column = labelled and names.column_called(labelled[1]) is not None
            fields.append((labelled[1], labelled[2]) if labelled and is_column else ("", part))
    return fields


def in_lines(texts: list[str], names: Names) -> Iterator[Entry]:
    lines = [_Line.of(part, names) for text in texts for part in _BETWEEN_RECORDS.split(text)]
    blocks = {at: block for block in _blocks(lines) for at in block}
    taken = 0
    for at, line in enumerate(lines):
        if len(line.items) > 1:
            yield from _in_clauses(unmarked(line.text), names, _BETWEEN_CLAUSES)
        elif line.items and at >= taken:
            start = blocks[at].start if line.column == 0 else at
            taken = _end(lines, start, at, blocks)
            yield Entry(line.items[0], fields_of([line.text for line in lines[start:taken]], names))


def _blocks(lines: list[_Line]) -> Iterator[range]:
    """Stretches in which no column's label repeats. `Title: …` need not be the first line of its own."""
    start, columns = None, set[int]()
    for at, line in enumerate([*lines, _Line("", _PLAIN, [])]):
        is_break = not line.text.strip() or line.rank < _LISTED
        if start is not None and (is_break or line.column in columns or line.rank < lines[start].rank):
            yield range(start, at)
            start = None
        if line.column is not None:
            if start is None:
                start, columns = at, set()
            columns.add(line.column)


def _end(lines: list[_Line], start: int, at: int, blocks: dict[int, range]) -> int:
    """An entry runs to the next name, or to the next list entry or heading of its own rank."""
    own, rank = lines[at], lines[start].rank
    last = blocks[at].stop if own.column == 0 and own.rank >= _LISTED else len(lines)
    end = at + 1
    while end < min(last, at + MOST_LINES) and (line := lines[end]).items in ([], own.items):
        is_sibling = line.rank <= (rank if rank < _PLAIN else _LISTED - 1) and line.column is None
        is_other_item = line.column == 0 and not line.items
        is_paragraph_end = not line.text.strip() and rank >= _LISTED and (end > at + 1 or not own.is_bare)
        if is_sibling or is_other_item or is_paragraph_end:
            break
        end += 1
    return end


def _in_clauses(text: str, names: Names, splitters: tuple[re.Pattern[str], ...]) -> Iterator[Entry]:
    """Several items on one line. A clause with no name goes with the one before."""
    latest = None
    for clause in splitters[0].split(text):
        items = names.items_in(clause)
        if len(items) > 1:
            latest = None
            yield from (Entry(item, []) for item in items)
            yield from _in_clauses(clause, names, splitters[1:]) if splitters[1:] else ()
        elif (latest := items[0] if items else latest) is not None:
            yield Entry(latest, fields_of([clause], names))
