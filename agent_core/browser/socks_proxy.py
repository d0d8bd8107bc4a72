"""A run's only way out of a local browser: a SOCKS5 proxy on loopback that applies its host rules.

Every connection passes here, whether for a redirect, frame, popup, worker or WebSocket. The gate
resolves the name itself and connects to the address that it checked, so DNS cannot change in between.
"""

import asyncio
import os
import socket
from contextlib import suppress

from agent_core.browser.hosts import Blocked, HostRules, canonical_host

_CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # the only request that Chromium makes
_NO_AUTHENTICATION = b"\x05\x00"
_GRANTED, _REFUSED = (b"\x05" + code + b"\x00\x01" + bytes(6) for code in (b"\x00", b"\x02"))
_SECONDS_PER_ADDRESS = 8


class Gate:
    def __init__(self, rules: HostRules) -> None:
        self.url = ""
        self._rules = rules
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def close(self) -> None:
        if self._server:
            self._server.close()
        for connection in self._connections:
            connection.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError):
            host, port = await _handshake(reader, writer)
            try:
                far_reader, far_writer = await self._connect(host, port)
            except (Blocked, OSError):
                writer.write(_REFUSED)
                return
            writer.write(_GRANTED)
            await asyncio.gather(_relay(reader, far_writer), _relay(far_reader, writer))

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            *others, last = await self._rules.addresses(host)
            self._rules.failures.pop((host, port), None)
            for address in others:
                with suppress(OSError):
                    return await asyncio.wait_for(
                        asyncio.open_connection(address, port), _SECONDS_PER_ADDRESS
                    )
            return await asyncio.open_connection(last, port)
        except OSError as error:
            unknown = isinstance(error, socket.gaierror)
            reason = "no such host" if unknown else os.strerror(error.errno or 0).lower()
            self._rules.failures[host, port] = reason
            raise


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_AUTHENTICATION)
    request = await reader.readexactly(5)
    if request[:4] != _CONNECT_BY_NAME:
        raise ValueError("not a SOCKS5 connect request")
    host = (await reader.readexactly(request[4])).decode()
    return canonical_host(host), int.from_bytes(await reader.readexactly(2))


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()
