"""The shop's task under each kind of policy, really run in Chromium against the emulator. Simulated."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from tests.benchmarks.tables import print_table
from tests.support.command import against, finish, spawn
from tests.support.rig import SOL, SONNET

POLICIES = ("baseline", "history-only", "batch-20:1", "tail", "auto")
RESENT = "auto --no-page-pointers"
CASES = ((SOL, 32), (SOL, 42), (SONNET, 42))
IN_README = {
    "baseline": "`baseline`: removes a screenshot at every call",
    "history-only": "`history-only`: the same, with the history marked for caching",
    "batch-20:1": "`batch-20:1`: the best policy of [a published study](docs/findings.md)",
    RESENT: "`auto`, with every page sent in full",
    "auto": "`auto`, the default, which points back to a page that has not changed",
}


async def run_task(model, books, *flags):
    """In a sandbox of its own, so that nothing is in the cache."""
    with TemporaryDirectory() as folder:
        flags = (*flags, "--max-cost", 20, "--db", Path(folder, "runs.db"), "--json")
        async with Sandbox() as box:
            done = await finish(await spawn("run", shop_task(books), *against(box, model), *flags), 900)
    runs = done.objects
    assert runs, done.err
    assert all(fact in run["answer"] for run in runs for row in shop_reference(books) for fact in row)
    return {run["policy"]: run for run in runs}


async def compared(model, books):
    runs = await run_task(model, books, *(word for policy in POLICIES for word in ("--policy", policy)))
    return runs | {RESENT: (await run_task(model, books, "--no-page-pointers"))["auto"]}


def cost(run):
    return f"${run['cost_usd']:.3f}"


def cached(run):
    return f"{run['cache_share']:.0%}"


def case(runs):
    return runs["auto"]["model"].partition(":")[2], runs["auto"]["calls"]


def pointer_row(runs):
    auto, resent, batch = (runs[name]["cost_usd"] for name in ("auto", RESENT, "batch-20:1"))
    shares = f"{1 - auto / resent:.0%}", f"{(resent - auto) / (batch - auto):.0%}"
    return *case(runs), f"{auto / batch:.2f}", f"{resent / batch:.2f}", *shares


async def main():
    results = [await compared(model, books) for model, books in CASES]
    names = (*POLICIES, RESENT)
    print_table(
        ("Model", "Calls", *(f"`{name}`" for name in names)),
        ((*case(runs), *(f"{cost(runs[name])}, {cached(runs[name])}" for name in names)) for runs in results),
    )
    ratios = ("`auto` over `batch-20:1`", "With every page resent")
    shares = ("The pointer saves", "Its share of the lead over `batch-20:1`")
    print_table(("Model", "Calls", *ratios, *shares), map(pointer_row, results))
    print_table(
        ("Policy", "Simulated cost", "Read from cache"),
        ((label, cost(results[0][name]), cached(results[0][name])) for name, label in IN_README.items()),
    )


if __name__ == "__main__":
    asyncio.run(main())
