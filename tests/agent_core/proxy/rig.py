"""A proxy in front of the sandbox or of a handler of the test's own, and ways to read its record."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import count

import aiohttp
import anthropic
import openai
from aiohttp import web

from agent_core.config.settings import Config
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.server import serve
from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from storage import controls, queries
from storage.database import open_database
from storage.documents import Loader
from tests.agent_core.sandbox.clients import Talk, png

PROVIDERS = ("anthropic", "openai", "compatible")
KEY = "sk-test-0123456789abcdefghij"
BODY = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello."}]}
REPLY = {
    "id": "msg_1",
    "content": [{"type": "text", "text": "Hi."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 7, "output_tokens": 3},
}
_sizes = count(600)


def clicking(request):
    return Reply(calls=(Call("click", {"ref": "e1"}),))


def screenshot():
    source = {"type": "base64", "media_type": "image/png", "data": png(next(_sizes), 600)}
    return {"type": "image", "source": source}


def frames(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


STREAM = frames(
    {"type": "message_start", "message": REPLY | {"content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
    {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 5}},
    {"type": "message_stop"},
)


class Rig:
    def __init__(self, url, database, http, said):
        self.url, self.database, self.http, self.said = url, database, http, said
        self.box = None
        self.clients = []

    def talk(self, provider, prefix="", task="Begin.", **options):
        sdk = anthropic.AsyncAnthropic if provider == "anthropic" else openai.AsyncOpenAI
        base = self.url + prefix + self.box.base_url(provider).removeprefix(self.box.url)
        # A client of its own would load the certificates each time, which takes longer than the test.
        http = (anthropic if provider == "anthropic" else openai).DefaultAsyncHttpxClient(verify=False)
        self.clients.append(sdk(base_url=base, api_key=KEY, http_client=http, **options))
        talk = Talk(self.box, provider, self.clients[-1])
        talk.history[-1]["content"] = task
        return talk

    async def post(self, body=BODY, path="/v1/messages", **options):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        async with self.http.post(self.url + path, data=data, **options) as response:
            response.data = await response.read()
        return response

    async def runs(self, calls=None, until=lambda runs: True):
        """The runs, oldest first, once they hold so many settled calls and meet a condition."""
        async with asyncio.timeout(30):
            while True:
                [(settled,)] = await self.database.rows("SELECT count(*) FROM calls WHERE state != 'pending'")
                runs = await queries.search_runs(self.database, descending=False)
                if runs and settled >= (calls or 0) and until(runs):
                    return runs
                await asyncio.sleep(0.01)

    async def calls(self, run):
        return await queries.calls(self.database, run.id)

    async def document(self, digest):
        return await Loader(self.database).document(digest)

    async def order(self, run, kind, value=""):
        await controls.send(self.database, run.id, kind, value)

    async def kill(self, run):
        await self.order(run, "kill")
        await self.runs(until=lambda runs: (run.id, "killed") in [(one.id, one.status) for one in runs])

    async def all_stored(self):
        """Every byte of the files, and every blob unpacked."""
        blobs = await self.database.rows("SELECT digest FROM blobs")
        unpacked = [await Loader(self.database).blob(digest) for (digest,) in blobs]
        files = [path.read_bytes() for path in self.database.path.parent.glob("proxy.db*")]
        return b"\n".join([*files, *unpacked, "\n".join(self.said).encode()])


@asynccontextmanager
async def proxying(folder, upstream, config=None, **options):
    said, path = [], folder / "proxy.db"
    async with (
        open_database(path) as database,
        serve(path, ProxyOptions(upstream, port=0, **options), config or Config(), said.append) as url,
        aiohttp.ClientSession(auto_decompress=False, connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        rig = Rig(url, database, http, said)
        try:
            yield rig
        finally:
            for client in rig.clients:
                await client.close()


@asynccontextmanager
async def before_sandbox(folder, sandbox=None, **options):
    async with (
        Sandbox(**{"model": clicking} | (sandbox or {})) as box,
        proxying(folder, box.url, **options) as rig,
    ):
        rig.box = box
        yield rig


async def answer(request, reply=REPLY):
    return web.json_response(reply)


@asynccontextmanager
async def stub(handler=answer):
    """Gives its URL, and the list of the requests that it got, each with its body."""
    received = []

    async def take(request):
        received.append((request, await request.content.read()))
        return await handler(request)

    server = web.Server(take, auto_decompress=False, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", received
    finally:
        await runner.cleanup()


@asynccontextmanager
async def before_stub(folder, handler=answer, base="", **options):
    async with stub(handler) as (url, received), proxying(folder, url + base, **options) as rig:
        rig.received = received
        yield rig


async def open_stream(request, **headers):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"} | headers)
    await response.prepare(request)
    return response
