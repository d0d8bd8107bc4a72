"""The user's own proxies, from HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""

import asyncio
import base64
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from agent_core.errors import SetupError

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
END_OF_HEAD = b"\r\n\r\n"
_CONNECT_SECONDS = 20


class ProxyFailure(OSError):
    """The message says what the proxy did, and holds nothing that it wrote."""


@dataclass(frozen=True)
class UpstreamProxy:
    variable: str
    host: str
    port: int
    is_tls: bool
    credentials: str = field(repr=False)
    """`user:password`, or empty."""

    @classmethod
    def parse(cls, variable: str, url: str) -> "UpstreamProxy":
        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.path:
                is_tls = parts.scheme == "https"
                credentials = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else ""
                return cls(
                    variable, parts.hostname, parts.port or (443 if is_tls else 80), is_tls, credentials
                )
        # The value is not echoed: it may hold a password.
        raise SetupError(
            f"{variable} must be an http(s) proxy, like http://user:password@proxy.example:3128, "
            "with any sign in the password percent-encoded"
        )

    async def connect(self) -> Streams:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(self.host, self.port, ssl=self.is_tls or None)
        except OSError as error:
            raise ProxyFailure(f"the proxy in {self.variable} cannot be reached") from error

    async def tunnel(self, streams: Streams, target: str) -> None:
        reader, writer = streams
        writer.write(self._authorized(f"CONNECT {target} HTTP/1.1\r\nHost: {target}".encode()))
        try:
            status = int((await reader.readuntil(END_OF_HEAD)).split()[1])
        except (EOFError, ValueError, IndexError, asyncio.LimitOverrunError):
            raise ProxyFailure(f"the proxy in {self.variable} did not answer in HTTP") from None
        if status == 407:
            raise ProxyFailure(
                f"the proxy in {self.variable} wants a valid user name and password (HTTP 407)"
            )
        if status // 100 != 2:
            raise ProxyFailure(f"the proxy in {self.variable} answered with HTTP status {status}")

    def forwarded(self, head: bytes, target: str) -> bytes:
        """A plain request as a proxy takes it. Most proxies refuse a tunnel to any port but 443."""
        method, _, rest = head.removesuffix(END_OF_HEAD).partition(b" ")
        if not rest.startswith(b"/"):  # anything else could change the host
            raise ValueError("not a request for a path")
        return self._authorized(method + f" http://{target.removesuffix(':80')}".encode() + rest)

    def _authorized(self, head: bytes) -> bytes:
        if self.credentials:
            head += b"\r\nProxy-Authorization: Basic " + base64.b64encode(self.credentials.encode())
        return head + END_OF_HEAD


@dataclass(frozen=True)
class UpstreamProxies:
    by_scheme: dict[str, UpstreamProxy] = field(default_factory=dict)
    no_proxy: str = ""

    @classmethod
    def from_env(cls) -> "UpstreamProxies":
        from urllib.request import getproxies_environment  # slow to import

        urls = getproxies_environment()
        schemes = [] if urls.get("no") == "*" else urls.keys() & {"http", "https"}
        proxies = {name: UpstreamProxy.parse(f"{name.upper()}_PROXY", urls[name].strip()) for name in schemes}
        return cls(proxies, urls.get("no", ""))

    def serving(self, host: str, port: int) -> dict[str, UpstreamProxy]:
        """The proxy for each scheme that has one for this host."""
        if any(_exempts(entry, host, port) for entry in re.findall(r"[^,\s]+", self.no_proxy.lower())):
            return {}
        # To a proxy on another machine, loopback would mean that machine.
        return {
            scheme: proxy
            for scheme, proxy in self.by_scheme.items()
            if _is_loopback(proxy.host) or not _is_loopback(host)
        }


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _exempts(entry: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (host, authority(host, port)))


def _is_loopback(host: str) -> bool:
    return any(_exempts(entry, host, 0) for entry in ("localhost", "127.0.0.0/8", "::1"))
