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
from tests.benchmarks.tables import print_table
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
    rounds = {30: [], 300: []}
    for steps in [*rounds] * ROUNDS:  # interleaved, so that both lengths meet the same load
        with TemporaryDirectory() as folder:
            rounds[steps].append(await long_run(SOL, steps, Path(folder)))
    early, late = ([median(column) for column in zip(*each, strict=True)] for each in rounds.values())
    forms = {
        "Own overhead a step": "{:.1f} ms",
        "Runner's memory": "{:.0f} MB",
        "Database": "{:.1f} MB",
        "Database over its unique content": "{:.2f}",
    }
    print_table(
        ("Measure", "At 30 steps", "At 300 steps", "Growth"),
        (
            (measure, form.format(before), form.format(after), f"{after / before:.2f}x")
            for (measure, form), before, after in zip(forms.items(), early, late, strict=True)
        ),
    )


async def many():
    with TemporaryDirectory() as folder:
        async with Stub(30) as stub:
            done, runner, driver = await watched(await start_ours(stub, SONNET, 16, Path(folder)))
    answered = sum(run["status"] == "answered" for run in done.objects)
    print_table(
        ("Runs at once", "Answered", "Runner's peak (target 500 MB)", "Peak of Playwright's driver"),
        [(16, answered, f"{runner:.0f} MB", f"{driver:.0f} MB")],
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
        for _ in range(5):
            for name, command in commands.items():
                began = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True)
                times[name].append(time.perf_counter() - began)
    sdk = median(times.pop("import anthropic"))
    print_table(
        ("Command", "Time over that of `import anthropic` (target 0.3)"),
        ((f"`{name}`", f"{median(taken) / sdk:.2f}") for name, taken in times.items()),
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["long", "many", "start"]:
        asyncio.run({"long": long, "many": many, "start": start}[part]())
