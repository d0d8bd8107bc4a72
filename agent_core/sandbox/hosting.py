"""Pointing runs at a sandbox that lives as long as they do."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from aiohttp import ClientError, ClientSession, ClientTimeout

from agent_core.errors import SetupError
from agent_core.providers.lookup import parse_model
from agent_core.providers.registry import SIMULATED_HEADER
from agent_core.runs.spec import RunSpec
from agent_core.sandbox.server import Sandbox
from storage.records import Json

TAKEOVER_SECONDS = 0.05


@asynccontextmanager
async def hosted(specs: Sequence[RunSpec], options: Json) -> AsyncIterator[list[RunSpec]]:
    """The specs, set in the shop of a new sandbox with these options."""
    async with Sandbox(**options) as box:
        yield [
            replace(
                spec,
                url=box.shop_url,
                base_url=box.base_url(parse_model(spec.model).provider) if spec.has_model else None,
                sandbox=options,
            )
            for spec in specs
        ]


@asynccontextmanager
async def hosted_again(spec: RunSpec) -> AsyncIterator[None]:
    """A sandbox at a stopped run's own address, which its history is full of."""
    assert spec.url and spec.sandbox is not None
    box = Sandbox(**spec.sandbox, port=urlsplit(spec.url).port or 0)
    async with AsyncExitStack() as held:

        async def serve_once_free() -> None:
            while True:
                await asyncio.sleep(TAKEOVER_SECONDS)
                with suppress(SetupError):
                    await held.enter_async_context(box)
                    return

        try:
            await held.enter_async_context(box)
        except SetupError:
            # The run's first sandbox still serves its companions, and goes when they end.
            if not await _is_sandbox(spec.url):
                raise SetupError(f"another program has this run's sandbox, {spec.url}: use rerun") from None
            held.callback(asyncio.create_task(serve_once_free()).cancel)
        yield


async def _is_sandbox(url: str) -> bool:
    with suppress(ClientError, TimeoutError):
        async with ClientSession(timeout=ClientTimeout(5)) as session, session.head(url) as response:
            return SIMULATED_HEADER in response.headers
    return False
