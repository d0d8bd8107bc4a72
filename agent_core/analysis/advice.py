"""What cost a run, or several, the most, and the fix for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.analysis.clients import setting_for
from agent_core.analysis.findings import SHARED_OPENING, Finding, diagnose
from agent_core.analysis.misses import opening_id
from agent_core.models.pricing import MILLION
from agent_core.providers.registry import api_named
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Call, Miss, Run

HABIT_SHARE = 0.6  # a fault on this share of the calls, from its first on, comes with "every call"
READ_WITHIN = 3  # calls in which a cache entry must be read to count as used
LEAST_UNREAD = 200  # tokens
NEARBY_SECONDS = 86_400  # runs so close to this one are looked at too


@dataclass(frozen=True, slots=True)
class Advice:
    problem: str
    fix: str
    wasted: Decimal | None  # None where the model has no prices
    calls: int


async def advise(database: Database, run: Run) -> list[Advice]:
    """Dearest first. A miss is put down to its earliest cause, so one fix can uncover the next."""
    return _dearest_first(advice for _, advice in await _faults(database, run, looks_around=True))


async def advise_together(database: Database, runs: Sequence[Run]) -> list[Advice]:
    """Dearest first. A fault that several runs share counts as one, worded as for the run that lost most."""
    shared: dict[str, list[Advice]] = defaultdict(list)
    for run in runs:
        for fault, advice in await _faults(database, run, looks_around=False):
            shared[fault].append(advice)
    return _dearest_first(
        replace(
            _dearest_first(same)[0],
            wasted=_total([advice.wasted for advice in same]),
            calls=sum(advice.calls for advice in same),
        )
        for same in shared.values()
    )


def _dearest_first(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda item: (item.wasted or 0, item.calls), reverse=True)


async def _faults(database: Database, run: Run, *, looks_around: bool) -> list[tuple[str, Advice]]:
    """Each under a name that is the same in every run."""
    counted = [call for call in await queries.calls(database, run.id) if call.state == "done"]
    pruning = [call for call in counted if call.pruned]
    prunes_always = _is_habit(pruning, counted)
    found: dict[Finding, list[tuple[Call, Miss]]] = defaultdict(list)
    for call in counted:
        if call.miss:
            found[diagnose(call, call.miss, prunes_always)].append((call, call.miss))

    faults, reads_nothing = [], not run.tokens.cache_read
    for finding, missed in found.items():
        (first, miss), fix = missed[0], finding.fix
        often = "every call" if _is_habit([call for call, _ in missed], counted) else "during the run"
        if miss.opening:
            fix += await _across_runs(database, run, miss.opening) if looks_around else ""
        elif reads_nothing and miss.cause in ("history_edited", "pruned", "unmarked"):
            fix += " No call read anything from cache, so give the system prompt a marker of its own too."
        wasted = _total([miss.wasted for _, miss in missed])
        fix = await _for_client(database, run, first, finding._replace(fix=fix))
        problem = finding.problem.replace("{often}", often)
        faults.append((finding.problem, Advice(problem, fix, wasted, len(missed))))
    others = await _unread_writes(database, [call for call in counted if call.tokens.cache_reported])
    if looks_around and len(counted) == 1 and not found and run.source == "proxy":
        others += await _lost_by_others(database, run, counted[0])
    return faults + [(advice.problem, advice) for advice in others]


async def _for_client(database: Database, run: Run, call: Call, finding: Finding) -> str:
    """The fix, led by the client's own setting for it, and followed by what the proxy can do."""
    fix, client = finding.fix, run.spec.get("client")
    if finding.need and client and call.detail:
        api = (await Loader(database).document(call.detail))["api"]
        if setting := setting_for(client, api, finding.need):
            fix = f"In {client}, {setting}. In general: {fix[0].lower()}{fix[1:]}"
    if run.source != "proxy" or not finding.flag:
        return fix
    if finding.flag == "--repair" and (run.repair_saving or 0) <= 0 and finding.need != "system":
        return fix  # its own estimate says that it would not help here
    if run.repaired and finding.flag == "--repair":
        return f"{fix} --repair has taken back what it could."
    return f"{fix} With no change to the agent, {finding.flag} takes back what it can."


async def _across_runs(database: Database, run: Run, opening: str) -> str:
    since, until = run.created_at - NEARBY_SECONDS, run.created_at + NEARBY_SECONDS
    calls = await queries.calls_missing_opening(database, opening, since, until)
    others = {call.run_id for call in calls} - {run.id}
    if not others:
        return ""
    lost = _total([call.miss.wasted for call in calls if call.miss])
    amount = "" if lost is None else f", which cost ${lost:,.4f} in all"
    runs = "1 other run" if len(others) == 1 else f"{len(others):,} other runs"
    return f" It was also missed in {runs} within a day of this one{amount}."


async def _lost_by_others(database: Database, run: Run, call: Call) -> list[Advice]:
    """The first of many one-shot calls loses nothing itself, yet it has the same fault."""
    if not (call.request and call.detail) or call.tokens.cache_read or call.repairs:
        return []
    loader = Loader(database)
    reader = api_named((await loader.document(call.detail))["api"]).prompt_reader()
    try:
        opening = opening_id(reader.read(await loader.document(call.request)))
    except (AttributeError, LookupError, TypeError):  # the proxy records requests that it cannot read, too
        return []
    if not (across := await _across_runs(database, run, opening)):
        return []
    fix = await _for_client(database, run, call, SHARED_OPENING._replace(fix=SHARED_OPENING.fix + across))
    return [Advice(SHARED_OPENING.problem, fix, Decimal(0), 1)]


def _is_habit(some: Sequence[Call], calls: Sequence[Call]) -> bool:
    return len(some) > 1 and len(some) >= HABIT_SHARE * sum(call.n >= some[0].n for call in calls)


def _total(amounts: Sequence[Decimal | None]) -> Decimal | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


async def _unread_writes(database: Database, calls: Sequence[Call]) -> list[Advice]:
    """The premium for cache writes that no later call read, and that no miss has been charged with."""
    loader, premiums = Loader(database), []
    for index, call in enumerate(calls[:-1]):
        tokens, later = call.tokens, calls[index + 1 : index + 1 + READ_WITHIN]
        used = max(other.tokens.cache_read + (other.miss.tokens if other.miss else 0) for other in later)
        unread = min(tokens.cache_write, tokens.cache_read + tokens.cache_write - used)
        if unread < LEAST_UNREAD or not call.detail or later[0].pruned:
            continue
        if rates := (await loader.document(call.detail))["prices"]:
            rate = rates["cache_write_long" if tokens.cache_write_long else "cache_write"]
            premiums.append(unread * (Decimal(rate) - Decimal(rates["input"])) / MILLION)
    if not any(premiums):
        return []
    problem = "content is written to the cache and never read"
    fix = (
        "Put the last cache marker before whatever the next call replaces. "
        'At OpenAI that takes prompt_cache_options.mode = "explicit".'
    )
    return [Advice(problem, fix, _total(premiums), len(premiums))]
