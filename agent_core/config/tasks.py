"""The files that go with a task: a list of tasks, and a schema for the answer."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from agent_core.config.files import read_text
from agent_core.config.spreadsheets import DELIMITERS, BadLine, Row, check_width, filled_rows, reading
from agent_core.errors import SetupError
from storage.records import Json

MAX_TASKS = 1000
Task = tuple[str | None, str]  # its own start URL, if it has one, and its text

_URL = re.compile(r"https?://\S+", re.IGNORECASE)
_LINE = re.compile(rf"(?:({_URL.pattern})(\s+|$))?(.*)", re.IGNORECASE | re.DOTALL)
_TASK_COLUMN = re.compile(r"(task|prompt|question|instruction)s?", re.IGNORECASE)
_URL_COLUMN = re.compile(r"(start[ _-]?)?(url|link)s?", re.IGNORECASE)
_COMMENT = re.compile(r"#\D")  # a bare # heads a column of numbers, and #1 may start a task
_ENDS_IN_A_CELL = re.compile(r'[,;](?:(?:"|[^\W\d])[^/=&]*)?$')
_ADD_HEADER = "start the table with a header, such as URL,Task"


def read_tasks(path: Path) -> list[Task]:
    delimiters = {".csv": ",;\t", ".tsv": "\t,;"}.get(path.suffix.lower())  # the likeliest first
    with reading(path) as text:
        tasks = list(_from_table(text, delimiters) if delimiters else _from_lines(text))
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise SetupError(f"{path} holds {len(tasks):,} tasks; it must hold 1 to {MAX_TASKS:,}, one a line")
    return tasks


def _from_lines(text: str) -> Iterator[Task]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        cells = [cell.strip('" ') for cell in re.split(f"[{DELIMITERS}]", line)]
        is_header = any(map(_TASK_COLUMN.fullmatch, cells)) and (
            len(cells) == 1 or any(map(_URL_COLUMN.fullmatch, cells))
        )
        if is_header or re.match(r'"https?://[^"]*"[\t;,]', line):
            raise BadLine(number, "this looks like a table: end the file's name in .csv or .tsv")
        if line and not line.startswith("#"):
            yield _from_line(number, line)


def _from_line(number: int, line: str) -> Task:
    url, gap, task = _LINE.findall(line)[0]
    if gap in ("", " ") and (cell := _ENDS_IN_A_CELL.search(url)):
        raise BadLine(
            number,
            f"the URL may or may not end in {cell[0][:40]!r}: put two spaces or a tab between the URL "
            "and the task, or save the list as a .csv file",
        )
    return _task(number, url, task)


def _task(line: int, url: str, task: str) -> Task:
    if not task:
        raise BadLine(line, "there is no task on this line")
    if _URL.fullmatch(task) or len(url.split()) > 1:
        raise BadLine(line, "the URL and the task are not in their columns")
    return url or None, task


def _from_table(text: str, delimiters: str) -> Iterator[Task]:
    fits = {delimiter: _fit(filled_rows(text, delimiter)) for delimiter in delimiters}
    best, *as_good = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    rows = [row for row in filled_rows(text, best, strict=True) if not _COMMENT.match(row.cells[0])]
    if header := next(filter(_is_header, rows), None):
        return _under_header(header, rows)
    if as_good and any(fits[best]):
        raise BadLine(rows[0].line, f"the separator could be {best!r} or {as_good[0]!r}: {_ADD_HEADER}")
    return _without_header(rows)


def _fit(rows: list[Row]) -> tuple[int, int]:
    """How well a separator fits: the width of the header, then the number of URLs that it sets apart."""
    width = next((len(row.cells) for row in rows if _is_header(row)), 0)
    return width, sum(len(row.cells) > 1 and _has_url(row) for row in rows)


def _is_header(row: Row) -> bool:
    return any(map(_TASK_COLUMN.fullmatch, row.cells)) and not _has_url(row)


def _has_url(row: Row) -> bool:
    return any(map(_URL.fullmatch, row.cells))


def _under_header(header: Row, rows: list[Row]) -> Iterator[Task]:
    """A title above the header is skipped, and so are other columns, such as notes."""
    tasks = [n for n, name in enumerate(header.cells) if _TASK_COLUMN.fullmatch(name)]
    urls = [n for n, name in enumerate(header.cells) if _URL_COLUMN.fullmatch(name)]
    if len(tasks) > 1 or len(urls) > 1:
        raise BadLine(header.line, "two columns could hold the task, or the URL: rename one")
    for row in rows:
        if _has_url(row) and (row.line < header.line or not urls) and len(row.cells) > 1:
            raise BadLine(row.line, "this URL needs a header above it that names its column URL")
        if row.line > header.line and row.cells != header.cells:
            check_width(header, row)
            task = row.cell(tasks[0])
            yield _task(row.line, row.cell(urls[0]), task) if urls and task else _from_line(row.line, task)


def _without_header(rows: list[Row]) -> Iterator[Task]:
    has_columns = any(len(row.cells) > 1 for row in rows)
    if rows and not _has_url(rows[0]) and (has_columns or len(rows[0].cells[0].split()) == 1):
        raise BadLine(rows[0].line, f"this could be a header or a task: {_ADD_HEADER}")
    for row in rows:
        match sorted(filter(None, row.cells), key=lambda cell: not _URL.fullmatch(cell)):
            case [line]:
                yield _from_line(row.line, line)
            case [url, task] if _URL.fullmatch(url):
                yield _task(row.line, url, task)
            case _:
                raise BadLine(row.line, f"several cells could be the task: quote it, or {_ADD_HEADER}")


def read_schema(path: Path) -> Json:
    try:
        schema = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(schema, dict):
        raise SetupError(f"{path} must hold a JSON Schema, which is a JSON object")
    return schema
