"""`cachewatch whatif`."""

from dataclasses import replace
from pathlib import Path

import click

from storage import queries
from storage.database import Database
from tui.cli import options
from tui.cli.output import say, say_json, say_table
from tui.cli.reading import read
from tui.text import dollars


@click.command()
@options.run_argument
@click.option("--model", metavar="PROVIDER:NAME", help="Use this model's prices and cache rules.")
@click.option(
    "--history-budget",
    "budgets",
    type=click.IntRange(1000),
    multiple=True,
    metavar="CHARS",
    help="A budget to try beside the run's own. Repeatable. Default: 120,000 and 480,000.",
)
@options.json_option
@options.database_option
def whatif(run_id: str, model: str | None, budgets: tuple[int, ...], as_json: bool, db: Path) -> None:
    """Price a run under every policy, offline and free."""
    from agent_core.analysis.whatif import (
        ASSUMPTION,
        FOR_COMPARISON,
        OTHER_BUDGETS,
        warning,
        what_if,
        what_if_json,
    )

    async def print_outcomes(database: Database) -> None:
        run = await queries.find_run(database, run_id)
        found = await what_if(database, run, model, budgets or OTHER_BUDGETS)
        if as_json:
            say_json(what_if_json(found, run))
            return
        actual = f"{dollars(run.cost, run.estimated)}{' (simulated)' * run.simulated}"
        say(f"Run {run.id} ({run.model}, {run.policy}) cost {actual}. On {found.model} it would cost:\n")
        rows = [
            (
                one.policy,
                f"{one.budget:,}",
                dollars(one.cost),
                f"{one.cost / run.cost:.2f}x" if run.cost else "–",
                f"{one.cache_share:.0%}",
                str(one.prunes),
                warning(one) or "",
            )
            for one in found.outcomes
            # Another budget is worth a row only where it changes something.
            if one.budget == found.budget or replace(one, budget=found.budget) not in found.outcomes
        ]
        say_table(("POLICY", "BUDGET", "COST", "OF ACTUAL", "CACHE", "PRUNES", ""), rows, right=range(1, 6))
        best = found.recommended
        budget = f"{best.budget:,} characters"
        verdict = f"Recommended: {best.policy} with a budget of {budget}, at {dollars(best.cost)}."
        say(f"\n{FOR_COMPARISON if run.source == 'proxy' else verdict}")
        say(ASSUMPTION)

    read(db, print_outcomes)
