"""Sending a response over HTTP: whole, streamed, or broken by a fault."""

import asyncio
import json

from aiohttp import web

from agent_core.sandbox.dialects.base import Dialect
from agent_core.sandbox.emulator import Outcome
from agent_core.sandbox.faults import Fault
from storage.records import Json


async def deliver(
    request: web.Request, dialect: Dialect, outcome: Outcome, fault: Fault | None, pause: float
) -> web.StreamResponse:
    """Pauses before the response begins, and again while it is being generated."""
    await asyncio.sleep(pause)
    if outcome.events is None:
        await asyncio.sleep(pause)
        body = json.dumps(outcome.response).encode()
        chunks = [body[: len(body) // 2], body[len(body) // 2 :]]
        content_type, pause = "application/json", 0
    else:
        chunks = [_frame(event) for event in outcome.events]
        chunks += [b"data: %s\n\n" % dialect.api.closing_data] if dialect.api.closing_data else []
        content_type = "text/event-stream"

    response = web.StreamResponse(
        headers={"content-type": content_type, "request-id": outcome.response["id"]}
    )
    await response.prepare(request)
    await response.write(chunks[0])
    await asyncio.sleep(pause)
    if fault not in ("stream_error", "stream_cut", "stream_eof", "stall"):
        await response.write_eof(b"".join(chunks[1:]))
        return response

    half = len(chunks) // 2
    await response.write(b"".join(chunks[1:half]))
    if fault == "stall":
        await asyncio.Event().wait()  # until the client hangs up or the sandbox closes
    elif fault == "stream_error":
        await response.write(_frame(dialect.error_event(half)))
    elif fault == "stream_cut" and request.transport:
        request.transport.close()
    return response


def _frame(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
