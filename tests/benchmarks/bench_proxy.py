"""What the proxy adds to a 4 MB request, against what the SDK takes to send it; and 50 streams at once.

Run as `python -m tests.benchmarks.bench_proxy`. The proxy and the stub are processes of their own.
"""

import asyncio
import base64
import io
import json
import multiprocessing
import random
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import anthropic
import openai
import psutil
from aiohttp import web
from PIL import Image

from agent_core.sandbox.server import Sandbox
from storage import queries
from storage.database import open_database
from storage.records import Tokens
from tests.agent_core.proxy.rig import PROVIDERS, clicking
from tests.agent_core.sandbox.clients import MODELS, Talk
from tests.benchmarks.tables import print_table

TURNS, SCREENSHOTS, ROUNDS = 60, 20, 21
STREAMS, CALLS_EACH = 50, 5
REPLY_SECONDS = 0.05  # between a stream's first byte and its end


def run_stub(port):
    """Answers as soon as it has the whole request, and says when that was."""

    async def handler(request):
        await request.content.read()
        headers = {"content-type": "text/event-stream", "x-received": repr(time.time())}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        await response.write(b": begun\n\n")
        await asyncio.sleep(REPLY_SECONDS)
        return response

    async def main():
        runner = web.ServerRunner(web.Server(handler))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        port.put(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(main())


@asynccontextmanager
async def proxy_process(upstream, database, *flags):
    arguments = ("proxy", "--port", "0", "--upstream", upstream, "--db", database, *flags)
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-m",
        "tui.cli",
        *arguments,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        yield (await process.stdout.readline()).decode().strip(), psutil.Process(process.pid)
    finally:
        process.terminate()
        await process.wait()


def screenshot(dice):
    """A real JPEG header, padded to the 150 KB of a busy page."""
    file = io.BytesIO()
    Image.new("RGB", (1280, 800)).save(file, "JPEG")
    return base64.b64encode(file.getvalue() + dice.randbytes(150_000 - file.tell())).decode()


def history(provider, dice):
    messages = []
    for turn in range(TURNS):
        text = " ".join(f"word{dice.randrange(5000)}" for _ in range(200))
        data = screenshot(dice) if turn >= TURNS - SCREENSHOTS else None
        url = f"data:image/jpeg;base64,{data}"
        image = {
            "anthropic": {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/jpeg", "data": data},
            },
            "openai": {"type": "input_image", "image_url": url},
            "compatible": {"type": "image_url", "image_url": {"url": url}},
        }[provider]
        content = [{"type": "input_text" if provider == "openai" else "text", "text": text}]
        messages += [
            {"role": "assistant", "content": f"Opening page {turn}."},
            {"role": "user", "content": content + [image] * bool(data)},
        ]
    return messages


def talk_to(provider, url):
    sdk = anthropic.AsyncAnthropic if provider == "anthropic" else openai.AsyncOpenAI
    return Talk(None, provider, sdk(base_url=url, api_key="sk-" + "b" * 48, max_retries=0))


async def timed(talk):
    """Seconds until the stub had the request, and until the first byte of its answer was back."""
    start = time.time()
    stream = await talk.open_stream()
    first_byte = time.time() - start
    async for _ in stream:
        pass
    await asyncio.sleep(0.1)  # the agent's own work, during which the proxy writes its record
    return float(stream.response.headers["x-received"]) - start, first_byte


async def first_byte_row(provider, stub, proxy):
    dice = random.Random(provider)
    direct, proxied = talk_to(provider, stub), talk_to(provider, proxy)
    sent, plain, through = [], [], []
    turns = history(provider, dice)
    for number in range(ROUNDS):
        turns += [{"role": "assistant", "content": f"Step {number}."}, {"role": "user", "content": "Go on."}]
        for talk in (direct, proxied):
            talk.history[:] = [{"role": "user", "content": "Begin."}, *turns]
        received, first_byte = await timed(direct)
        sent.append(received)
        plain.append(first_byte)
        through.append((await timed(proxied))[1])
    for talk in (direct, proxied):
        await talk.client.close()
    sdk, added = median(sent[1:]), median(through[1:]) - median(plain[1:])
    size = len(json.dumps(direct.body)) / 1e6
    times = f"{sdk * 1000:.0f} ms", f"{added * 1000:.0f} ms"
    return f"`{direct.api.name}`", f"{size:.1f} MB", *times, f"{added / sdk:.2f}"


async def streams_row(database):
    async def work(talk, number):
        talk.history[-1]["content"] = f"Task {number}."
        for _ in range(CALLS_EACH):
            reply = talk.api.read_response((await talk.stream()).response()).reply
            talk.history += [{"role": "assistant", "content": f"I called {reply.calls[0].id}."}]
            talk.history += [{"role": "user", "content": "A page. " * 500}]

    async with (
        Sandbox(model=clicking, latency=0.5) as box,
        proxy_process(box.url, database) as (url, process),
    ):
        clients = [
            talk_to(provider, url + box.base_url(provider).removeprefix(box.url)) for provider in MODELS
        ]
        talks = [Talk(box, clients[n % 3].provider, clients[n % 3].client) for n in range(STREAMS)]
        await asyncio.gather(*map(work, talks, range(STREAMS)))
        memory = process.memory_info().rss / 1e6
    async with open_database(database) as record:
        runs = await queries.search_runs(record)
        done = [call for run in runs for call in await queries.calls(record, run.id) if call.state == "done"]
    billed, recorded = (sum((one.tokens for one in calls), Tokens()) for calls in (box.ledger, done))
    return STREAMS, len(box.ledger), len(done), f"{recorded.total / billed.total:.1%}", f"{memory:.0f} MB"


async def main(stub):
    with TemporaryDirectory() as folder:
        async with proxy_process(stub, Path(folder, "large.db")) as (proxy, _):
            rows = [await first_byte_row(provider, stub, proxy) for provider in PROVIDERS]
        print_table(("API", "Body", "The SDK", "The proxy adds", "Ratio (target 1.0)"), rows)
        counts = ("Calls billed", "Calls recorded", "Tokens recorded of billed")
        print_table(
            ("Streams at once", *counts, "Proxy's memory"), [await streams_row(Path(folder, "many.db"))]
        )


if __name__ == "__main__":
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=run_stub, args=(ports,), daemon=True).start()
    asyncio.run(main(f"http://127.0.0.1:{ports.get()}"))
