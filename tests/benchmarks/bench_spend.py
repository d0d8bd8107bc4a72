"""`spend` on 100,000 calls beside `ls`, and what the daily budget adds to a call.

    python -m tests.benchmarks.bench_spend

Records are synthetic: 30 days, three models, five tags, and a miss in every tenth call. POSIX only.
"""

import asyncio
import os
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from agent_core.runs import admission
from agent_core.runs.budget import DailyBudget
from agent_core.runs.state import RunState, new_id
from agent_core.runs.worst_case import TotalCap, WorstCase
from storage.budget import start_of_day
from storage.records import Call, Miss
from storage.writer import open_writer
from tests.benchmarks.tables import print_table
from tests.support.records import TOKENS, a_run

CALLS, REPEATS = 100_000, 3
RUN_COUNTS = (2_000, 20_000)
MODELS = ("anthropic:claude-sonnet-5-6", "anthropic:claude-haiku-4-5", "openai:gpt-6.1-sol")
MISS = Miss("history_edited", "messages[3]", Decimal("0.0213"), 9000, "a" * 120, "b" * 120)
COST, DIGEST = Decimal("0.0123456"), "0" * 32
COMMANDS = ("ls", "spend", "spend --by day", "spend --by cause", "spend --by tag:team", "spend --since 7d")


async def fill(path, runs, calls, start):
    """Runs of equal length, spread evenly from `start` to now."""
    step, each = (time.time() - start) / calls, calls // runs
    async with open_writer(path) as writer:
        for index in range(runs):
            began, model = start + index * each * step, MODELS[index % 3]
            run = a_run(new_id(), created_at=began, model=model, calls=each, tags={"team": f"t{index % 5}"})
            writer.save(run)
            for n in range(each):
                call = Call(run.id, n + 1, began + n * step, "step", "done", TOKENS, COST, model=model)
                call.request, call.detail, call.worst_cost = DIGEST, DIGEST, COST
                call.miss = None if (index + n) % 10 else MISS
                writer.save(call)


def seconds(command, path):
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "tui.cli", *command.split(), "--db", path]
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def beside_ls(path):
    rounds = [[seconds(command, path) for command in COMMANDS] for _ in range(REPEATS)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    return [f"{taken * 1000:,.0f} ms ({taken / medians[0]:.1f}x)" for taken in medians]


async def admission_ms(path):
    async with open_writer(path) as writer:
        state = RunState(writer, a_run(), TotalCap(None, DailyBudget(writer, Decimal(10**6))))
        times = []
        for _ in range(25):
            began = time.perf_counter()
            await admission.admit(state, WorstCase(1000, 1000, None, stated_charge=COST))
            times.append(time.perf_counter() - began)
    return f"{median(times) * 1000:.1f} ms"


def main(folder):
    columns = []
    for runs in RUN_COUNTS:
        asyncio.run(fill(path := folder / f"{runs}.db", runs, CALLS, time.time() - 30 * 86_400))
        columns.append(beside_ls(path))
    header = ("Command, on 100,000 calls", *(f"In {runs:,} runs" for runs in RUN_COUNTS))
    print_table(header, zip((f"`{command}`" for command in COMMANDS), *columns, strict=True))

    os.environ["TZ"] = f"UTC{time.gmtime().tm_hour - 20:+d}"  # so that most of today has passed
    time.tzset()
    rows = []
    for calls in (1_000, 10_000, CALLS):
        midnight = start_of_day(time.time()).timestamp()
        asyncio.run(fill(path := folder / f"today-{calls}.db", calls // 50, calls, midnight))
        rows.append((f"{calls:,}", asyncio.run(admission_ms(path))))
    print_table(("Calls so far today", "Time to admit one more"), rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
