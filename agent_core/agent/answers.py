"""What counts as an answer: any text, or JSON that follows the user's schema."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from agent_core.agent.reasoning import without_reasoning
from agent_core.errors import SetupError
from storage.records import Json

MAX_SCHEMA_CHARS = 50_000
PROBLEMS_TOLD = 5
_FENCED = re.compile(r"```(?:json)?\s*\n(.*)```", re.DOTALL)


class BadAnswer(Exception):
    """The message tells the model what to mend."""


class AnswerForm:
    def __init__(self, schema: Json | None) -> None:
        self._schema = schema
        self._validator = None if schema is None else _validator(schema)

    @property
    def instruction(self) -> str:
        """To follow the task."""
        if self._schema is None:
            return ""
        return f"\n\nYour answer must be only JSON that follows this JSON Schema:\n{_dump(self._schema)}"

    @property
    def embeddable_schema(self) -> Json:
        """For an answer inside a larger schema, where references would lead astray."""
        if self._schema is None or any(_references(self._schema)):
            return {"type": "string"}
        return self._schema

    def accept(self, given: Any) -> str:
        """The answer as it is stored."""
        given = without_reasoning(given) if isinstance(given, str) else given
        if given is None or (isinstance(given, str) and not given.strip()):
            raise BadAnswer("answer is missing. Usage: finish(answer).")
        if self._validator is None:
            return given if isinstance(given, str) else _dump(given)
        value = _parsed(given) if isinstance(given, str) else given
        problems = [
            f"{error.json_path}: {error.message[:200]}" for error in self._validator.iter_errors(value)
        ]
        if problems:
            raise BadAnswer(f"the answer does not follow the schema. {'; '.join(problems[:PROBLEMS_TOLD])}")
        return _dump(value)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _parsed(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    fenced = _FENCED.fullmatch(text.strip())
    try:
        return json.loads(fenced[1] if fenced else text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise BadAnswer(f"the answer must be only JSON ({error}).") from None


def _validator(schema: Json) -> Any:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict):
        raise SetupError("the answer schema must be a JSON object")
    if len(_dump(schema)) > MAX_SCHEMA_CHARS:
        raise SetupError(f"the answer schema is longer than the limit of {MAX_SCHEMA_CHARS:,} characters")
    kind = validator_for(schema, Draft202012Validator)
    registry: Registry[Any] = Registry()  # an empty one, so that no reference is ever fetched
    try:
        kind.check_schema(schema)
        resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise SetupError(f"the answer schema is not valid at {error.json_path}: {error.message}") from None
    except Unresolvable as error:
        raise SetupError(f"the answer schema refers to {error.ref!r}, which it does not hold") from None
    return kind(schema, registry=registry)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)
