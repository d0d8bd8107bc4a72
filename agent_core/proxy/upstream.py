"""The one server that requests go to."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from io import BytesIO
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from agent_core.proxy.options import is_loopback
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.response_reader import READABLE_ENCODINGS
from agent_core.proxy.routes import RUN_HEADER, TAGS_HEADER, Route

CONNECT_SECONDS = 30
LONGEST_HEADER = 65_536
_HOP_BY_HOP = {
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}
_FOR_THE_PROXY = {"host", "content-length", "expect", RUN_HEADER, TAGS_HEADER}


class Unreachable(Refusal):
    """The upstream gave no response. If it had the request, it may have billed it."""

    def __init__(self, error: Exception) -> None:
        self.was_sent = not isinstance(
            error,
            aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError,
        )
        # The other errors' texts can quote the URL, and with it a key.
        cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        super().__init__(502, "upstream_failed", f"no response from the upstream: {cause}")


class Upstream:
    def __init__(self, url: str) -> None:
        self._base = URL(url)
        host = self._base.host or ""
        is_direct = is_loopback(host) or proxy_bypass(host)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            proxy=None if is_direct else getproxies().get(self._base.scheme),
            # A model may be silent for many minutes. The client decides how long to wait.
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            max_field_size=LONGEST_HEADER,
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def send(
        self, request: web.BaseRequest, route: Route, body: bytes, changed: bytes | None, *, is_read: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A `changed` body goes in place of the client's, and is never compressed. With `is_read`, the
        response is asked for in an encoding that the proxy can unpack.
        """
        body, dropped = (
            (changed, {*_FOR_THE_PROXY, "content-encoding"}) if changed else (body, _FOR_THE_PROXY)
        )
        headers = [
            (name, _readable(value) if is_read and name.lower() == "accept-encoding" else value)
            for name, value in end_to_end(request.headers)
            if name.lower() not in dropped
        ]
        data = aiohttp.BytesIOPayload(BytesIO(body)) if body else None
        try:
            response = await self._session.request(
                request.method, self._target(route), headers=headers, data=data, allow_redirects=False
            )
        except aiohttp.ClientError as error:
            raise Unreachable(error) from None
        async with response:  # hangs up on a response that is left unread, which stops its generation
            yield response

    def _target(self, route: Route) -> URL:
        """Built from parts, so that no path can name another host. A /v1 given on both sides counts once."""
        base, asked = self._base.raw_path.rstrip("/").split("/")[1:], route.path.split("/")[1:]
        overlap = max(n for n in range(len(base) + 1) if base[len(base) - n :] == asked[:n])
        return URL.build(
            scheme=self._base.scheme,
            authority=self._base.raw_authority,
            path="/".join(["", *base, *asked[overlap:]]),
            query_string=route.query,
            encoded=True,
        )


def end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP | named]


def _readable(accepted: str) -> str:
    """A response that the proxy cannot unpack would go unbilled, so only what it can is asked for."""
    offers = accepted.split(",")
    kept = [offer for offer in offers if offer.partition(";")[0].strip().lower() in READABLE_ENCODINGS]
    return ",".join(kept).strip() or "identity"
