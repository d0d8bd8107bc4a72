"""What a scripted provider bills behind a cost limit, and the proxy's work as a named run grows."""

import asyncio
import random
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web

from tests.agent_core.proxy.rig import BODY, REPLY, before_stub
from tests.agent_core.proxy.test_caps import ASK, CAP, CHAT, GPT, RESPONSES, Provider, capped
from tests.benchmarks.tables import print_table

CALLS = 40
NAMED_CALLS, WINDOW = 600, 50


async def streams(rig):
    for _ in range(CALLS):
        await rig.post(ASK | {"stream": True}, CHAT)


async def background(rig):
    for n in range(1, CALLS + 1):
        if (await rig.post({"model": GPT, "input": "Think.", "background": True}, RESPONSES)).status == 200:
            await (await rig.http.get(f"{rig.url}/v1/responses/resp_{n}")).read()


async def at_once(rig):
    await asyncio.gather(*(rig.post(ASK, CHAT) for _ in range(CALLS)))


async def files(rig):
    content = [{"type": "input_file", "file_id": "file-1"}]
    body = {"model": GPT, "max_output_tokens": 300, "input": [{"role": "user", "content": content}]}
    await asyncio.gather(*(rig.post(body, RESPONSES) for _ in range(CALLS)))


async def timeouts(rig):
    for _ in range(CALLS):
        with suppress(TimeoutError):
            await rig.post(ASK, CHAT, timeout=aiohttp.ClientTimeout(0.2))


CASES = (
    ("Streams that ask for no usage", streams, {}),
    ("Background calls, each polled", background, {}),
    ("All at once, with no output limit", at_once, {"delay": 0.05}),
    ("All at once, with a linked file of 100,000 tokens", files, {"prompt": 100_000, "delay": 0.05}),
    ("The client gives up on each call", timeouts, {"delay": 5}),
)


async def billed(client, script, cap):
    with TemporaryDirectory() as folder:
        async with capped(Path(folder), provider := Provider(**script), cap) as rig:
            await client(rig)
    return f"${provider.billed:.3f}"


async def growth_row():
    dice, times = random.Random(1), []

    def words(count):
        return " ".join(f"w{dice.randrange(10**6)}" for _ in range(count))

    async def answer(request):
        text = "\n".join(words(9) for _ in range(9))
        return web.json_response(REPLY | {"content": [{"type": "text", "text": text}]})

    with TemporaryDirectory() as folder:
        async with before_stub(Path(folder), answer) as rig:
            for _ in range(NAMED_CALLS):
                body = BODY | {"system": words(2000), "messages": [{"role": "user", "content": words(1200)}]}
                start = time.process_time()
                await rig.post(body, "/run/job/v1/messages")
                times.append(time.process_time() - start)
    first, last = median(times[:WINDOW]), median(times[-WINDOW:])
    return NAMED_CALLS, f"{first * 1000:.1f} ms", f"{last * 1000:.1f} ms", f"{last / first:.2f}"


async def bills():
    rows = [(name, await billed(*case, None), await billed(*case, CAP)) for name, *case in CASES]
    print_table((f"{CALLS} calls", "Billed with no limit", f"Billed under ${CAP}"), rows)


async def growth():
    header = ("Calls under one name", f"CPU a call, first {WINDOW}", f"Last {WINDOW}", "Ratio")
    print_table(header, [await growth_row()])


if __name__ == "__main__":
    parts = {"bills": bills, "growth": growth}
    for part in sys.argv[1:] or parts:
        asyncio.run(parts[part]())
