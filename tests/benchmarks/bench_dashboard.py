"""The dashboard's speed and size, as a process of its own on a 200x50 pseudo-terminal.

    python -m tests.benchmarks.bench_dashboard

A time ends when the awaited text has been written to the terminal. Records are synthetic. POSIX only.
"""

import asyncio
import os
import pty
import random
import sys
import termios
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import psutil

from storage.records import Tokens
from storage.writer import open_writer
from tests.support.dashboard import add_call, add_run, make_call
from tui.text import count

WALK = 50  # rows
PAUSES = random.Random(1)
SECONDS_A_CALL = 2.0
IDLE_SECONDS = 20
DOWN, UP, ESCAPE = "\x1b[B", "\x1b[A", "\x1b"
SHOW = "import sys, pathlib, tui.dashboard.app; tui.dashboard.app.run_dashboard(pathlib.Path(sys.argv[1]))"


class Terminal:
    def __init__(self, descriptor, pid):
        self.process = psutil.Process(pid)
        self._descriptor = descriptor
        self._output = b""
        self._has_output = asyncio.Event()

    def read(self):
        self._output += os.read(self._descriptor, 1 << 16)
        self._has_output.set()

    async def time(self, wanted, keys=""):
        """Milliseconds from now, when the keys are sent, until the text is painted."""
        self._output, start = b"", time.perf_counter()
        os.write(self._descriptor, keys.encode())
        async with asyncio.timeout(60):
            while wanted.encode() not in self._output:
                self._has_output.clear()
                await self._has_output.wait()
        return (time.perf_counter() - start) * 1000


@asynccontextmanager
async def terminal(path, first_text):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    environment = os.environ | {
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "LINES": "50",
        "COLUMNS": "200",
    }
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SHOW, str(path), stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    screen = Terminal(ours, child.pid)
    asyncio.get_running_loop().add_reader(ours, screen.read)
    try:
        await screen.time(first_text)
        await asyncio.sleep(1)
        yield screen
    finally:
        child.kill()
        await child.wait()
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)


def add_peak(writer, run, size):
    """A call larger than any before it. Gives the label that then tops the run's chart, and only that."""
    call = make_call(run, run.calls + 1, time.time())
    add_call(writer, run, replace(call, tokens=Tokens(0, size - 1000, 1000, 90, cache_reported=True)))
    return f"{count(size)} "


async def keep_calling(writer, runs):
    """By the clock, so that a slow machine makes no fewer calls."""
    start = time.monotonic()
    for number, run in enumerate(cycle(runs)):
        await asyncio.sleep(start + number * SECONDS_A_CALL / len(runs) - time.monotonic())
        add_call(writer, run, make_call(run, run.calls + 1, time.time()))


def p95(times):
    return quantiles(times, n=20, method="inclusive")[-1]


def row(measure, value, target, unit):
    verdict = "" if value < target else ", **missed**"
    print(f"| {measure} | {value:.3g}{unit}{verdict} | {target}{unit} |", flush=True)


@asynccontextmanager
async def fleet(folder, size, calls):
    """Live runs that go on calling, on screen. Times a walk down the table and back up."""
    async with open_writer(folder / f"live-{size}.db") as writer:
        runs, peaks = [], []
        for place in range(size):
            policy = ("batch-20:1", "baseline", "keep-all")[place % 3]
            run = add_run(writer, f"{place:08}", policy, calls - 1, age=-place, active_since=time.time())
            runs.append(run)
            peaks.append(add_peak(writer, run, 900_000 + 1000 * (place % WALK)))
            await writer.flush()
        async with terminal(writer.database.path, peaks[0]) as screen:
            traffic = asyncio.create_task(keep_calling(writer, runs))
            moves = [(DOWN, peak) for peak in peaks[1:WALK]] + [(UP, peak) for peak in peaks[WALK - 2 :: -1]]
            times = []
            for key, peak in moves:
                times.append(await screen.time(peak, key))
                await asyncio.sleep(PAUSES.uniform(0.1, 0.2))
            yield writer, runs, screen, traffic, p95(times)
            traffic.cancel()


async def large_fleet(folder):
    async with fleet(folder, 500, 100) as (*_, key_to_paint):
        row("Key to paint with 500 runs, 95th percentile", key_to_paint, 100, " ms")


async def live_view(folder):
    async with fleet(folder, 50, 500) as (writer, runs, screen, traffic, key_to_paint):
        row("Key to paint with 50 runs, 95th percentile", key_to_paint, 50, " ms")

        times = []
        for step in range(40):
            times.append(await screen.time(add_peak(writer, runs[0], 950_000 + 1000 * step)))
            await asyncio.sleep(PAUSES.uniform(0.1, 0.2))
        row("A new call on screen, 95th percentile", p95(times), 250, " ms")

        traffic.cancel()
        await asyncio.sleep(1)
        screen.process.cpu_percent()
        await asyncio.sleep(IDLE_SECONDS)
        row("Processor when idle", screen.process.cpu_percent(), 2, "% of a core")
        row("Memory", screen.process.memory_info().rss / 1e6, 200, " MB")


async def past_runs(path, number):
    async with open_writer(path) as writer:
        for age in range(number):
            add_run(writer, f"{age:08}", age=age, status="answered")
    return path


async def history(folder):
    few, many = await past_runs(folder / "few.db", 10), await past_runs(folder / "many.db", 10_000)
    async with terminal(few, "Nothing is") as small, terminal(many, "Nothing is") as large:
        times = {small: [], large: []}
        for _ in range(15):
            for screen, taken in times.items():
                taken.append(await screen.time("00000009", "h"))
                await asyncio.sleep(0.3)
                await screen.time("Nothing is", ESCAPE)
                await asyncio.sleep(0.1)
    short, long = (median(taken) for taken in times.values())
    row("Opening history on 10,000 runs, against 10", long / short, 1.2, "x")


async def main():
    print("| Dashboard | Result | Target |\n|---|--:|--:|")
    with TemporaryDirectory() as folder:
        await live_view(Path(folder))
        await large_fleet(Path(folder))
        await history(Path(folder))


if __name__ == "__main__":
    asyncio.run(main())
