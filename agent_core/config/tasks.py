"""The files that go with a task: a list of tasks, and a schema for the answer."""

import json
import re
from pathlib import Path

from agent_core.config.files import read_text
from agent_core.errors import SetupError
from storage.records import Json

MAX_TASKS = 1000
_LINE = re.compile(r"(?:(https?://\S+)(?:\s+|$))?(.*)", re.IGNORECASE)


def read_tasks(path: Path) -> list[tuple[str | None, str]]:
    """Each task with its own start URL, if it has one."""
    tasks = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if line and not line.startswith("#") and (parts := _LINE.fullmatch(line)):
            if not parts[2]:
                raise SetupError(f"{path}, line {number}: the URL needs a task after it")
            tasks.append((parts[1], parts[2]))
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise SetupError(f"{path} holds {len(tasks):,} tasks; it must hold 1 to {MAX_TASKS:,}, one a line")
    return tasks


def read_schema(path: Path) -> Json:
    try:
        schema = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(schema, dict):
        raise SetupError(f"{path} must hold a JSON Schema, which is a JSON object")
    return schema
