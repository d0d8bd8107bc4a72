"""A run's only way out of a local browser: a SOCKS5 proxy on loopback that applies its host rules.

Every connection passes here, whether for a redirect, frame, popup, worker or WebSocket. The proxy
resolves the name itself and connects to the address that it checked, so DNS cannot change in between.
"""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

from playwright.async_api import ProxySettings

from agent_core.browser.connections import Connection, ConnectionLimit
from agent_core.browser.hosts import Blocked, HostRules, canonical_host
from agent_core.browser.upstream_proxy import END_OF_HEAD, ProxyFailure, Streams, UpstreamProxy, authority

_CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # the only request that Chromium makes
_NO_AUTHENTICATION = b"\x05\x00"
_GRANTED, _REFUSED = (b"\x05" + code + b"\x00\x01" + bytes(6) for code in (b"\x00", b"\x02"))
_TLS_HANDSHAKE = b"\x16"
_SECONDS_PER_ADDRESS = 8
_CHUNK = 1 << 16


class SocksProxy:
    def __init__(self, rules: HostRules, limit: ConnectionLimit) -> None:
        self._rules = rules
        self._limit = limit
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self) -> ProxySettings:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        listener.setblocking(False)
        self._own(asyncio.create_task(self._accept(listener)), listener)
        # Without the bypass rule, Chromium would exempt loopback.
        return {"server": f"socks5://127.0.0.1:{listener.getsockname()[1]}", "bypass": "<-loopback>"}

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _own(self, task: asyncio.Task[None], held: socket.socket | asyncio.StreamWriter) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: held.close())

    async def _accept(self, listener: socket.socket) -> None:
        """One at a time, so that connections over the limit wait in the backlog, where they take no file."""
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                reader, writer = await asyncio.open_connection(sock=accepted)
            except OSError:
                await asyncio.sleep(0.1)
                continue
            with ExitStack() as waiting:
                waiting.callback(writer.close)
                await self._limit.make_room()
                waiting.pop_all()
            relay = _Relay(self._rules, reader, writer)
            task = asyncio.create_task(relay.serve())
            self._limit.add(task, relay.connection)
            self._own(task, writer)


class _Relay:
    """One connection from the browser."""

    def __init__(self, rules: HostRules, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connection = Connection()
        self._rules = rules
        self._reader = reader
        self._writer = writer
        self._held = ExitStack()

    async def serve(self) -> None:
        with self._held, suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            host, port = await self._handshake()
            try:
                (far_reader, far_writer), outgoing = await self._connect(host, port)
            except Blocked:
                self._writer.write(_REFUSED)
                return
            except OSError as error:
                self._rules.failures[host, port] = _reason(error)
                return
            self._rules.failures.pop((host, port), None)
            await asyncio.gather(
                self._copy(outgoing, far_writer), self._copy(_chunks(far_reader), self._writer)
            )

    async def _handshake(self) -> tuple[str, int]:
        _, methods = await self._reader.readexactly(2)
        await self._reader.readexactly(methods)
        self._writer.write(_NO_AUTHENTICATION)
        request = await self._reader.readexactly(5)
        if request[:4] != _CONNECT_BY_NAME:
            raise ValueError("not a SOCKS5 connect request")
        host = (await self._reader.readexactly(request[4])).decode()
        return canonical_host(host), int.from_bytes(await self._reader.readexactly(2))

    async def _connect(self, host: str, port: int) -> tuple[Streams, AsyncIterator[bytes]]:
        """The far end, and what to send it."""
        addresses = await self._rules.addresses(host, port)
        proxies = self._rules.proxies.serving(host, port)
        if not proxies:
            far = self._hold(await _connect_directly(addresses, port))
            self._grant()
            return far, _chunks(self._reader)

        self._grant()  # SOCKS does not name the scheme: only the browser's first byte tells
        start = await self._reader.readexactly(1)
        self.connection.used(awaits_answer=True)
        is_tls, target = start == _TLS_HANDSHAKE, authority(host, port)
        proxy = proxies.get("https" if is_tls else "http")
        if proxy is None:
            return self._hold(await _connect_directly(addresses, port)), _chunks(self._reader, start)
        far = self._hold(await proxy.connect())
        if not is_tls:
            start += await self._reader.readuntil(END_OF_HEAD)
            if b"\r\nupgrade: websocket" not in start.lower():
                return far, _requests(self._reader, start, proxy, target)
        await proxy.tunnel(far, target)
        return far, _chunks(self._reader, start)

    def _grant(self) -> None:
        self._writer.write(_GRANTED)
        self.connection.used(awaits_answer=False)

    def _hold(self, far: Streams) -> Streams:
        self._held.callback(far[1].close)
        return far

    async def _copy(self, chunks: AsyncIterator[bytes], writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, EOFError):
                async for chunk in chunks:
                    self.connection.used(awaits_answer=writer is not self._writer)
                    writer.write(chunk)
                    await writer.drain()
        finally:
            writer.close()


async def _connect_directly(addresses: list[str], port: int) -> Streams:
    if not addresses:
        raise socket.gaierror
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), _SECONDS_PER_ADDRESS)
    return await asyncio.open_connection(addresses[-1], port)


async def _chunks(reader: asyncio.StreamReader, start: bytes = b"") -> AsyncIterator[bytes]:
    if start:
        yield start
    while chunk := await reader.read(_CHUNK):
        yield chunk


async def _requests(
    reader: asyncio.StreamReader, head: bytes, proxy: UpstreamProxy, target: str
) -> AsyncIterator[bytes]:
    """Each plain request, addressed to a proxy. Over HTTP/1.1, Chromium always states a body's length."""
    while True:
        yield proxy.forwarded(head, target)
        length = re.search(rb"\r\ncontent-length: *(\d+)", head, re.IGNORECASE)
        for left in range(int(length[1]) if length else 0, 0, -_CHUNK):
            yield await reader.readexactly(min(left, _CHUNK))
        head = await reader.readuntil(END_OF_HEAD)


def _reason(error: OSError) -> str:
    if isinstance(error, ProxyFailure):
        return str(error)
    return "no such host" if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0).lower()
