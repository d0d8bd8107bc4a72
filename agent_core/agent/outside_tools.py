"""The tools that a user adds to the browser's: checking them before a run, and naming them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Protocol

from agent_core.agent import prompts
from agent_core.agent.functions import FunctionTool
from agent_core.agent.mcp_servers import Server, ServerCommand, ServerTool
from agent_core.browser.actions.base import ACTIONS
from agent_core.browser.secrets import Secret, Secrets, read_secret
from agent_core.errors import SetupError
from agent_core.providers.client import key_in
from agent_core.providers.registry import APIS
from agent_core.providers.writing import sendable_name
from agent_core.runs.spec import RunSpec
from storage.records import Json

MOST_TOOLS = 100  # with the browser's, OpenAI takes 128
SHORTEST_KEY = 8  # local servers are given words such as "none", which are no secret


class OutsideTool(Protocol):
    @property
    def spec(self) -> Json:
        """Its name, description and parameters."""

    def check(self, arguments: Json) -> Json:
        """The arguments for `call`. Raises `BadCall`."""

    async def call(self, arguments: Json) -> str: ...


@dataclass(frozen=True, slots=True)
class ToolSources:
    functions: tuple[FunctionTool, ...]
    commands: tuple[ServerCommand, ...]
    secrets: Secrets  # to mask in what the tools give back

    def named(self, servers: Mapping[ServerCommand, Server]) -> dict[str, OutsideTool]:
        """In the order of their names, which no server's order of listing can change."""
        tools: dict[str, OutsideTool] = {tool.name: tool for tool in self.functions}
        for number, command in enumerate(self.commands, 1):
            for spec in sorted(servers[command].tools, key=lambda spec: spec["name"]):
                name = _free_name(spec["name"], number, {*tools, *built_in_names()})
                tools[name] = ServerTool(servers[command], spec)
        if len(tools) > MOST_TOOLS:
            raise SetupError(f"a run takes at most {MOST_TOOLS} outside tools, and these are {len(tools)}")
        return dict(sorted(tools.items()))


def built_in_names() -> set[str]:
    return {prompts.FINISH, *(tool.name for tool in ACTIONS)}


def tool_sources(spec: RunSpec, functions: Sequence[Callable[..., Any]], secrets: Secrets) -> ToolSources:
    if spec.small_model and (functions or spec.mcp):
        raise SetupError("--small-model has a fixed set of actions, so it takes neither --mcp nor tools")
    tools = tuple(map(FunctionTool, functions))
    names = [tool.name for tool in tools]
    for name in names:
        if name in built_in_names() or names.count(name) > 1:
            other = "another of the tools" if names.count(name) > 1 else "one of the agent's own tools"
            raise SetupError(f"the tool {name} has the name of {other}: rename the function")
    variables = tuple(read_secret(name, "--mcp-env") for name in spec.mcp_env if spec.mcp)
    commands = dict.fromkeys(ServerCommand.parse(command, spec.mcp_dir, variables) for command in spec.mcp)
    masked_only = (*secrets.masked_only, *variables, *_api_keys())
    return ToolSources(tools, tuple(commands), Secrets(secrets.entries, masked_only))


def _api_keys() -> list[Secret]:
    variables = sorted({api.sdk.key_variable for api in APIS})
    return [Secret(name, key_in(name)) for name in variables if len(key_in(name)) >= SHORTEST_KEY]


def _free_name(name: str, server_number: int, taken: set[str]) -> str:
    """A user cannot rename a server's tool, so one whose name is taken gets a prefix."""
    prefixed = (f"mcp{number}_{name}" for number in count(server_number))
    return next(free for free in map(sendable_name, chain([name], prefixed)) if free and free not in taken)
