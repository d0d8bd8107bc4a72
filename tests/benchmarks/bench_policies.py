"""The shop's task under each kind of policy, really run in Chromium against the emulator. Simulated."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from tests.support.command import against, finish, spawn
from tests.support.rig import SOL, SONNET

POLICIES = ("baseline", "history-only", "batch-20:1", "tail", "auto")


async def compared(model, books, folder):
    flags = [word for policy in POLICIES for word in ("--policy", policy)]
    flags += ["--max-cost", 20, "--db", Path(folder, "runs.db"), "--json"]
    async with Sandbox() as box:
        runs = (await finish(await spawn("run", shop_task(books), *against(box, model), *flags), 900)).objects
    assert all(fact in run["answer"] for run in runs for row in shop_reference(books) for fact in row)
    return {run["policy"]: run for run in runs}


async def main():
    print(f"| Model | Calls | {' | '.join(f'`{policy}`' for policy in POLICIES)} | `auto` of `batch-20:1` |")
    print("|---" * (3 + len(POLICIES)) + "|")
    for model, books in ((SOL, 32), (SOL, 42), (SONNET, 42)):
        with TemporaryDirectory() as folder:
            runs = await compared(model, books, folder)
        cells = " | ".join(f"${runs[p]['cost_usd']:.3f}, {runs[p]['cache_share']:.0%}" for p in POLICIES)
        ratio = runs["auto"]["cost_usd"] / runs["batch-20:1"]["cost_usd"]
        print(f"| {model.partition(':')[2]} | {runs['auto']['calls']} | {cells} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
