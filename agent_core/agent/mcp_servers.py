"""MCP servers over stdio. A runner starts each once, and again if it crashes or hangs."""

import asyncio
import json
import logging
import os
import shlex
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, TextIO, cast

from agent_core.browser.secrets import Secret
from agent_core.errors import SetupError
from agent_core.log import masked
from agent_core.tools import ToolFailed
from storage.records import Json

if TYPE_CHECKING:  # the SDK is slow to import, and most runs have no server
    from mcp import Client
    from mcp.types import CallToolResult, ContentBlock

START_SECONDS = 60.0  # npx and uvx may have to download it
CHECK_SECONDS = 5.0
LAST_OUTPUT_BYTES = 20_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ServerCommand:
    words: tuple[str, ...]
    folder: str | None
    variables: tuple[Secret, ...]  # all that it gets of our environment, beside a few such as PATH and HOME

    @classmethod
    def parse(cls, command: str, folder: str | None, variables: tuple[Secret, ...]) -> "ServerCommand":
        try:
            # On Windows a backslash is part of a path.
            words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise SetupError(f"the command of --mcp cannot be read: {str(error).lower()}") from None
        if not words:
            raise SetupError('--mcp takes the command that starts a server, such as "python server.py"')
        if words[0].startswith(("http://", "https://")):
            raise SetupError("--mcp takes the command that starts a server over stdio, not an address")
        return cls(tuple(words), folder, variables)

    def __str__(self) -> str:
        return masked(shlex.join(self.words))[:200]


class Server:
    def __init__(self, command: ServerCommand) -> None:
        self.command = command
        self.tools: list[Json] = []  # each with name, description and parameters
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        self._repairing = asyncio.Lock()
        self._is_suspect = False
        self._calls = 0  # in flight

    async def start(self) -> None:
        """Raises `SetupError`."""
        self._stopping.clear()
        ready: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(ready))
        try:
            problem = await asyncio.shield(ready)
        except asyncio.CancelledError:
            self._holder.cancel()
            raise
        if problem:
            raise SetupError(f"the MCP server `{self.command}` did not start: {problem}")

    async def stop(self) -> None:
        self._client = None
        self._stopping.set()
        if self._holder:
            await asyncio.wait([self._holder])

    async def call(self, name: str, arguments: Json) -> str:
        from mcp.shared.exceptions import ConnectionClosedError

        client = await self._working_client()
        self._calls += 1
        try:
            result = await client.call_tool(name, arguments)
        except ConnectionClosedError:
            self._client = None if self._client is client else self._client
            raise ToolFailed(
                "its server stopped, so the call may or may not have taken effect. "
                "The server is started again for the next call."
            ) from None
        except asyncio.CancelledError:
            self._is_suspect = True
            raise
        finally:
            self._calls -= 1
        if result.is_error:
            raise ToolFailed(_result_text(result))
        return _result_text(result)

    async def _working_client(self) -> "Client":
        """A call that was given up may have left the server stuck. One that still answers keeps its state."""
        async with self._repairing:
            if self._client and self._is_suspect and not self._calls:
                self._client = self._client if await _answers(self._client) else None
                self._is_suspect = False
            if self._client is None:
                await self.stop()
                try:
                    await self.start()
                except SetupError as error:
                    raise ToolFailed(str(error)) from None
            assert self._client
            return self._client

    async def _hold(self, ready: asyncio.Future[str | None]) -> None:
        """The SDK's client must be entered and left by one task, which no run's kill may cancel."""
        from mcp import Client, StdioServerParameters, stdio_client

        program, *arguments = self.command.words
        variables = {secret.name: secret.value for secret in self.command.variables}
        server = StdioServerParameters(
            command=program, args=arguments, env=variables, cwd=self.command.folder
        )
        problem = ""
        with TemporaryFile("a+b") as errors:  # a pipe would stall a server whose output nobody reads
            try:
                async with (
                    asyncio.timeout(START_SECONDS) as starting,
                    Client(stdio_client(server, cast(TextIO, errors)), cache=None) as client,
                ):
                    self.tools = await _list_tools(client)
                    starting.reschedule(None)
                    self._client = client
                    ready.set_result(None)
                    await self._stopping.wait()
            except Exception as error:
                problem = _cause(error)
            finally:
                self._client = None
            output = masked(_last_output(errors))
        if output:
            log.info("the MCP server `%s` wrote:\n%s", self.command, output)
        if not ready.done():
            last_line = output.rpartition("\n")[2][:300]
            ready.set_result(f"{problem}; its last output was: {last_line}" if last_line else problem)


@dataclass(frozen=True, slots=True)
class ServerTool:
    server: Server
    spec: Json

    def check(self, arguments: Json) -> Json:
        return arguments  # the server checks them

    async def call(self, arguments: Json) -> str:
        return await self.server.call(self.spec["name"], arguments)


@asynccontextmanager
async def open_servers(commands: Iterable[ServerCommand]) -> AsyncIterator[dict[ServerCommand, Server]]:
    servers = {command: Server(command) for command in commands}
    try:
        for server in servers.values():
            await server.start()
            if not server.tools:
                raise SetupError(f"the MCP server `{server.command}` has no tools")
        yield servers
    finally:
        await asyncio.gather(*(server.stop() for server in servers.values()))


async def _list_tools(client: "Client") -> list[Json]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    # OpenAI refuses an object without properties.
    return [
        {
            "name": tool.name,
            "description": tool.description or "",
            "parameters": {"type": "object", "properties": {}} | tool.input_schema,
        }
        for tool in tools
    ]


async def _answers(client: "Client") -> bool:
    with suppress(Exception):
        await asyncio.wait_for(client.list_tools(), CHECK_SECONDS)
        return True
    return False


def _result_text(result: "CallToolResult") -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_block_text, result.content))


def _block_text(block: "ContentBlock") -> str:
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    text = getattr(block.resource if block.type == "resource" else block, "text", None)
    return f"[{block.type} left out: only text is passed on]" if text is None else str(text)


def _cause(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {START_SECONDS:g} s"
    return masked(str(error)).partition("\n")[0][:200] or type(error).__name__


def _last_output(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - LAST_OUTPUT_BYTES))
    return errors.read(LAST_OUTPUT_BYTES).decode(errors="replace").strip()
