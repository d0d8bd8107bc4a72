"""What cost a run the most, and the fix for it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from agent_core.analysis.misses import shared_length
from agent_core.models.pricing import MILLION
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Call, Miss, Run

HABIT_SHARE = 0.6  # a fault on this share of the calls, from its first on, comes with "every call"
READ_WITHIN = 3  # calls in which a cache entry must be read to count as used
LEAST_UNREAD = 200  # tokens
_CLOCK = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d?:[\d:.]+)?|\d\d?:\d\d[\d:.]*|\b1\d{9}(?:\d{3}|\.\d+)?\b")
_MOVE_IT = "Leave it out, fix it at the start of the run, or put it after the last cache marker."
_APPEND = "Append each step as a message of its own, and resend the earlier ones exactly as they were."
_BATCHES = "let 20 gather, then cut to 1, and leave the history alone in between"
_STANDING = {
    "tools_changed": (
        "the tool definitions change {often}",
        "Send the same tools in the same order for the whole run; refuse a tool in its result instead.",
    ),
    "expired": (
        "the cache expires between calls",
        'Call again sooner, or buy a longer lifetime: "ttl": "1h" at Anthropic, "12h" at OpenAI.',
    ),
    "too_short": (
        "the prompt is below the model's minimum for caching",
        "Nothing to mend: caching begins once the prompt has grown.",
    ),
    "provider": (
        "the provider missed on an unchanged prefix",
        "The request is not at fault. If this is frequent, keep to one key and one prompt_cache_key.",
    ),
}

Finding = tuple[str, str]  # a problem, in which {often} is yet to be filled in, and its fix


@dataclass(frozen=True, slots=True)
class Advice:
    problem: str
    fix: str
    wasted: Decimal | None  # None where the model has no prices
    calls: int


async def advise(database: Database, run: Run) -> list[Advice]:
    """Dearest first. A miss is put down to its earliest cause, so one fix can uncover the next."""
    counted = [call for call in await queries.calls(database, run.id) if call.state == "done"]
    pruning = [call for call in counted if call.pruned]
    prunes_always = _is_habit(pruning, counted)
    found: dict[Finding, list[tuple[Call, Miss]]] = defaultdict(list)
    for call in counted:
        if call.miss:
            found[_diagnose(call, call.miss, prunes_always)].append((call, call.miss))

    advice, reads_nothing = [], not run.tokens.cache_read
    for (problem, fix), missed in found.items():
        often = "every call" if _is_habit([call for call, _ in missed], counted) else "during the run"
        if reads_nothing and missed[0][1].cause in ("history_edited", "pruned", "unmarked"):
            fix += " No call read anything from cache, so give the system prompt a marker of its own too."
        wasted = _total([miss.wasted for _, miss in missed])
        advice.append(Advice(problem.replace("{often}", often), fix, wasted, len(missed)))
    advice += await _unread_writes(database, [call for call in counted if call.tokens.cache_reported])
    return sorted(advice, key=lambda item: (item.wasted or 0, item.calls), reverse=True)


def _is_habit(some: Sequence[Call], calls: Sequence[Call]) -> bool:
    return len(some) > 1 and len(some) >= HABIT_SHARE * sum(call.n >= some[0].n for call in calls)


def _total(amounts: Sequence[Decimal | None]) -> Decimal | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


def _diagnose(call: Call, miss: Miss, prunes_always: bool) -> Finding:
    match miss.cause:
        case "system_changed" if _is_clock(miss):
            return "a clock in the system prompt changes {often}", _MOVE_IT
        case "system_changed":
            return (
                "the system prompt changes {often}",
                "Keep it fixed for the run, and send what changes as a new message at the end.",
            )
        case "history_edited" if _is_clock(miss):
            return "a clock in an earlier message changes {often}", _MOVE_IT
        case "history_edited":
            return "a message that was already sent is rewritten {often}", _APPEND
        case "settings_changed":
            return _setting(miss)
        case "pruned":
            return _prune(call, prunes_always)
        case "unmarked":
            return _marker(miss, prunes_always, is_edited=bool(miss.before) and not call.pruned)
        case _:
            return _STANDING[miss.cause]


def _is_clock(miss: Miss) -> bool:
    """Whether the first difference falls inside a date or a time."""
    at = shared_length(miss.before, miss.after)
    return any(clock.start() <= at < clock.end() for clock in _CLOCK.finditer(miss.after))


def _setting(miss: Miss) -> Finding:
    if miss.after[: shared_length(miss.before, miss.after)].endswith('"has_images":'):
        return (
            "the history goes between holding images and holding none",
            "Send an image from the first call on, and never prune the last one.",
        )
    return (
        "the model or a setting that is cached with the prompt changes {often}",
        "Keep the model, tool choice, thinking, effort and output format the same for the whole run.",
    )


def _prune(call: Call, prunes_always: bool) -> Finding:
    screenshots = call.pruned.screenshots if call.pruned else 0
    if not prunes_always:
        return (
            "each prune has the history after it written to the cache again",
            "Prune less often, and keep a cache marker just before the oldest content that will go next.",
        )
    if screenshots:
        what = "one screenshot is" if screenshots == 1 else "screenshots are"
        return f"{what} removed each call", f"Prune in batches: {_BATCHES}."
    return (
        "old text is trimmed each call",
        "Trim in batches: at the budget, cut the history to half of it, then only append.",
    )


def _marker(miss: Miss, prunes_always: bool, is_edited: bool) -> Finding:
    if "reaches back" in miss.where:
        return (
            "the cache markers do not reach back to what the previous call wrote",
            "Leave the previous call's marker in place when you add the new one.",
        )
    problem = "the history has no marker" if "has no" in miss.where else "the marker stops short of the end"
    fix = (
        "Mark the last block that the next call will send unchanged: cache_control at Anthropic, "
        "prompt_cache_breakpoint at OpenAI."
    )
    if prunes_always:
        fix += (
            f" The history is also cut each call, so a marker alone costs more. Prune in batches: {_BATCHES}."
        )
    elif is_edited:
        problem, fix = f"{problem}, and is rewritten {{often}}", f"{_APPEND} {fix}"
    return problem, fix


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
