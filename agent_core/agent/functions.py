"""The user's Python functions, as tools."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from pydantic import PydanticUserError
from pydantic_core import to_json

from agent_core.errors import SetupError
from agent_core.tools import Tool, ToolFailed
from storage.records import Json

_NAME = re.compile(r"[A-Za-z0-9_]{1,64}")  # what the providers accept


class FunctionTool:
    def __init__(self, function: Callable[..., Any]) -> None:
        _check_function(function)
        try:
            self._tool = Tool(function)
            self.spec = self._tool.spec
        except (PydanticUserError, NameError, TypeError, ValueError) as error:
            cause = str(error).partition(". ")[0].partition("\n")[0]
            raise SetupError(
                f"the arguments of the tool {function.__name__} have no schema: {cause}"
            ) from None
        self.name = self._tool.name

    def check(self, arguments: Json) -> Json:
        return self._tool.check(arguments, unset=(None,))  # "" may mean something else than the default

    async def call(self, arguments: Json) -> str:
        try:
            value = await self._tool.call(**arguments)
        except SystemExit as error:  # asyncio would end the whole program
            raise ToolFailed.of(error) from error
        return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def _check_function(function: Callable[..., Any]) -> None:
    name = getattr(function, "__name__", "")
    if not (inspect.isroutine(function) and _NAME.fullmatch(name)):
        raise SetupError(
            "a tool must be a function with a name of at most 64 ASCII letters, digits and underscores, "
            f"not {name or type(function).__name__!r}"
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise SetupError(f"the tool {name} must return its result, not yield it")
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.POSITIONAL_ONLY and parameter.default is parameter.empty:
            raise SetupError(f"the tool {name} must take {parameter.name} by name: remove the /")
