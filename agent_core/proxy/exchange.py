"""One request passed to the upstream, and its response passed back."""

import asyncio
from dataclasses import replace

import aiohttp
from aiohttp import web

from agent_core.proxy.recording import Recording
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.routes import Route
from agent_core.proxy.settling import State
from agent_core.proxy.supervisor import Supervisor
from agent_core.proxy.upstream import Unreachable, Upstream, end_to_end
from agent_core.proxy.usage_filter import STALE_HEADERS


class Exchange:
    def __init__(self, request: web.BaseRequest, route: Route, supervisor: Supervisor) -> None:
        self._request, self._route = request, route
        self._recording = route.api and Recording(supervisor, route.api, route, request, self.cut)
        self._observer = self._recording or supervisor.background.poll(route.path)  # reads the response
        self._response: web.StreamResponse | None = None  # once it has begun
        self._scope = asyncio.timeout(None)
        self._refusal: Refusal | None = None

    def cut(self, refusal: Refusal) -> None:
        if self._refusal is None:
            self._refusal = refusal
            self._scope.reschedule(0)

    async def carry(self, upstream: Upstream, body: bytes) -> web.StreamResponse:
        """Raises `Refusal` only while the client has had nothing of a response."""
        try:
            async with self._scope:
                return await self._send(upstream, body)
        except Unreachable as failure:
            self._end("failed" if failure.was_sent else "rejected", failure.words)
            raise
        except TimeoutError:
            if self._refusal is None:
                raise
            return await self._break_off(self._refusal)
        except aiohttp.ClientPayloadError:
            self._end("failed", "the upstream hung up in mid-response")
            return self._hang_up()
        finally:
            self._end("cancelled", "the client hung up")

    async def _send(self, upstream: Upstream, body: bytes) -> web.StreamResponse:
        recording = self._recording
        changed = await recording.begin(body) if recording else None
        while True:
            is_read = self._observer is not None
            async with upstream.send(self._request, self._route, body, changed, is_read=is_read) as source:
                error = await _whole_body(source) if recording and recording.may_adapt(source.status) else b""
                if not (recording and recording.takes_back(source.status, source.headers, error)):
                    return await self._relay(source, error)
            changed = recording.changed_bytes()

    async def _relay(self, source: aiohttp.ClientResponse, already_read: bytes) -> web.StreamResponse:
        observer, headers = self._observer, end_to_end(source.headers)
        if observer:
            observer.responded(source.status, source.headers)
        if hiding := self._recording and self._recording.usage_filter(source.headers):
            headers = [(name, value) for name, value in headers if name.lower() not in STALE_HEADERS]
        response = self._response = web.StreamResponse(
            status=source.status, reason=source.reason, headers=headers
        )
        await response.prepare(self._request)
        chunk = already_read or await _next_chunk(source)
        while chunk:
            if observer:
                observer.feed(chunk)
            await response.write(hiding.feed(chunk) if hiding else chunk)
            # A client that has its last event may hang up, or call again, before the body formally ends.
            if observer and observer.reader and observer.reader.has_ended:
                observer.end("done")
            chunk = await _next_chunk(source)
        if observer:
            observer.feed(b"")
        self._end("done")
        if hiding:
            await response.write(hiding.rest())
        return response

    def _end(self, state: State, error: str | None = None) -> None:
        if self._observer:
            self._observer.end(state, error)

    async def _break_off(self, refusal: Refusal) -> web.StreamResponse:
        response, reader = self._response, self._recording and self._recording.reader
        self._end("cancelled", refusal.words)
        if response is None:
            raise replace(refusal)
        if self._route.api and reader and reader.takes_event and response.content_length is None:
            await response.write(refusal.event(self._route.api))
            return response
        return self._hang_up()

    def _hang_up(self) -> web.StreamResponse:
        """A response that broke off must not look whole, as it would if it were ended properly."""
        if self._request.transport:
            self._request.transport.close()
        assert self._response is not None
        return self._response


async def _whole_body(source: aiohttp.ClientResponse) -> bytes:
    chunks = []
    while chunk := await _next_chunk(source):
        chunks.append(chunk)
    return b"".join(chunks)


async def _next_chunk(source: aiohttp.ClientResponse) -> bytes:
    """Gives the upstream's failures one type, which a failure to write to the client does not have."""
    try:
        return await source.content.readany()
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise aiohttp.ClientPayloadError from error
