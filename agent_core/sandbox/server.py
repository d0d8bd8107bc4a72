"""The sandbox: the emulated APIs, the shop and the ledger on one loopback port."""

import asyncio
import math
from collections.abc import Sequence
from functools import partial
from typing import Self, get_args

from aiohttp import web

from agent_core.errors import SetupError
from agent_core.providers.registry import SIMULATED_HEADER, api_for
from agent_core.sandbox.billing import Billing, CacheMode
from agent_core.sandbox.delivery import deliver
from agent_core.sandbox.dialects.base import Dialect
from agent_core.sandbox.dialects.chat import Chat
from agent_core.sandbox.dialects.messages import Messages
from agent_core.sandbox.dialects.responses import Responses
from agent_core.sandbox.emulator import Emulator
from agent_core.sandbox.faults import FAULTS, Fault, FaultPlan
from agent_core.sandbox.ledger import Entry
from agent_core.sandbox.model import Model
from agent_core.sandbox.quirks import NONE, Quirks
from agent_core.sandbox.rejection import Rejection, too_large
from agent_core.sandbox.shop.catalogue import MAX_BOOKS
from agent_core.sandbox.shop.site import Shop
from agent_core.sandbox.stand_in import stand_in

HOST = "127.0.0.1"
_PREFIXES = {"anthropic": "", "openai": "/v1", "compatible": "/compatible/v1"}
PROVIDERS = tuple(_PREFIXES)


class Sandbox:
    """Use as `async with Sandbox() as box`. docs/sandbox.md describes the options."""

    def __init__(
        self,
        *,
        latency: float = 0.0,
        model: Model = stand_in,
        port: int = 0,
        books: int = 60,
        page_weight: float = 1.0,
        cache: CacheMode = "on",
        report_cache: bool = True,
        window: int | None = None,
        keep_bodies: bool = False,
        fault_rate: float = 0.0,
        fault_kinds: Sequence[Fault] = FAULTS,
        seed: int = 0,
        quirks: Quirks = NONE,
    ) -> None:
        _check_range("latency", latency, 0, 3600)
        _check_range("port", port, 0, 65_535)
        _check_range("books", books, 1, MAX_BOOKS)
        _check_range("page_weight", page_weight, 0, 100)
        _check_range("window", 1 if window is None else window, 1, math.inf)
        if cache not in get_args(CacheMode):
            raise SetupError(f"Unknown cache mode {cache!r}: choose from {', '.join(get_args(CacheMode))}.")
        self.latency = latency
        self.ledger: list[Entry] = []
        self._port = port
        self._shop = Shop(books, page_weight)
        faults = FaultPlan(fault_rate, seed, fault_kinds)
        self._emulator = Emulator(model, Billing(cache), faults, report_cache, window, keep_bodies, quirks)
        self._calls: set[asyncio.Task[object]] = set()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}"

    @property
    def shop_url(self) -> str:
        return f"{self.url}/"

    @property
    def ledger_url(self) -> str:
        return f"{self.url}/ledger"

    def base_url(self, provider: str) -> str:
        """What that provider's SDK takes as `base_url`."""
        return self.url + _PREFIXES[provider]

    def inject(self, fault: Fault, times: int = 1, after: int = 0) -> None:
        """Behind any faults already queued, let `after` valid requests pass, then fail `times` of them."""
        self._emulator.faults.add(fault, times, after)

    def advance(self, seconds: float) -> None:
        """Move the caches' clock forward."""
        self._emulator.skipped_seconds += seconds

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(self._app(), access_log=None, handler_cancellation=True)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, HOST, self._port).start()
        except OSError as error:
            await self._runner.cleanup()
            raise SetupError(
                f"Cannot listen on port {self._port} ({error.strerror}): choose another."
            ) from error
        self._port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def _app(self) -> web.Application:
        served: list[tuple[str, Dialect]] = [
            ("anthropic", Messages()),
            ("openai", Responses()),
            ("openai", Chat()),
            ("compatible", Chat()),
        ]
        app = web.Application()
        for provider, dialect in served:
            app.router.add_post(
                _PREFIXES[provider] + dialect.api.path, partial(self._serve, provider, dialect)
            )
        app.add_routes([web.get("/ledger", self._serve_ledger), *self._shop.routes()])
        app.on_response_prepare.append(_label_simulated)
        app.on_shutdown.append(self._end_calls)
        return app

    async def _serve(self, provider: str, dialect: Dialect, request: web.Request) -> web.StreamResponse:
        entry, pause, task = Entry(dialect.api.name), self.latency / 2, asyncio.current_task()
        assert task is not None
        self._calls.add(task)
        try:
            raw = await _read(request, provider)
            betas = request.headers.get("anthropic-beta", "")
            outcome = self._emulator.call(provider, dialect, raw, betas, entry, begins_in=pause)
            self.ledger.append(entry)
            return await deliver(request, dialect, outcome, entry.fault, pause)
        except Rejection as rejection:
            entry.status, entry.refused = rejection.status, None if entry.fault else rejection.message
            self.ledger.append(entry)
            body = self._emulator.quirks.worded(rejection).body(dialect.api)
            return web.json_response(body, status=rejection.status, headers=rejection.headers)
        except asyncio.CancelledError:
            entry.hung_up = task in self._calls
            raise
        except ConnectionError:
            entry.hung_up = True
            return web.Response()  # nobody is left to read it
        finally:
            self._calls.discard(task)

    async def _serve_ledger(self, request: web.Request) -> web.Response:
        return web.json_response([entry.as_json() for entry in self.ledger])

    async def _end_calls(self, app: web.Application) -> None:
        while self._calls:
            self._calls.pop().cancel()


async def _read(request: web.Request, provider: str) -> bytes:
    limit = api_for(provider).provider.traits("").max_body_bytes
    if (request.content_length or 0) > limit:
        raise too_large()
    try:
        return await request.clone(client_max_size=limit).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large() from None


async def _label_simulated(request: web.Request, response: web.StreamResponse) -> None:
    response.headers[SIMULATED_HEADER] = "1"


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise SetupError(f"The sandbox's {name} cannot be {value}: give a number from {low} to {high}.")
