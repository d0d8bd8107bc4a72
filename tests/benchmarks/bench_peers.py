"""Step overhead and billed input, beside a plain loop and browser-use. Parts: `speed`, `bill`."""

import asyncio
import os
import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from agent_core.browser.discovery import find_browser
from agent_core.config.settings import Config
from agent_core.models.catalogue import look_up
from agent_core.models.families import ModelName
from tests.benchmarks.walk import Stub, start_other, start_ours

# browser-use forces a tool call, which Claude refuses from 5.5 on.
CLAUDE, SOL = "anthropic:claude-sonnet-5", "openai:gpt-6.1-sol"
ROUNDS, TIMED_STEPS = 3, 15


async def walked(name, model, steps, agents=1, options=()):
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        async with Stub(steps) as stub:
            if name == "ours":
                process = await start_ours(stub, model, agents, Path(folder), *options)
            else:
                process = await start_other(name, stub, model, agents, Path(folder))
            await process.communicate()
    assert [len(times) for times in stub.times.values()] == [steps] * agents, (
        f"{name} did not finish its walk"
    )
    return stub


async def speed():
    print("| Browser | Agents | Plain loop | browser-use | cachewatch | Of the plain loop | Of browser-use |")
    print("|---" * 7 + "|")
    browsers = filter(None, (find_browser(), shutil.which("chromium-headless-shell")))
    for browser, agents in product(browsers, (1, 4)):
        gaps = defaultdict(list)
        for _ in range(ROUNDS):  # interleaved, so that all meet the same load
            for name in ("plain", "peer", "ours"):
                with patch.dict(os.environ, CACHEWATCH_BROWSER=browser):
                    stub = await walked(name, CLAUDE, TIMED_STEPS, agents)
                gaps[name] += [gap for walker in stub.gaps() for gap in walker]
        plain, peer, ours = (1000 * median(gaps[name]) for name in ("plain", "peer", "ours"))
        times = " | ".join(f"{ms:,.0f} ms" for ms in (plain, peer, ours))
        ratios = f"{ours / plain:.2f} | {ours / peer:.2f}"
        print(f"| `{Path(browser).name}` | {agents} | {times} | {ratios} |", flush=True)


def billed_input(stub, model, steps):
    """In tokens at the plain input price."""
    prices = look_up(ModelName.parse(model), Config()).prices
    cost = sum(prices.cost(replace(entry.tokens, output=0)) for entry in stub.ledger[:steps])
    return float(cost / prices.base.input) * 1e6


async def bill():
    print("| Model | Steps | browser-use | cachewatch | Ratio | On demand | Ratio |\n" + "|---" * 7 + "|")
    for model in (CLAUDE, SOL):
        stubs = [
            await walked("peer", model, 90),
            await walked("ours", model, 90),
            await walked("ours", model, 90, options=("--screenshots", "on-demand")),
        ]
        for steps in (30, 90):
            peer, *ours = (billed_input(stub, model, steps) for stub in stubs)
            cells = " | ".join(f"{tokens / 1000:,.0f}k | {tokens / peer:.2f}" for tokens in ours)
            print(f"| {model.partition(':')[2]} | {steps} | {peer / 1000:,.0f}k | {cells} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "bill"]:
        asyncio.run({"speed": speed, "bill": bill}[part]())
        print()
