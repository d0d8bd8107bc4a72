"""What goes in comes out: bodies, streams, statuses and headers."""

import asyncio
import gzip
import json
import socket
import zlib

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from agent_core.providers.messages import MESSAGES
from agent_core.proxy.response_reader import ResponseReader
from tests.agent_core.proxy.rig import (
    BODY,
    KEY,
    REPLY,
    STREAM,
    before_stub,
    open_stream,
    proxying,
)
from tests.agent_core.sandbox.clients import until

FIRST_EVENT = STREAM[: STREAM.index(b"\n\n") + 2]


async def test_bytes_and_headers_pass_both_ways(tmp_path):
    sent = b'{ "model" :"claude",\n"top_p":1.0e0,"messages":[{"role":"user","content":"\\u00e9"}]}'
    said = json.dumps(REPLY, indent=3).encode()

    async def handler(request):
        headers = [
            ("anthropic-ratelimit-requests-remaining", "49"),
            ("set-cookie", "a=1"),
            ("set-cookie", "b=2"),
        ]
        return web.Response(body=said, headers=[*headers, ("connection", "x-hop"), ("x-hop", "1")])

    async with before_stub(tmp_path, handler) as rig:
        headers = {"x-api-key": KEY, "connection": "x-hop", "x-hop": "1", "x-cachewatch-run": "mine"}
        skipped = ("user-agent", "content-type", "accept-encoding")
        for _ in range(2):
            response = await rig.post(
                sent, "/v1/messages?beta=true", headers=headers, skip_auto_headers=skipped
            )
        request, body = rig.received[1]
    assert (body, request.raw_path) == (sent, "/v1/messages?beta=true")
    assert {name.lower() for name in request.headers} == {"host", "x-api-key", "accept", "content-length"}
    assert request.headers["x-api-key"] == KEY
    assert response.data == said
    assert response.headers["anthropic-ratelimit-requests-remaining"] == "49"
    assert response.headers.getall("set-cookie") == ["a=1", "b=2"]
    assert "x-hop" not in response.headers


@pytest.mark.parametrize("status", [307, 429, 529])
async def test_errors_and_redirects_arrive_as_sent(tmp_path, status):
    said = b'{"type":"error","error":{"type":"some_error","message":"Not now."}}'

    async def handler(request):
        return web.Response(status=status, body=said, headers={"retry-after": "7", "location": "/elsewhere"})

    async with before_stub(tmp_path, handler) as rig:
        response = await rig.post(allow_redirects=False)
        [run] = await rig.runs(1)
        [call] = await rig.calls(run)
    assert (response.status, response.data, response.headers["retry-after"]) == (status, said, "7")
    assert len(rig.received) == 1
    assert (call.state, call.cost, call.error) == ("rejected", 0, f"HTTP {status} some_error: Not now.")


async def test_a_chunk_is_passed_on_before_the_next_exists(tmp_path):
    go_on = asyncio.Event()

    async def handler(request):
        response = await open_stream(request)
        await response.write(STREAM[:20])
        await go_on.wait()
        await response.write(STREAM[20:])
        return response

    async with (
        before_stub(tmp_path, handler) as rig,
        rig.http.post(f"{rig.url}/v1/messages", json=BODY) as got,
    ):
        start = await got.content.readexactly(20)
        go_on.set()
        assert start + await got.read() == STREAM
        [run] = await rig.runs(1)
    assert (run.tokens.uncached, run.tokens.output, run.estimated) == (7, 5, False)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_reads_the_same_however_it_is_cut(line_end):
    stream = (b": a comment\n\n" + STREAM).replace(b"\n", line_end)
    for size in (1, 2, 7, len(stream)):
        reader = ResponseReader(MESSAGES, {"content-type": "text/event-stream; charset=utf-8"}, 10_000)
        for start in range(0, len(stream), size):
            reader.feed(stream[start : start + size])
        assert reader.has_ended
        assert reader.response()["content"] == [{"type": "text", "text": "Hi."}]


@pytest.mark.parametrize(
    ("encoding", "pack", "kind", "plain"),
    [
        ("gzip", gzip.compress, "text/event-stream", STREAM),
        ("deflate", zlib.compress, "application/json", REPLY),
    ],
    ids=["gzip stream", "deflate JSON"],
)
async def test_compressed_bodies_pass_compressed_and_are_read(tmp_path, encoding, pack, kind, plain):
    sent = pack(json.dumps(BODY).encode())
    said = pack(plain if isinstance(plain, bytes) else json.dumps(plain).encode())

    async def handler(request):
        return web.Response(body=said, headers={"content-encoding": encoding, "content-type": kind})

    async with before_stub(tmp_path, handler) as rig:
        headers = {"content-encoding": encoding, "accept-encoding": "br, gzip, deflate, zstd"}
        response = await rig.post(sent, headers=headers)
        [run] = await rig.runs(1)
        assert await rig.document((await rig.calls(run))[0].request) == BODY
    [(request, body)] = rig.received
    assert (body, request.headers["accept-encoding"]) == (sent, "gzip, deflate")
    assert (response.data, run.tokens.uncached) == (said, 7)


async def test_other_paths_pass_unrecorded(tmp_path):
    async with before_stub(tmp_path) as rig:
        await rig.post(path="/v1/messages/count_tokens")
        await rig.post(path="/v1/threads/thread_1/messages")
        for method in ("GET", "HEAD", "DELETE"):
            async with rig.http.request(method, f"{rig.url}/v1/responses") as response:
                assert response.status == 200
        await rig.post()
        [run] = await rig.runs(1)
    assert (len(rig.received), run.calls) == (6, 1)


@pytest.mark.parametrize(
    ("base", "path", "arrives"),
    [
        ("/v1", "/responses", "/v1/responses"),
        ("/api/v1/", "/v1/responses", "/api/v1/responses"),
        ("/gateway", "/run/a%20b/v1/responses?x=%2F", "/gateway/v1/responses?x=%2F"),
    ],
)
async def test_the_upstream_may_have_a_path(tmp_path, base, path, arrives):
    async with before_stub(tmp_path, base=base) as rig:
        await rig.http.post(URL(rig.url + path, encoded=True), json={"model": "m"})
        await rig.runs(1)
    assert rig.received[0][0].raw_path == arrives


async def test_a_client_that_hangs_up_ends_the_upstream_call(tmp_path):
    ended = []

    async def handler(request):
        await (await open_stream(request)).write(FIRST_EVENT)
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(request)

    async with before_stub(tmp_path, handler) as rig:
        response = await rig.http.post(f"{rig.url}/v1/messages", json=BODY)
        await response.content.readany()
        response.close()
        await until(lambda: ended)
        [run] = await rig.runs(1)
        [call] = await rig.calls(run)
    assert (call.state, call.estimated, call.tokens.uncached) == ("cancelled", True, 7)
    assert call.request and run.status == "running"


async def test_a_response_that_breaks_off_does_not_look_whole(tmp_path):
    async def handler(request):
        response = await open_stream(request)
        await response.write(FIRST_EVENT)
        request.transport.close()
        return response

    async with before_stub(tmp_path, handler) as rig:
        with pytest.raises(aiohttp.ClientPayloadError):
            await rig.post()
        [run] = await rig.runs(1)
        [call] = await rig.calls(run)
    assert (call.state, call.estimated) == ("failed", True) and call.cost > 0


async def test_an_unreachable_upstream_is_a_502_that_costs_nothing(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with proxying(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}") as rig:
            response = await rig.post()
            [run] = await rig.runs(1)
    assert (response.status, json.loads(response.data)["error"]["type"]) == (502, "api_error")
    assert "x-should-retry" not in response.headers and run.cost == 0
