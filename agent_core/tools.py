"""A tool is one typed function: its name, docstring and annotations are all that the model is told."""

import asyncio
import inspect
import json
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import Annotated, Any, NotRequired, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12


class BadCall(Exception):
    """The message tells the model how to mend its call."""


class ToolFailed(Exception):
    """The message tells the model what went wrong."""

    @classmethod
    def of(cls, error: BaseException) -> "ToolFailed":
        return cls(f"{type(error).__name__}: {error}".removesuffix(": "))


class Tool:
    """`function` is plain or async. Its positional-only parameters come from the caller, not the model."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self.function = function
        parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        ]
        # `limit: int = Field(10, le=50)` has pydantic's description as its default, and not a value.
        described = {p.name: p.default for p in parameters if isinstance(p.default, FieldInfo)}
        self._optional = {p.name for p in parameters if p.default is not p.empty}
        self._optional -= {name for name, field in described.items() if field.is_required()}
        self._usage = ", ".join(p.name + "?" * (p.name in self._optional) for p in parameters)
        hints = get_type_hints(function, include_extras=True)
        fields = {p.name: hints.get(p.name, Any) for p in parameters}
        fields |= {name: Annotated[fields[name], field] for name, field in described.items()}
        fields |= {name: NotRequired[fields[name]] for name in self._optional}
        arguments = TypedDict(self.name, fields)  # type: ignore[misc]
        self._adapter = TypeAdapter(with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(arguments))

    @property
    def spec(self) -> dict[str, Any]:
        """The definition that the model is sent."""
        schema = self._adapter.json_schema(schema_generator=_CompactSchema)
        del schema["title"], schema["additionalProperties"]
        description = " ".join((self.function.__doc__ or "").split())
        return {"name": self.name, "description": description, "parameters": schema}

    def check(self, arguments: object, unset: tuple[object, ...] = (None, "")) -> dict[str, Any]:
        """The arguments that were given, as the function's own types. Raises BadCall."""
        usage = f"Usage: {self.name}({self._usage})."
        if not isinstance(arguments, dict):
            raise BadCall(f"The arguments must be a JSON object. {usage}")
        # Some models send null or "" for each optional argument that they have no use for.
        given = {k: v for k, v in arguments.items() if k not in self._optional or v not in unset}
        try:
            return dict(self._adapter.validate_json(json.dumps(given), strict=True))
        except ValidationError as error:
            raise BadCall(f"{_describe(error.errors()[0])}. {usage}") from None

    async def call(self, /, *context: object, **arguments: Any) -> Any:
        """Run the function. A plain one gets a thread, so that it holds up no other run."""
        work = partial(self.function, *context, **arguments)
        value = work() if inspect.iscoroutinefunction(work) else await _in_thread(work)
        # A plain decorator around an async function gives a coroutine too.
        return await value if inspect.isawaitable(value) else value


def named(tools: Iterable[Tool], name: str) -> Tool:
    by_name = {tool.name: tool for tool in tools}
    if name not in by_name:
        raise BadCall(f"There is no tool {name!r:.60}. Use: {', '.join(by_name)}.")
    return by_name[name]


async def _in_thread(work: Callable[[], object]) -> object:
    """Not `asyncio.to_thread`, whose threads are waited for at exit: this one may never return."""
    outcome: Future[object] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:  # wrapped, since a future cannot hold a StopIteration
                outcome.set_exception(ToolFailed.of(error))

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _describe(error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"])) or "The arguments"
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"] == "extra_forbidden":
        return f"There is no argument {place!r:.60}"
    return f"{place}: {error['msg']}"


class _CompactSchema(GenerateJsonSchema):
    """Every call pays for the schemas, so they have no titles, and `X | None` is an X to leave out."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value
