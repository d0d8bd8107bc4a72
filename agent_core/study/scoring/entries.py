"""Cutting a text into entries, each about one item, whether it is JSON, a table, a list or prose."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from agent_core.study.scoring.names import Entry, Field, Names
from agent_core.study.scoring.prose import BREAK, in_lines, unmarked
from agent_core.study.scoring.terms import terms

MOST_JSON_DEPTH = 30
MOST_FALSE_STARTS = 200
_JSON_START = re.compile(r"""\{\s*"|\[\s*[\[{"]""")
_ROW_NUMBERS = ((), ("no",), ("n",), ("nr",), ("index",), ("row",), ("rank",), ("position",))
_HTML_LAYOUT = (
    (re.compile(r"(?<!\s)\s*(?:</t[dh]>\s*)?<t[dh]\b[^<>]*>\s*", re.IGNORECASE), " | "),
    (re.compile(r"</t[dh]>\s*</tr>\s*", re.IGNORECASE), " |\n"),
    (re.compile(r"</?(?:tr|table|thead|tbody)\b[^<>]*>", re.IGNORECASE), ""),
    (re.compile(r"<li\b[^<>]*>", re.IGNORECASE), "\n- "),
)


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
        running += [BREAK] if table else lines
    yield from in_lines(running, names)


def _owner(fields: list[Field], names: Names) -> int | None:
    """A field that is only a name outweighs a name inside another, as in a blurb that cites a sequel."""
    texts = [text for label, text in fields if names.column_called(label) == 0] or [t for _, t in fields]
    exact = next((item for text in texts if (item := names.item_called(text)) is not None), None)
    named = {item for text in texts for item in names.items_in(text)}
    return exact if exact is not None else named.pop() if len(named) == 1 else None


def _is_row_number(field: Field, names: Names) -> bool:
    label, text = field
    return (
        terms(label) in _ROW_NUMBERS and text.strip(" .*#").isdigit() and names.column_called(label) is None
    )


def _split_json(text: str) -> tuple[list[Any], str]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    documents, rest = [], []
    done = at = false_starts = 0
    while false_starts < MOST_FALSE_STARTS and (start := _JSON_START.search(text, at)):
        try:
            document, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):  # cut short, perhaps: the objects inside may still be whole
            at, false_starts = start.start() + 1, false_starts + 1
        else:
            is_words = isinstance(document, list) and all(isinstance(part, str) for part in document)
            if is_words and text[text.rfind("\n", 0, start.start()) + 1 : start.start()].strip():
                continue  # a bracket inside a sentence
            documents.append(document)
            rest.append(text[done : start.start()])
            done = at
    return documents, "\n".join([*rest, text[done:]])


def _in_json(node: Any, key: str, names: Names, depth: int) -> Iterator[Entry]:
    """An item's entry is what stands under its name as a key, or the object that holds its name."""
    if (item := names.item_called(key)) is not None:
        yield Entry(item, list(_leaves(node, "", depth)))
    elif isinstance(node, str):
        yield from entries(node, names)
    elif depth and isinstance(node, dict | list):
        if table := list(_in_table(_as_rows(node), names)):
            yield from table
            return
        children = list(node.items()) if isinstance(node, dict) else [(key, child) for child in node]
        own = [(label, child) for label, child in children if isinstance(child, str)]
        leaves = list(_leaves(node, key, depth))
        is_about_one = len({item for _, text in leaves for item in names.items_in(text)}) == 1
        if (item := _owner(own, names)) is not None and (isinstance(node, dict) or is_about_one):
            fields = leaves if is_about_one and not _holds_records(node) else own
            is_numbered = isinstance(node, dict) and _is_row_number(fields[0], names)
            yield Entry(item, fields[is_numbered:])
        elif is_about_one and _is_one_record(node) and (item := _owner(leaves, names)) is not None:
            yield Entry(item, leaves)
        for label, child in children:
            yield from _in_json(child, label, names, depth - 1)


def _is_one_record(node: Any) -> bool:
    """As `{"book": {"title": …}, "offer": {"price": …}}` is. Parts with the same keys are several."""
    if not isinstance(node, dict) or _holds_records(node):
        return False
    keys = [key for part in node.values() if isinstance(part, dict) for key in part]
    return len(keys) == len(set(keys))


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
            yield from _leaves(child, key, depth - 1)
    elif depth and isinstance(node, list):
        for child in node:
            yield from _leaves(child, label, depth - 1)
    elif isinstance(node, str | bool):
        yield label, str(node)


def _separator(line: str) -> str:
    if line.count("|") > line.count("\\|") or "\t" in line.strip():
        return "|" if "|" in line else "\t"
    unquoted = re.sub(r'"[^"]*"', '""', line)
    return next((mark for mark in ";," if re.search(rf"{mark}\S", unquoted)), "")


def _cells(line: str, separator: str) -> list[str]:
    if separator == "|":
        return re.split(r"(?<!\\)\|", unmarked(line).strip().removeprefix("|").removesuffix("|"))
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
        if labels is header and _is_row_number(fields[0], names):
            fields = fields[1:]
        if (item := _owner(fields, names)) is not None:
            found.append(Entry(item, fields))
    # Rows of `label | value` under one name are that item's details, not a table of items.
    if not (len(found) < 2 and any(names.column_called(row[0]) for row in rows[1:])):
        yield from found
