"""The published study's matrix, really run in Chromium against the emulator. Simulated.

The stand-in is deterministic, so each condition is run once. Given a database, it goes on from that.
"""

import asyncio
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.study.results import load_report
from storage import queries
from storage.database import open_database
from tests.benchmarks.tables import ROOT, print_table
from tests.support.command import finish, spawn

MODELS = {
    "anthropic:claude-haiku-4-5": "A",
    "anthropic:claude-sonnet-5": "B",
    "anthropic:claude-sonnet-5-6": "C",
    "openai:gpt-6.1-sol": "Sol",
}
SMALL, LARGE = 120_000, 480_000
BEST = "batch-20:1"


async def run_matrix(folder, db):
    """Each measured run, by its budget and policy and then its model's letter."""
    examples = shutil.copytree(ROOT / "examples", folder / "examples")
    file = examples / "matrix-sandbox.toml"
    file.write_text(file.read_text().replace("repeats = 3", "repeats = 1"))
    done = await finish(await spawn("study", file, "--yes", "--no-tui", "--db", db), 3600)
    async with open_database(db) as database:
        newest, *_ = await queries.search_runs(database)
        report = await load_report(database, newest.study_id)
    assert report.finished == report.planned, done.err
    matrix = {}
    for outcome in report.outcomes:
        condition, (run,) = outcome.condition, outcome.runs
        matrix.setdefault((condition.budget, condition.policy), {})[MODELS[condition.model]] = run
    return matrix


def span(values):
    low, *_, high = sorted([*values] * 2)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def share(runs, holds):
    return f"{sum(map(holds, runs))} of {len(runs)}"


def answered(one):
    return one.run.status == "answered"


def result_rows(matrix):
    for (budget, policy), by_model in matrix.items():
        runs = list(by_model.values())
        facts = (span(getattr(one.score, key) for one in runs) for key in ("seen", "kept", "found"))
        costs = (f"${one.run.cost:.3f} ({one.run.tokens.cache_share:.0%})" for one in runs)
        calls = span(one.run.calls for one in runs)
        yield f"{budget:,}", f"`{policy}`", share(runs, answered), calls, *facts, *costs


def finding_rows(matrix):
    best, baseline, production = matrix[LARGE, BEST], matrix[LARGE, "baseline"], matrix[SMALL, "baseline"]
    small, large = (
        [one for (budget, _), runs in matrix.items() if budget == size for one in runs.values()]
        for size in (SMALL, LARGE)
    )

    def times(dear, cheap):
        return f"{dear.run.cost / cheap.run.cost:.2f}x"

    def on_each(dear, cheap):
        return ", ".join(f"{times(dear[model], cheap[model])} on {model}" for model in dear)

    def best_wins(model):
        cheapest_baseline = min(baseline[model].run.cost, production[model].run.cost)
        return best[model].is_correct and best[model].run.cost < cheapest_baseline

    yield 1, "Cost of production over best on B", "29x", times(production["B"], best["B"])
    yield 1, "Cost of production over best on Sol", "76x", times(production["B"], best["Sol"])
    on_sol = times(baseline["Sol"], best["Sol"])
    yield 1, "Cost of `baseline` over best, on Sol at one budget", "About 4x: $1.97 to $0.47 †", on_sol
    yield 1, "Input that best read from cache on Sol", "89%", f"{best['Sol'].run.tokens.cache_share:.0%}"
    yield (
        2,
        "Models on which best had every fact and cost less than `baseline`",
        "All",
        share(best, best_wins),
    )
    yield 3, "Runs that answered at 120,000", "0 of 18 on C, 3 of 18 on Sol", share(small, answered)
    yield 3, "Runs that answered at 480,000", "All on C and Sol", share(large, answered)
    first_trims = span(one.first_trim for one in production.values())
    yield 3, "First call that trimmed text at 120,000", "10 on C, 64 on A", first_trims
    marked = on_each(matrix[LARGE, "history-only"], baseline)
    yield 4, "Cost of `history-only` over `baseline`", "Above 1x on three of four models", marked
    unpruned = on_each(best, matrix[LARGE, "keep-all"])
    yield 5, "Cost of best over `keep-all`", "1.2x a call on B and Sol, about 1.05x on C", unpruned
    stopped = share(small, lambda one: one.run.status == "limit" and bool(one.run.answer))
    yield (
        7,
        "Runs at 120,000 that the step limit stopped with an answer so far",
        "Limits bound a run",
        stopped,
    )
    sizes = " and ".join(f"{runs['Sol'].calls[23].tokens.prompt:,}" for runs in (baseline, best))
    yield "–", "Tokens that `baseline` and best sent at call 24 on Sol", "About 40,000 and 58,000 †", sizes


async def main(db=None):
    with TemporaryDirectory() as folder:
        matrix = await run_matrix(Path(folder), Path(db or Path(folder, "runs.db")))
    facts = ("Facts seen", "In the last request", "In the answer")
    print_table(("Budget", "Policy", "Answered", "Calls", *facts, *MODELS.values()), result_rows(matrix), 2)
    print_table(("Finding", "Measure", "The study", "Simulated"), finding_rows(matrix), 4)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
