"""Which hosts a run may reach."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from agent_core.browser.upstream_proxy import UpstreamProxies

_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_INTERNAL_DOMAINS = ("internal", "local", "localdomain", "lan", "corp", "home", "intranet", "home.arpa")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Blocked(Exception):
    """The run's rules forbid this address. The message says which rule."""


def canonical_host(text: str) -> str:
    """A domain or IP address as the browser spells it. Raises ValueError for anything else."""
    try:
        return str(ipaddress.ip_address(text.removeprefix("[").removesuffix("]")))
    except ValueError:
        name = text.removesuffix(".").encode("idna").decode().lower()
    if not _NAME.fullmatch(name):
        raise ValueError(f"not a host: {text!r}")
    return name


def web_host(url: str) -> str:
    """The host of an http(s) URL. Raises ValueError for any other URL."""
    parts = urlsplit(url)
    # Browsers read a backslash as a slash and urlsplit does not, so they would disagree on the host.
    if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in parts.netloc or parts.port == 0:
        raise ValueError(f"not an http(s) URL: {url!r}")
    return canonical_host(parts.hostname)


def web_port(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or (443 if parts.scheme == "https" else 80)


def within(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = wrapped or ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


async def resolve(host: str) -> list[str]:
    if within(host, "localhost"):  # browsers never ask DNS about these
        return ["127.0.0.1", "::1"]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _looks_internal(host: str) -> bool:
    return "." not in host or any(within(host, domain) for domain in _INTERNAL_DOMAINS)


class HostRules:
    """The allow-list, if there is one, and: a private address only under a host that the user named."""

    def __init__(
        self, start_url: str | None, allow_domains: Iterable[str], proxies: UpstreamProxies | None = None
    ) -> None:
        self.proxies = proxies or UpstreamProxies()
        self.failures: dict[tuple[str, int], str] = {}
        """Why a permitted host could not be reached. The browser learns only that its proxy said no."""
        self._allowed = tuple(canonical_host(domain) for domain in allow_domains)
        self._named = {*self._allowed, *([web_host(start_url)] if start_url else [])}

    def lists(self, host: str) -> bool:
        return not self._allowed or any(within(host, domain) for domain in self._allowed)

    async def addresses(self, host: str, port: int) -> list[str]:
        """Where `host` may be reached: empty if only a proxy can find it. Raises Blocked or OSError."""
        if not self.lists(host):
            raise Blocked(f"{host} is outside the allowed domains ({', '.join(self._allowed)})")
        addresses = await self._resolve(host, port)
        is_private = not all(map(is_public, addresses)) if addresses else _looks_internal(host)
        if is_private and host not in self._named:
            raise Blocked(f"{host} is a private address that the user did not name")
        if addresses and not is_private:
            self._named.discard(host)  # the user named a public site, so its DNS may not turn inward later
        return addresses

    async def _resolve(self, host: str, port: int) -> list[str]:
        try:
            return await resolve(host)
        except OSError:
            if self.proxies.serving(
                host, port
            ):  # on many company networks only the proxy resolves public names
                return []
            raise

    async def why_unreachable(self, url: str) -> str | None:
        if refusal := await self.refusal(url):
            return refusal
        return self.failures.get((web_host(url), web_port(url)))

    async def refusal(self, url: str) -> str | None:
        """Why `url` may not be opened, or None if it may."""
        try:
            host = web_host(url)
            if host not in self._named or not self.lists(host):
                await self.addresses(host, web_port(url))
        except ValueError:
            return "only full http:// and https:// addresses can be opened"
        except Blocked as blocked:
            return str(blocked)
        except OSError:
            return f"no host called {host} was found"
        return None


class AnyHost(HostRules):
    """For a window that a person drives, since signing in often passes through other domains."""

    async def addresses(self, host: str, port: int) -> list[str]:
        return await self._resolve(host, port)
