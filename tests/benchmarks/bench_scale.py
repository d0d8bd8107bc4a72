"""Long runs, many runs and quick commands. Parts: `long`, `many`, `start`."""

import asyncio
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from storage import queries
from storage.database import open_database
from storage.documents import Loader
from tests.benchmarks.walk import Stub, start_ours
from tests.support.command import cachewatch, finish
from tests.support.rig import SOL, SONNET

ROUNDS = 3
WINDOW = 20  # steps, over which the overhead at a step is the median


async def watched(process):
    """The finished process, with the peak memory in MB of the runner and of Playwright's driver."""
    runner, finishing, peaks = psutil.Process(process.pid), asyncio.create_task(finish(process, 1800)), [0, 0]
    while not finishing.done():
        with suppress(psutil.Error):
            now = runner.memory_info().rss, sum(child.memory_info().rss for child in runner.children())
            peaks = list(map(max, peaks, now))
        await asyncio.sleep(0.2)
    return await finishing, *(peak / 1e6 for peak in peaks)


async def long_run(model, steps, folder):
    async with Stub(steps) as stub:
        done, memory, _ = await watched(await start_ours(stub, model, 1, folder))
    assert done.status == 0
    async with open_database(folder / "runs.db") as database:
        actions, loader = await queries.actions(database, done.objects[0]["id"]), Loader(database)
        shots = [await loader.blob(digest) for digest in {action.screenshot for action in actions}]
        texts = [(await loader.document(digest)).encode() for digest in {action.text for action in actions}]
    own = [gap - action.seconds for gap, action in zip(stub.gaps()[0], actions[1:], strict=True)]
    size = (folder / "runs.db").stat().st_size
    return 1000 * median(own[-WINDOW:]), memory, size / 1e6, size / sum(map(len, shots + texts))


async def long():
    print("| Model | Steps | Own overhead a step | Runner's memory | Database | Of the unique content |")
    print("|---" * 6 + "|")
    for model in (SOL, SONNET):
        rounds, rows = {30: [], 300: []}, []
        for steps in [*rounds] * ROUNDS:  # interleaved, so that both lengths meet the same load
            with TemporaryDirectory() as folder:
                rounds[steps].append(await long_run(model, steps, Path(folder)))
        for steps, measured in rounds.items():
            rows.append([median(column) for column in zip(*measured, strict=True)])
            cells = "{:.1f} ms | {:.0f} MB | {:.1f} MB | {:.2f}".format(*rows[-1])
            print(f"| {model.partition(':')[2]} | {steps} | {cells} |")
        ratios = (f"{late / early:.2f}x" for early, late in list(zip(*rows, strict=True))[:3])
        print(f"| | 10x | {' | '.join(ratios)} | |", flush=True)


async def many():
    with TemporaryDirectory() as folder:
        async with Stub(30) as stub:
            done, runner, driver = await watched(await start_ours(stub, SONNET, 16, Path(folder)))
    answered = sum(run["status"] == "answered" for run in done.objects)
    print(
        f"16 runs of 30 steps at once: {answered} answered; runner {runner:.0f} MB, driver {driver:.0f} MB."
    )


async def start():
    with TemporaryDirectory() as folder:
        db = Path(folder, "runs.db")
        await cachewatch("demo", "--books", 1, "--json", "--db", db)
        program = Path(sys.executable).with_name("cachewatch")
        commands = {
            "import anthropic": [sys.executable, "-c", "import anthropic"],
            "cachewatch --help": [program, "--help"],
            "cachewatch ls": [program, "ls", "--db", db],
        }
        times = {name: [] for name in commands}
        for _ in range(9):
            for name, command in commands.items():
                began = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True)
                times[name].append(time.perf_counter() - began)
    print("| Command | Time | Ratio |\n|---|---|---|")
    for name, taken in times.items():
        ratio = median(taken) / median(times["import anthropic"])
        print(f"| `{name}` | {1000 * median(taken):,.0f} ms | {ratio:.2f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["long", "many", "start"]:
        asyncio.run({"long": long, "many": many, "start": start}[part]())
        print()
