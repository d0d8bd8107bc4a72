"""The proxy's life: listening, serving, and stopping with every call in the record."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.proxy import routes
from agent_core.proxy.exchange import Exchange
from agent_core.proxy.faults import describe_fault
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.runs import Say
from agent_core.proxy.supervisor import Supervisor
from agent_core.proxy.upstream import LONGEST_HEADER, Upstream
from agent_core.runs.controls import follow_controls, repeat
from agent_core.runs.oversight import oversee
from agent_core.runs.worst_case import TotalCap
from storage.database import StorageError
from storage.records import Run
from storage.writer import PATIENCE_SECONDS, Writer, open_writer

GRACE_SECONDS = 3.0  # for the calls in flight when the proxy stops
HELD_UP_SECONDS = 0.5
BACKLOG = 1024

# aiohttp logs a malformed request with its headers, and so with its key.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class _Handler:
    def __init__(self, supervisor: Supervisor, upstream: Upstream) -> None:
        self._supervisor, self._upstream = supervisor, upstream
        self._exchanges: dict[Exchange, asyncio.Future[None]] = {}
        self._uncounted: set[str] = set()  # endpoints that the user has been told of

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        route, options = routes.route_of(request), self._supervisor.options
        try:
            routes.check(request, route, options)
            if endpoint := routes.uncounted_endpoint(request, route):
                self._let_pass(endpoint)
            return await self._carry(request, route, await routes.read_body(request, options.max_body_bytes))
        except Refusal as refusal:
            return refusal.response(routes.dialect_of(request, route))
        except Exception as error:
            if not isinstance(error, ConnectionError):
                self._supervisor.say(f"a request could not be passed on: {describe_fault(error)}")
            raise

    def _let_pass(self, endpoint: str) -> None:
        limit = endpoint in routes.BATCH_ENDPOINTS and self._supervisor.limit_on_batches()
        words = f"requests to {endpoint} pass uncounted: no cost or limit includes them"
        if limit:
            words = f"a batch is refused under {limit}, since its cost cannot be counted"
        if endpoint not in self._uncounted:
            self._uncounted.add(endpoint)
            self._supervisor.say(words)
        if limit:
            raise Refusal(
                403, "limit", f"{words}: send its calls singly, or the batch straight to the provider"
            )

    async def _carry(self, request: web.BaseRequest, route: routes.Route, body: bytes) -> web.StreamResponse:
        exchange = Exchange(request, route, self._supervisor)
        self._exchanges[exchange] = asyncio.get_running_loop().create_future()
        try:
            return await exchange.carry(self._upstream, body)
        finally:
            self._exchanges.pop(exchange).set_result(None)

    async def drain(self) -> None:
        for _ in range(2):  # first for the calls to finish, then for them to be cut
            if self._exchanges:
                await asyncio.wait(self._exchanges.values(), timeout=GRACE_SECONDS)
            for exchange in self._exchanges:
                exchange.cut(Refusal(503, "stopped", "the proxy was stopped"))


@asynccontextmanager
async def serve(database: Path, options: ProxyOptions, config: Config, say: Say) -> AsyncIterator[str]:
    """Gives the URL at which the proxy listens. `say` gets a line for each thing worth telling."""
    async with serve_all(database, [options], config, say) as [url]:
        yield url


@asynccontextmanager
async def serve_all(
    database: Path,
    proxies: Sequence[ProxyOptions],
    config: Config,
    say: Say,
    on_start: Callable[[Run], None] = lambda run: None,
) -> AsyncIterator[list[str]]:
    """A port for each upstream. They share the first one's total cost limit."""
    async with AsyncExitStack() as stack:
        writer = await stack.enter_async_context(open_writer(database))
        writer.on_notice = say
        total = TotalCap(proxies[0].total_cost, await stack.enter_async_context(oversee(writer, config)))
        stack.push_async_callback(_say_if_held_up, writer, say)
        urls = []
        for options in proxies:
            controls = await stack.enter_async_context(follow_controls(writer))
            supervisor = Supervisor(writer, controls, options, config, say, total)
            supervisor.on_start = on_start
            await supervisor.restore()
            urls.append(await stack.enter_async_context(_listen(supervisor)))
        yield urls


async def _say_if_held_up(writer: Writer, say: Say) -> None:
    """The writer waits a while for a locked database, and an impatient user should know what is at stake."""
    with suppress(TimeoutError, StorageError):
        await asyncio.wait_for(writer.flush(), HELD_UP_SECONDS)
    if count := writer.unwritten_calls:
        say(f"waiting up to {PATIENCE_SECONDS:g} s for the database; calls not yet in the record: {count:,}")


@asynccontextmanager
async def _listen(supervisor: Supervisor) -> AsyncIterator[str]:
    options = supervisor.options
    async with AsyncExitStack() as stack:
        reason = "its command ended" if options.command else "the proxy was stopped"
        stack.callback(supervisor.close_all, reason)
        stack.callback(asyncio.create_task(repeat(supervisor.tidy)).cancel)
        upstream = Upstream(options.upstream)
        stack.push_async_callback(upstream.close)

        handler = _Handler(supervisor, upstream)
        server = web.Server(
            handler.serve,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_SILENT,
            max_field_size=LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        site = web.TCPSite(runner, options.host, options.port, backlog=BACKLOG)
        try:
            await site.start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise SetupError(f"cannot listen on {options.host} port {options.port}: {cause}") from error
        try:
            host = f"[{options.host}]" if ":" in options.host else options.host
            yield f"http://{host}:{runner.addresses[0][1]}"
        finally:
            await site.stop()
            server.pre_shutdown()
            await handler.drain()
