"""Plain text, CSV, TSV and JSON."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import webencodings

from agent_core.browser.documents.content import MAX_CHARS, ContentWriter, Unreadable

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[}\]],')


def read_text(path: Path, writer: ContentWriter) -> None:
    writer.add(_decoded(path, writer))


def read_json(path: Path, writer: ContentWriter) -> None:
    """One record a line, for `find`. It is not written anew, which would round numbers and drop twin keys."""
    text = _decoded(path, writer)
    try:
        json.loads(text, object_pairs_hook=len)
    except (ValueError, RecursionError):
        writer.content.notes.append("The file is not valid JSON, and may be damaged. It is shown as text.")
    else:
        text = _JSON_TOKEN.sub(_readable_token, text)
    writer.add(text)


def read_csv(path: Path, writer: ContentWriter) -> None:
    text = _decoded(path, writer)
    csv.field_size_limit(MAX_CHARS)
    if declared := re.match(r'"?sep=(.)"?\r?\n', text):  # Excel's way to name the delimiter
        delimiter, text = declared[1], text[declared.end() :]
    else:
        candidates = "\t" if path.suffix.lower() != ".csv" and "\t" in text else "\t;,|"
        delimiter = max(candidates, key=lambda candidate: _regularity(text[:100_000], candidate))
    try:
        writer.add_table(_rows(text, delimiter, strict=True))
    except csv.Error:  # a stray quotation mark would swallow the rows after it
        writer.content.lines.clear()
        writer.content.tables.clear()
        writer.content.notes.append("The file's quotation marks do not pair up, so it is shown as text.")
        writer.add(text)


def _decoded(path: Path, writer: ContentWriter) -> str:
    """Masked already, since a secret may hold a delimiter."""
    text, _ = webencodings.decode(path.read_bytes(), "utf-8")
    if "\0" in text:
        raise Unreadable("it is not UTF-8 text")
    if "\ufffd" in text:
        writer.content.notes.append("The file is not all UTF-8: each \ufffd stands for an unknown character.")
    return writer.mask(text)


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _regularity(sample: str, delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(row) for row in islice(_rows(sample, delimiter, strict=False), 100) if len(row) > 1)
    return max(widths.values(), default=0)


def _readable_token(token: re.Match[str]) -> str:
    if token[0].startswith('"'):
        return json.dumps(json.loads(token[0]), ensure_ascii=False) if "\\" in token[0] else token[0]
    return token[0] + "\n"
