"""A routine as TOML. The libraries give each element a table of its own, which makes a step hard to read."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.config.files import read_toml
from agent_core.errors import SetupError
from agent_core.routines.routine import Routine
from storage.records import Json

LINE_CHARS = 110
_HEADING = "# A cachewatch routine. `cachewatch replay FILE` does its steps, and --set changes a parameter."
_FIRST_KEYS = ("do", "on", "to", "focus", "next")


def write_routine(routine: Routine, path: Path) -> None:
    """Whole or not at all. It takes the place of another routine, but of no other file."""
    try:
        if path.exists() and not _may_be_replaced(path):
            raise SetupError(f"{path} exists and is not a routine: remove it, or name another file")
        with TemporaryDirectory(prefix=".cachewatch-", dir=path.parent) as folder:
            draft = Path(folder, "routine")
            draft.touch(mode=0o600)  # it holds what was typed
            draft.write_text(as_toml(routine), "utf-8", errors="replace")
            draft.replace(path.resolve())
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}") from error


def as_toml(routine: Routine) -> str:
    settings = routine.to_json()
    parameters, steps = settings.pop("parameters", {}), settings.pop("step", [])
    lines = [_HEADING, *_pairs(settings)]
    if parameters:
        lines += ["", "[parameters]", *_pairs(parameters)]
    for step in steps:
        fields = step.pop("fields", {})
        lines += ["", "[[step]]", *_pairs({key: step[key] for key in _FIRST_KEYS if key in step} | step)]
        if fields:
            lines += ["[step.fields]", *_pairs(fields)]
    return "\n".join(lines) + "\n"


def _may_be_replaced(path: Path) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return path.is_file()  # a device or a pipe has no size either
    try:
        read_toml(path, Routine)
    except SetupError:
        return False
    return True


def _pairs(table: Json) -> Iterator[str]:
    for key, value in table.items():
        line = f"{_key(key)} = {_value(value)}"
        if isinstance(value, list) and len(value) > 1 and len(line) > LINE_CHARS:
            line = "\n".join([f"{_key(key)} = [", *(f"    {_value(item)}," for item in value), "]"])
        yield line


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    # JSON's escapes are TOML's too. What cannot be seen is escaped, so that the file shows all that it does.
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
