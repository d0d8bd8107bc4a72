"""`cachewatch check`."""

from collections.abc import Callable
from contextlib import suppress
from decimal import ROUND_DOWN, Decimal, InvalidOperation
from pathlib import Path

import click

from agent_core.errors import SetupError
from storage import queries
from storage.records import Run
from tui.cli import options
from tui.cli.output import headline, say
from tui.cli.reading import read
from tui.text import one_line

HIGHEST_COST = 1_000_000
Verdict = tuple[bool, str]


def _in_range(digits: str, highest: int, complaint: str) -> Decimal:
    with suppress(InvalidOperation):  # which comparing a NaN raises too
        if 0 <= (number := Decimal(digits)) <= highest and number.adjusted() > -20:
            return number
    raise click.BadParameter(complaint)


def _share(text: str) -> Decimal:
    whole = 100 if text.endswith("%") else 1
    complaint = f"{text!r} is no share: give 0 to 1, as in 0.85, or a percentage, as in 85%"
    return _in_range(text.removesuffix("%"), whole, complaint) / whole


def _dollars(text: str) -> Decimal:
    complaint = f"{text!r} is no cost: give dollars from 0 to {HIGHEST_COST:,}, as in 0.50"
    return _in_range(text.removeprefix("$"), HIGHEST_COST, complaint)


def threshold_options(cost_help: str) -> Callable[[options.Command], options.Command]:
    share_help = "The least share of input read from cache: 0.85 or 85%."
    return options.together(
        click.option("--min-cache-share", type=_share, metavar="SHARE", help=share_help),
        click.option("--max-cost", type=_dollars, metavar="USD", help=cost_help),
    )


@click.command()
@options.run_argument
@threshold_options(cost_help="The most that the run may have cost.")
@options.database_option
def check(run_id: str, min_cache_share: Decimal | None, max_cost: Decimal | None, db: Path) -> int:
    """Gate a CI job on a run's cache share and cost.

    Exits 0 if the run ended with an answer and meets each threshold, else 1. An unknown figure fails.
    """
    if min_cache_share is None and max_cost is None:
        raise SetupError("there is nothing to check: give --min-cache-share, --max-cost or both")
    run = read(db, lambda database: queries.find_run(database, run_id))
    verdicts = [_ending(run), *threshold_verdicts(run, min_cache_share, max_cost)]
    say(headline(run))
    for verdict in verdicts:
        say(verdict_line(verdict))
    return int(not all(passed for passed, _ in verdicts))


def threshold_verdicts(run: Run, min_cache_share: Decimal | None, max_cost: Decimal | None) -> list[Verdict]:
    thresholds = ((_cache_share, min_cache_share), (_cost, max_cost))
    return [judge(run, threshold) for judge, threshold in thresholds if threshold is not None]


def verdict_line(verdict: Verdict) -> str:
    passed, words = verdict
    return f"{'ok' if passed else 'FAIL':<5}{words}"


def _ending(run: Run) -> Verdict:
    """A run that broke off early is cheap, and must not pass for that."""
    if run.is_live:
        return False, f"the run is still {run.status}, so its figures are not final"
    if run.status == "closed":
        is_billed = run.tokens.total > 0
        return is_billed, "the proxied run has closed" + (
            "" if is_billed else " without a call that went through"
        )
    if run.source == "proxy":  # its answer is only the model's last reply
        return False, f"the proxied run did not close: {one_line(run.reason or run.status)}"
    if run.answer is None:
        return False, f"the run ended without an answer: {one_line(run.reason or run.status)}"
    return True, "the run ended with an answer"


def _cache_share(run: Run, least: Decimal) -> Verdict:
    tokens = run.tokens
    if tokens.cache_share is None:
        cause = "the server reported no cache counters" if tokens.prompt else "no input was billed"
        return False, f"the cache share is unknown: {cause}"
    share = Decimal(tokens.cache_read) / tokens.prompt
    shown = (share * 100).quantize(Decimal("0.01"), ROUND_DOWN)  # so that a near miss reads as a miss
    relation = "at least" if share >= least else "below"
    return share >= least, f"cache share {shown}% is {relation} {(least * 100).normalize():f}%{_caveat(run)}"


def _cost(run: Run, most: Decimal) -> Verdict:
    if run.cost is None:
        return False, f"the cost is unknown: there were no prices for {one_line(run.model)}"
    relation = "at most" if run.cost <= most else "above"
    return run.cost <= most, f"cost ${run.cost.normalize():f} is {relation} ${most:f}{_caveat(run)}"


def _caveat(run: Run) -> str:
    return " (includes an estimate)" * run.estimated + " (simulated)" * run.simulated
