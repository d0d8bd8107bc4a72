"""The MCP server: each tool call reads the database afresh, and none can write to it."""

import inspect
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

from agent_core.errors import SetupError
from storage.database import StorageError, open_database
from tui.mcp import calls, content, runs, spend, studies
from tui.mcp.replies import SIMULATED_NOTE, UNTRUSTED_NOTE
from tui.text import one_line

Tool = Callable[..., Awaitable[Any]]
TOOLS: tuple[Tool, ...] = (
    runs.list_runs,
    runs.get_run,
    runs.get_table,
    runs.compare_runs,
    runs.what_if,
    spend.get_spend,
    studies.list_studies,
    studies.get_study,
    calls.list_calls,
    calls.list_misses,
    calls.list_events,
    calls.get_call,
    content.get_request,
    content.get_text,
    content.get_screenshot,
)
INSTRUCTIONS = (
    "The record of browser-agent runs: what each model call cost, and why the prompt cache hit or missed. "
    "To explain a bill, use get_spend, list_runs, get_run, list_misses, then get_request. "
    "Replies are JSON. While next_offset is not null, pass it as offset to get more. "
    "Money is in US dollars. A null cost or cache_share is unknown, not zero. "
    f"{SIMULATED_NOTE} {UNTRUSTED_NOTE}"
)


class _StrictServer(MCPServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK ignores an unknown argument, so a mistaken filter would seem to match every run."""
        known = {tool.name: list(tool.input_schema["properties"]) for tool in await self.list_tools()}
        if name not in known:
            raise ToolError(f"there is no tool {one_line(name, 100)!r}: use {', '.join(known)}")
        if unknown := [key for key in arguments if key not in known[name]]:
            raise ToolError(
                f"{name} has no argument {one_line(unknown[0], 100)!r}: use {', '.join(known[name])}"
            )
        return await super().call_tool(name, arguments, context)


def build_server(db: Path) -> MCPServer:
    server = _StrictServer(
        "cachewatch", instructions=INSTRUCTIONS, version=version("cachewatch"), log_level="WARNING"
    )
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    for tool in TOOLS:
        description = " ".join(str(tool.__doc__).split())
        server.add_tool(
            _reading(db, tool), description=description, annotations=hints, structured_output=False
        )
    return server


def _reading(db: Path, tool: Tool) -> Tool:
    """Supply a tool's first argument. The file may appear, or be replaced, while a client is connected."""

    @wraps(tool)
    async def with_database(**arguments: Any) -> Any:
        try:
            async with open_database(db, read_only=True) as database, database.snapshot():
                return await tool(database, **arguments)
        except (SetupError, StorageError) as error:
            raise ToolError(one_line(str(error), 1000)) from error

    signature = inspect.signature(tool)
    public = signature.replace(parameters=list(signature.parameters.values())[1:])
    with_database.__signature__ = public  # type: ignore[attr-defined]
    return with_database
