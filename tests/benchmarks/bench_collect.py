"""The shop's task with `collect`, against `baseline` without it. Really run, in the sandbox. Simulated.

python -m tests.benchmarks.bench_collect [saving | scale]
"""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psutil

from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import FACTS, shop_reference, shop_task
from tests.benchmarks.tables import print_table
from tests.support.command import against, finish, spawn
from tests.support.rig import SOL

MODEL_SECONDS = 3


def memory_of(pid):
    """Of the runner and its browser, with shared pages counted once."""
    total = 0
    with suppress(psutil.Error):
        runner = psutil.Process(pid)
        total = sum(one.memory_full_info().pss for one in [runner, *runner.children(recursive=True)])
    return total


async def replay(run, db):
    routine = db.with_name("books.toml")
    await finish(await spawn("save", run["id"], routine, "--db", db), 60)
    [again] = (await finish(await spawn("replay", routine, "--db", db, "--no-tui", "--json"), 600)).objects
    assert again["table"] == run["table"], again
    return again


async def run_task(books, *flags, shop=60, watch_memory=False, and_replay=False):
    """In a sandbox of its own, so that nothing is in the cache."""
    with TemporaryDirectory() as folder:
        async with Sandbox(books=shop) as box:
            db = Path(folder, "runs.db")
            flags = (*against(box, SOL), *flags, "--db", db, "--json")
            process = await spawn("run", shop_task(books), *flags)
            ending, peak = asyncio.create_task(finish(process, 600)), 0
            while watch_memory and not (await asyncio.wait([ending], timeout=0.5))[0]:
                peak = max(peak, await asyncio.to_thread(memory_of, process.pid))
            [run] = (await ending).objects
            again = await replay(run, db) if and_replay else None
    check(run, shop_reference(books)[1:])
    return run | {"peak": peak, "replay": again}


def check(run, reference):
    prices = {float(row[3][1:]): row[0] for row in reference}
    for fact in (f"£{sum(prices):.2f}", prices[min(prices)], prices[max(prices)]):
        assert fact in run["answer"], run
    if run["table"] is None:
        assert all(fact in run["answer"] for row in reference for fact in row)
    else:
        rows = [row | {"URL": urlsplit(row["url"]).path} for row in run["table"]]
        assert [[row[name] for name in FACTS] for row in rows] == reference


def seconds(run):
    """Calls are made one after another, so a slower model adds its time to each."""
    return run["seconds"] + MODEL_SECONDS * run["calls"]


def row(label, run, baseline):
    cost, time = run["cost_usd"], seconds(run)
    shares = (f"1/{baseline['cost_usd'] / cost:.1f}" if cost else "0", f"1/{seconds(baseline) / time:.1f}")
    return label, run["calls"], run["tokens"]["output"], f"${cost:.4f}", shares[0], f"{time:.0f} s", shares[1]


async def saving():
    runs = {
        "`baseline`": await run_task(32, "--policy", "baseline"),
        "`auto`": await run_task(32),
        "`auto` with `collect`": await run_task(32, "--collect", and_replay=True),
        "The same, screenshots on demand": await run_task(32, "--collect", "--screenshots", "on-demand"),
    }
    runs["A replay of the run with `collect`"] = runs["`auto` with `collect`"]["replay"]
    print_table(
        ("32 books", "Calls", "Output tokens", "Simulated cost", "Of `baseline`", "Time", "Of `baseline`"),
        (row(label, run, runs["`baseline`"]) for label, run in runs.items()),
    )


async def scale():
    few, many = [await run_task(books, "--collect", shop=400, watch_memory=True) for books in (32, 320)]
    measures = (
        ("Calls", "calls", "{}".format),
        ("Simulated cost", "cost_usd", "${:.4f}".format),
        ("Time, with a model that answers at once", "seconds", "{:.1f} s".format),
        ("Peak memory, with the browser", "peak", lambda size: f"{size / 1e6:.0f} MB"),
    )
    print_table(
        ("With `collect`", "32 books", "320 books", "Ratio"),
        ((name, say(few[key]), say(many[key]), f"{many[key] / few[key]:.2f}") for name, key, say in measures),
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("saving", "scale"):
        asyncio.run({"saving": saving, "scale": scale}[part]())
