"""What `cachewatch watch` says once its command has ended."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from agent_core.analysis.advice import advise_together
from storage.database import Database
from storage.records import Run, Tokens, total_of
from tui.cli.check import Verdict, threshold_verdicts, verdict_line
from tui.cli.proxy import say_aside
from tui.text import cache_share, dollars, plural, repair_words

NO_CALL = "made no call through ANTHROPIC_BASE_URL or OPENAI_BASE_URL"


def verdicts(runs: Sequence[Run], min_cache_share: Decimal | None, max_cost: Decimal | None) -> list[Verdict]:
    stopped = [run for run in runs if run.status in ("limit", "killed")]
    found: list[Verdict] = []
    if stopped:
        others = f", and {plural(len(stopped) - 1, 'other')}," if stopped[1:] else ""
        found.append((False, f"run {stopped[0].id}{others} stopped: {stopped[0].reason}"))
    if min_cache_share is None and max_cost is None:
        return found
    # A command that did nothing, or broke off, is cheap, and must not pass for that.
    if not any(run.tokens.total for run in runs):
        return found or [(False, "no call went through, so no threshold is met")]
    if (last := max(runs, key=lambda run: run.created_at + run.active_seconds)).status == "failed":
        found.append((False, "the command's last call failed"))
    return found + threshold_verdicts(_together(runs, last), min_cache_share, max_cost)


async def say_summary(database: Database, name: str, runs: Sequence[Run], judged: Sequence[Verdict]) -> None:
    if runs:
        await _say_figures(database, name, runs)
    else:
        say_aside(f"cachewatch: {name} {NO_CALL}")
    for verdict in judged:
        say_aside(verdict_line(verdict))


async def _say_figures(database: Database, name: str, runs: Sequence[Run]) -> None:
    dearest = max(runs, key=lambda run: run.cost or 0)
    whole, findings = _together(runs, dearest), await advise_together(database, runs)
    wasted = max(whole.wasted, sum((advice.wasted or Decimal(0) for advice in findings), Decimal(0)))
    is_known = whole.cost is not None and whole.tokens.cache_reported
    say_aside(
        f"cachewatch: {name} made {plural(whole.calls, 'call')} in {plural(len(runs), 'run')}: "
        f"cost {dollars(whole.cost, whole.estimated)}, cache {cache_share(whole.tokens)}, "
        f"wasted {dollars(wasted if is_known or wasted else None)}{'; simulated' * whole.simulated}"
    )
    if notice := next((run.notice for run in runs if run.estimated and run.notice), None):
        say_aside(f"Note: {notice}")
    savings = [run.repair_saving for run in runs if run.repair_saving is not None]
    if words := repair_words(total_of(savings) if savings else None, whole.repaired):
        say_aside(words)
    if findings:
        say_aside(f"{dollars(findings[0].wasted)} lost: {findings[0].problem}")
        say_aside(f"Top fix: {findings[0].fix}")
    if failed := [run for run in runs if run.status == "failed"]:
        others = f" So did {plural(len(failed) - 1, 'other')}." if failed[1:] else ""
        say_aside(f"Run {failed[-1].id} failed: {str(failed[-1].reason).rstrip('.')}.{others}")
    say_aside(f"`cachewatch show {dearest.id}` lists the calls{' of the dearest run' * (len(runs) > 1)}.")


def _together(runs: Sequence[Run], one: Run) -> Run:
    """One of the runs, with the figures of them all."""
    return replace(
        one,
        model=next((run.model for run in runs if run.cost is None), one.model),
        calls=sum(run.calls for run in runs),
        tokens=sum((run.tokens for run in runs), Tokens()),
        cost=total_of(run.cost for run in runs),
        wasted=sum((run.wasted for run in runs), Decimal(0)),
        estimated=any(run.estimated for run in runs),
        simulated=any(run.simulated for run in runs),
    )
