"""Cutting a text into entries, each about one item, whether it is JSON, a table, a list or prose."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from agent_core.study.items import Names
from agent_core.study.wording import terms

Field = tuple[str, str]  # a label, which may be empty, and its text

MOST_LINES = 40  # of one entry in running text
MOST_JSON_DEPTH = 30
_JSON_START = re.compile(r"""\{\s*"|\[\s*[\[{"]""")
_MARK = re.compile(r"(\s*)(?:(#{1,6})\s+)?(\**\d{1,5}[.)]\**\s+|[-*+•]\s+)?")
_LABELLED = re.compile(r"""[\s*_"]*([^\W\d][\w ()£$€%]{0,40}?)[\s*_"]*(?::(?!//)|=|\|)(.+)""", re.DOTALL)
_BETWEEN_FIELDS = re.compile(r"(?:[,;|]|\s[-–—·])\s+(?=[*_]*[^\W\d][\w ]{0,30}[*_]*:(?!//))")
_BETWEEN_CLAUSES = (re.compile(r"(?<=[.!?;])\s+"), re.compile(r",\s+|\s+(?:and|while|but|\|)\s+"))
_ROW_NUMBERS = ((), ("no",), ("n",), ("nr",), ("index",), ("row",))
_HTML_LAYOUT = (
    (re.compile(r"\s*(?:</t[dh]>\s*)?<t[dh]\b[^<>]*>\s*", re.IGNORECASE), " | "),
    (re.compile(r"\s*</t[dh]>\s*</tr>\s*", re.IGNORECASE), " |\n"),
    (re.compile(r"</?(?:tr|table|thead|tbody)\b[^<>]*>", re.IGNORECASE), ""),
    (re.compile(r"<li\b[^<>]*>", re.IGNORECASE), "\n- "),
)


@dataclass(frozen=True, slots=True)
class Entry:
    item: int
    fields: list[Field]


def entries(text: str, names: Names) -> Iterator[Entry]:
    documents, rest = _split_json(text)
    for document in documents:
        yield from _in_json(document, "", names, MOST_JSON_DEPTH)
    for pattern, plain in _HTML_LAYOUT:
        rest = pattern.sub(plain, rest)
    running: list[str] = []
    for separator, group in groupby(rest.split("\n"), _separator):
        lines = list(group)
        table = list(_in_table([_cells(line, separator) for line in lines], names)) if separator else []
        yield from table
        running += ["", "#"] if table else lines
    yield from _in_lines(running, names)


def fields_of(lines: list[str]) -> list[Field]:
    fields = []
    for line in lines:
        for part in _BETWEEN_FIELDS.split(_unmarked(line).strip(" |")):
            labelled = _LABELLED.fullmatch(part)
            fields.append((labelled[1], labelled[2]) if labelled else ("", part))
    return fields


def _owner(fields: list[Field], names: Names) -> int | None:
    """A field that is only a name outweighs a name inside another, as in a blurb that cites a sequel."""
    texts = [text for label, text in fields if names.column_called(label) == 0] or [t for _, t in fields]
    exact = next((item for text in texts if (item := names.item_called(text)) is not None), None)
    named = {item for text in texts for item in names.items_in(text)}
    return exact if exact is not None else named.pop() if len(named) == 1 else None


def _split_json(text: str) -> tuple[list[Any], str]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    documents, rest, done, at = [], [], 0, 0
    while start := _JSON_START.search(text, at):
        try:
            document, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):  # cut short, perhaps: the objects inside may still be whole
            at = start.start() + 1
        else:
            is_words = isinstance(document, list) and all(isinstance(part, str) for part in document)
            if is_words and text[text.rfind("\n", 0, start.start()) + 1 : start.start()].strip():
                continue  # a bracket inside a sentence
            documents.append(document)
            rest.append(text[done : start.start()])
            done = at
    return documents, "\n".join([*rest, text[done:]])


def _in_json(node: Any, key: str, names: Names, depth: int) -> Iterator[Entry]:
    if not depth:
        return
    if (item := names.item_called(key)) is not None:
        yield Entry(item, [("", key), *_leaves(node, "", depth)])
    elif isinstance(node, str):
        if depth > MOST_JSON_DEPTH - 3 or "{" not in node:
            yield from entries(node, names)
    elif isinstance(node, dict | list):
        children = list(node.items()) if isinstance(node, dict) else [(key, child) for child in node]
        leaves = list(_leaves(node, key, depth))
        own = [(label, child) for label, child in children if isinstance(child, str)]
        named = {item for _, text in leaves for item in names.items_in(text)}
        if table := list(_in_table(_as_rows(node), names)):
            yield from table
        elif len(named) == 1 and isinstance(node, dict) and not _holds_records(node):
            if (item := _owner(leaves, names)) is not None:
                yield Entry(item, leaves)
                return
        elif (item := _owner(own, names)) is not None and (isinstance(node, dict) or len(named) == 1):
            yield Entry(item, own if _holds_records(node) else leaves)
        for label, child in () if table else children:
            yield from _in_json(child, label, names, depth - 1)


def _holds_records(node: Any) -> bool:
    children = node.values() if isinstance(node, dict) else [node]
    return any(
        isinstance(child, list) and sum(isinstance(part, dict | list) for part in child) > 1
        for child in children
    )


def _as_rows(node: Any) -> list[list[str]]:
    """A list of rows, or lists of one length under their keys, as a table."""
    rows = node if isinstance(node, list) else [[key, *v] for key, v in node.items() if isinstance(v, list)]
    is_flat = all(isinstance(row, list) and not any(isinstance(c, dict | list) for c in row) for row in rows)
    return [[str(cell) for cell in row] for row in rows] if is_flat else []


def _leaves(node: Any, label: str, depth: int) -> Iterator[Field]:
    if depth and isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(child, f"{label}.{key}" if label else key, depth - 1)
    elif depth and isinstance(node, list):
        for child in node:
            yield from _leaves(child, label, depth - 1)
    elif isinstance(node, str | bool):
        yield label.rpartition(".")[2], str(node)


def _separator(line: str) -> str:
    if line.count("|") > line.count("\\|") or "\t" in line.strip():
        return "|" if "|" in line else "\t"
    unquoted = re.sub(r'"[^"]*"', '""', line)
    return next((mark for mark in ";," if re.search(rf"{mark}\S", unquoted)), "")


def _cells(line: str, separator: str) -> list[str]:
    if separator == "|":
        return re.split(r"(?<!\\)\|", _unmarked(line).strip().removeprefix("|").removesuffix("|"))
    try:
        return next(csv.reader([line], delimiter=separator))
    except csv.Error:
        return [line]


def _in_table(rows: list[list[str]], names: Names) -> Iterator[Entry]:
    """Nothing, unless the rows are a table: a header over items, or items across the top."""
    rows = [row for row in rows if any(map(terms, row))]
    if len(rows) < 2:
        return
    if sum(names.item_called(cell) is not None for cell in rows[0][1:]) > 1 or (
        names.column_called(rows[0][0]) == 0 and any(names.item_called(c) is not None for c in rows[0][1:])
    ):
        rows = [[row[n] if n < len(row) else "" for row in rows] for n in range(len(rows[0]))]
    header = rows[0] if _owner([("", cell) for cell in rows[0]], names) is None else []
    if not header and len({len(row) for row in rows}) > 1:
        return
    found = []
    for row in rows[bool(header) :]:
        labels = header if len(row) == len(header) else [""] * len(row)
        fields = list(zip(labels, row, strict=True))
        if labels is header and terms(header[0]) in _ROW_NUMBERS and row[0].strip(" .").isdigit():
            fields = fields if names.column_called(header[0]) is not None else fields[1:]
        if (item := _owner(fields, names)) is not None:
            found.append(Entry(item, fields))
    # Rows of `label | value` under one name are that item's details, not a table of items.
    if not (len(found) < 2 and any(names.column_called(row[0]) for row in rows[1:])):
        yield from found


def _in_lines(lines: list[str], names: Names) -> Iterator[Entry]:
    named = [names.items_in(_unmarked(line)) for line in lines]
    taken = 0
    for at, items in enumerate(named):
        if len(items) > 1:
            yield from _in_clauses(_unmarked(lines[at]), names, _BETWEEN_CLAUSES)
        elif items and at >= taken:
            start, end = _extent(lines, named, at, taken, names)
            yield Entry(items[0], fields_of(lines[start:end]))
            taken = end


def _extent(lines: list[str], named: list[list[int]], at: int, first: int, names: Names) -> tuple[int, int]:
    """The lines that belong with a name: to the next name, sibling or heading, or its own block."""
    label = names.column_called(fields_of([lines[at]])[0][0])
    start = at
    if label == 0:  # `Title: …` need not be the first field of its block
        while start > first and _is_field(lines[start - 1], names) and not _opens_block(lines, start):
            start -= 1
    rank = _rank(lines[start])
    end = at + 1
    while end < min(len(lines), at + MOST_LINES) and named[end] in ([], named[at]):
        line = lines[end]
        if label == 0 and not line.strip():
            break
        if names.column_called(fields_of([line])[0][0]) == 0 and not named[end]:
            break  # an item that the reference does not have
        is_own_field = _is_field(line, names) and not _opens_block(lines, end)
        if _rank(line) <= (rank if rank < _PLAIN else _LISTED - 1) and not is_own_field:
            break
        if not line.strip() and rank >= _LISTED and end > at + 1:
            break
        end += 1
    return start, end


_LISTED, _PLAIN = 10, 1000


def _rank(line: str) -> int:
    """Headings outrank list entries, which outrank plain lines. Lower is higher."""
    mark = _MARK.match(line)
    assert mark
    if mark[2] or line == "#":
        return len(mark[2] or "#")
    return _LISTED + 2 * len(mark[1]) + (not mark[3].strip("*")[:1].isdigit()) if mark[3] else _PLAIN


def _opens_block(lines: list[str], at: int) -> bool:
    """Whether a line is a list entry with its fields under it."""
    return at + 1 < len(lines) and _rank(lines[at]) < _rank(lines[at + 1]) and bool(lines[at + 1].strip())


def _is_field(line: str, names: Names) -> bool:
    return names.column_called(fields_of([line])[0][0]) is not None


def _unmarked(line: str) -> str:
    """The number of a list entry is no fact."""
    return _MARK.sub("", line, count=1)


def _in_clauses(text: str, names: Names, splitters: tuple[re.Pattern[str], ...]) -> Iterator[Entry]:
    """Several items on one line. A clause with no name goes with the one before."""
    latest = None
    for clause in splitters[0].split(text) if splitters else [text]:
        items = names.items_in(clause)
        if len(items) == 1:
            latest = Entry(items[0], fields_of([clause]))
            yield latest
        elif not items and latest:
            yield Entry(latest.item, fields_of([clause]))
        elif items:
            latest = None
            yield from _in_clauses(clause, names, splitters[1:]) if splitters[1:] else ()
    for item in names.items_in(text):
        yield Entry(item, [])
