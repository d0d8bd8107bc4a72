"""Reading the files that users write, with errors that name the file, the key and the near match."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from agent_core.errors import SetupError

MAX_BYTES = 5_000_000


class Table(BaseModel):
    """A TOML table in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Parsed = TypeVar("Parsed", bound=Table)


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    if len(text) > MAX_BYTES:
        raise SetupError(f"{path} is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    if "\0" in text:
        raise SetupError(f"{path} is not UTF-8 text: save it as UTF-8")
    return text


def read_toml(path: Path, shape: type[Parsed]) -> Parsed:
    try:
        return shape.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise SetupError(f"{path}: {_first_problem(error, shape)}") from error


def near_match(word: str, known: Iterable[str]) -> str:
    matches = get_close_matches(word.lower(), list(known), n=1)
    return f" (did you mean {matches[0]!r}?)" if matches else ""


def _first_problem(error: ValidationError, shape: type[Table]) -> str:
    # A misspelt key also shows as a missing one, and the misspelling is the better clue.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "extra_forbidden":
        name = str(problem["loc"][-1])
        known = _keys(shape.model_json_schema())
        return f"unknown key {key!r}" + (
            " (it belongs in another table)" if name in known else near_match(name, known)
        )
    if problem["type"] == "missing":
        return f"the key {key!r} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _keys(schema: dict[str, Any]) -> set[str]:
    return {
        key for table in (schema, *schema.get("$defs", {}).values()) for key in table.get("properties", ())
    }
