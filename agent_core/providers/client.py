"""One streamed call through the provider's official SDK."""

import asyncio
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from agent_core.errors import SetupError
from agent_core.providers.failures import MALFORMED, ProviderFailure, from_error
from agent_core.providers.reading import Assembler
from agent_core.providers.registry import SIMULATED_HEADER, api_for
from storage.records import Json

NO_KEY = "no-key-needed"
CONNECT_SECONDS = 15.0


def key_in(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def missing_key(provider: str) -> str | None:
    """The variable that must be set before this provider can be called, if it is not."""
    api = api_for(provider)
    return api.sdk.key_variable if api.provider.is_hosted and not key_in(api.sdk.key_variable) else None


@dataclass(frozen=True, slots=True)
class Account:
    provider: str
    base_url: str | None
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls, provider: str, base_url: str | None) -> "Account":
        api = api_for(provider)
        variable = api.sdk.key_variable
        key = key_in(variable)
        if not (api.provider.is_hosted or base_url):
            raise SetupError(f"a {provider} model needs --base-url, such as http://127.0.0.1:8080/v1")
        if missing_key(provider):
            raise SetupError(
                f"{variable} is not set: export your key, or try `cachewatch demo`, which needs none"
            )
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"{variable} holds characters that no key has: copy the key again")
        return cls(provider, base_url, key or NO_KEY)


class Client:
    """Shared by all runs on one account, so that they back off together."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._api = api_for(account.provider)
        self._sdk: Any = import_module(self._api.sdk.module)
        make = getattr(self._sdk, self._api.sdk.client)
        # The SDKs' own retries are invisible, and OpenAI's would repeat a call on exhausted quota.
        self._client = make(api_key=account.key, base_url=account.base_url, max_retries=0)
        self._not_before = 0.0

    async def aclose(self) -> None:
        await self._client.close()

    def hold_back(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    @property
    def held_for(self) -> float:
        return max(0.0, self._not_before - time.monotonic())

    async def wait_turn(self) -> None:
        while self.held_for:
            await asyncio.sleep(self.held_for)

    async def stream(
        self, body: bytes, assembler: Assembler, stall_seconds: float, on_simulated: Callable[[], None]
    ) -> Json:
        """Give the response. It goes through the assembler, which keeps what came of one that breaks off."""
        import httpx2

        try:
            async with await self._open(body, stall_seconds) as stream:
                if SIMULATED_HEADER in stream.response.headers:
                    on_simulated()
                if "event-stream" not in stream.response.headers.get("content-type", ""):
                    return self._whole(await stream.response.aread())
                async for event in stream:
                    assembler.feed(event)
        except self._sdk.APIStatusError as error:
            raise self._failure(
                error.status_code, error.body or error.message, error.response.headers
            ) from error
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            if not assembler.finished:
                raise self._broken(error, stall_seconds) from error
        except self._sdk.APIError as error:
            raise self._failure(200, error.body or error.message, {}) from error
        except MALFORMED as error:
            raise ProviderFailure(f"the stream was malformed ({error!r})", "retry", billed=True) from error
        if assembler.error is not None:
            raise self._failure(200, assembler.error, {})
        if not assembler.finished:
            raise ProviderFailure("the stream ended early", "retry", billed=True)
        return assembler.response()

    def _whole(self, content: bytes) -> Json:
        """From a server that does not stream."""
        with suppress(ValueError):
            response = json.loads(content)
            if isinstance(response, dict) and response.get("error"):
                raise self._failure(200, response, {})
            if isinstance(response, dict) and self._api.reply_field in response:
                return response
        raise ProviderFailure("the server's answer is not a model's reply: check --base-url", "give_up")

    async def _open(self, body: bytes, stall_seconds: float) -> Any:
        # The SDK's generic `post` sends these very bytes, so the record is exact, and it hands over the
        # events as plain JSON, with any fields that only this server knows.
        timeout = self._sdk.Timeout(stall_seconds, connect=CONNECT_SECONDS)
        return await self._client.post(
            self._api.path,
            content=body,
            options=self._api.sdk.options | {"timeout": timeout},
            cast_to=object,
            stream=True,
            stream_cls=self._sdk.AsyncStream[object],
        )

    def _failure(self, status: int, body: Any, headers: Any) -> ProviderFailure:
        failure = from_error(status, body, headers)
        if len(self._account.key) >= 8:  # some servers quote a bad key back
            failure.args = (str(failure).replace(self._account.key, "(the key)"),)
        return failure

    def _broken(self, error: Exception, stall_seconds: float) -> ProviderFailure:
        import httpx2

        cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout):
            return ProviderFailure(f"cannot connect to {self._client.base_url}", "retry")
        if isinstance(cause, httpx2.TimeoutException):
            return ProviderFailure(f"the server sent nothing for {stall_seconds:g} s", "retry", billed=True)
        return ProviderFailure("the connection was cut", "retry", billed=True)
