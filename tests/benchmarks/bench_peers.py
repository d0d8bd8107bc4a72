"""Step overhead and billed input, beside a plain loop and browser-use. Parts: `speed`, `bill`."""

import asyncio
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from agent_core.config.settings import Config
from agent_core.providers.lookup import look_up, parse_model
from tests.benchmarks.tables import print_table
from tests.benchmarks.walk import Stub, start_other, start_ours

# browser-use forces a tool call, which Claude refuses from 5.5 on.
CLAUDE, SOL = "anthropic:claude-sonnet-5", "openai:gpt-6.1-sol"
AGENTS = (1, 4)
ROUNDS, TIMED_STEPS = 2, 12
SLOW_MODEL_SECONDS, SLOW_STEPS = 3, 6
BILLED_STEPS = (30, 90)
VARIANTS = {
    "By default": (),
    "Every page resent": ("--no-page-pointers",),
    "Screenshots on demand": ("--screenshots", "on-demand"),
    "On demand, every page resent": ("--screenshots", "on-demand", "--no-page-pointers"),
}


async def walked(name, model, steps, agents=1, options=(), latency=0):
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        async with Stub(steps, latency) as stub:
            if name == "ours":
                process = await start_ours(stub, model, agents, Path(folder), *options)
            else:
                process = await start_other(name, stub, model, agents, Path(folder))
            await process.communicate()
    assert [len(times) for times in stub.times.values()] == [steps] * agents, (
        f"{name} did not finish its walk"
    )
    return stub


def ms(seconds):
    return f"{1000 * seconds:,.0f} ms"


async def speed():
    gaps, periods = defaultdict(list), defaultdict(list)
    # Interleaved, so that all meet the same load.
    for agents, _, name in product(AGENTS, range(ROUNDS), ("plain", "peer", "ours")):
        stub = await walked(name, CLAUDE, TIMED_STEPS, agents)
        gaps[agents, name] += [gap for walker in stub.gaps() for gap in walker]
        periods[agents, name] += stub.periods()
    rows = []
    for agents in AGENTS:
        plain, peer, ours = (median(gaps[agents, name]) for name in ("plain", "peer", "ours"))
        rows.append((agents, ms(plain), ms(peer), ms(ours), f"{ours / plain:.2f}", f"{ours / peer:.2f}"))
    ratios = ("Of the plain loop (target 1.0)", "Of browser-use (target 0.25)")
    print_table(("Agents", "Plain loop", "browser-use", "cachewatch", *ratios), rows)

    slow = [await walked(name, CLAUDE, SLOW_STEPS, latency=SLOW_MODEL_SECONDS) for name in ("peer", "ours")]
    steps = {
        "At once": [median(periods[1, name]) for name in ("peer", "ours")],
        f"In {SLOW_MODEL_SECONDS} s": [median(stub.periods()) for stub in slow],
    }
    print_table(
        ("The model answers", "A step of browser-use", "A step of cachewatch", "Ratio"),
        ((label, ms(peer), ms(ours), f"{ours / peer:.2f}") for label, (peer, ours) in steps.items()),
    )


def billed_input(stub, model, steps):
    """In tokens at the plain input price."""
    prices = look_up(parse_model(model), Config()).prices
    cost = sum(prices.cost(replace(entry.tokens, output=0)) for entry in stub.ledger[:steps])
    return float(cost / prices.base.input) * 1e6


async def bill():
    in_full, in_readme = [], []
    for model in (CLAUDE, SOL):
        walks = [("peer", ()), *(("ours", options) for options in VARIANTS.values())]
        stubs = [await walked(name, model, max(BILLED_STEPS), options=options) for name, options in walks]
        for steps in BILLED_STEPS:
            peer, *ours = (billed_input(stub, model, steps) for stub in stubs)
            case = model.partition(":")[2], steps
            cells = (f"{tokens / 1000:,.0f}k, {tokens / peer:.2f}" for tokens in ours)
            in_full.append((*case, f"{peer / 1000:,.0f}k", *cells))
            in_readme.append((*case, *(f"{tokens / peer:.2f}" for tokens in ours[:2])))
    print_table(("Model", "Steps", "browser-use", *VARIANTS), in_full)
    print_table(("Model", "Steps", "Billed input over browser-use's", "With every page resent"), in_readme)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "bill"]:
        asyncio.run({"speed": speed, "bill": bill}[part]())
