"""A miss as a problem that its agent's author would recognise, with the fix."""

import re
from typing import NamedTuple

from agent_core.analysis.clients import Need
from agent_core.analysis.misses import shared_length
from storage.records import Call, Miss

_CLOCK = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d?:[\d:.]+)?|\d\d?:\d\d[\d:.]*|\b1\d{9}(?:\d{3}|\.\d+)?\b")
_IN_CACHE_KEY = re.compile(r'"prompt_cache_key":"[^"]*$')
_MOVE_IT = "Leave it out, fix it at the start of the run, or put it after the last cache marker."
_APPEND = "Append each step as a message of its own, and resend the earlier ones exactly as they were."
_BATCHES = "let 20 gather, then cut to 1, and leave the history alone in between"


class Finding(NamedTuple):
    problem: str  # in which {often} is yet to be filled in
    fix: str
    flag: str | None = None  # of the proxy, that mends it
    need: Need | None = None  # by which to look up the client's own setting


SHARED_OPENING = Finding(
    "separate calls share a system prompt that has no cache marker",
    "Mark the end of what they share, and put what differs after it: cache_control at Anthropic, "
    "prompt_cache_breakpoint at OpenAI, where it takes a developer message in place of instructions.",
    "--repair",
    "system",
)
_STANDING = {
    "tools_changed": Finding(
        "the tool definitions change {often}",
        "Send the same tools in the same order for the whole run; refuse a tool in its result instead.",
        "--repair",
    ),
    "expired": Finding(
        "the cache expires between calls",
        'Call again sooner, or buy a longer lifetime: "ttl": "1h" at Anthropic, "12h" at OpenAI.',
    ),
    "too_short": Finding(
        "the prompt is below the model's minimum for caching",
        "Nothing to mend: caching begins once the prompt has grown.",
    ),
    "provider": Finding(
        "the provider missed on an unchanged prefix",
        "The request is not at fault. If this is frequent, keep to one key and one prompt_cache_key.",
    ),
}


def diagnose(call: Call, miss: Miss, prunes_always: bool) -> Finding:
    match miss.cause:
        case "unmarked" if miss.opening:
            return SHARED_OPENING
        case "system_changed" if _is_clock(miss):
            return Finding("a clock in the system prompt changes {often}", _MOVE_IT, "--repair-prompt")
        case "system_changed":
            return Finding(
                "the system prompt changes {often}",
                "Keep it fixed for the run, and send what changes as a new message at the end.",
            )
        case "history_edited" if _is_clock(miss):
            return Finding("a clock in an earlier message changes {often}", _MOVE_IT)
        case "history_edited":
            return Finding("a message that was already sent is rewritten {often}", _APPEND, "--repair")
        case "settings_changed":
            return _setting(miss)
        case "pruned":
            return _prune(call, prunes_always)
        case "unmarked":
            return _marker(miss, prunes_always, is_edited=bool(miss.before or miss.after) and not call.pruned)
        case _:
            return _STANDING[miss.cause]


def _is_clock(miss: Miss) -> bool:
    """Whether the first difference falls inside a date or a time."""
    at = shared_length(miss.before, miss.after)
    return any(clock.start() <= at < clock.end() for clock in _CLOCK.finditer(miss.after))


def _setting(miss: Miss) -> Finding:
    same = miss.after[: shared_length(miss.before, miss.after)]
    if _IN_CACHE_KEY.search(same):
        problem = "the prompt_cache_key changes {often}"
        return Finding(problem, "Each key has a cache of its own, so keep one for the whole run.", "--repair")
    if same.endswith('"has_images":'):
        return Finding(
            "the history goes between holding images and holding none",
            "Send an image from the first call on, and never prune the last one.",
        )
    return Finding(
        "the model or a setting that is cached with the prompt changes {often}",
        "Keep the model, tool choice, thinking, effort and output format the same for the whole run.",
    )


def _prune(call: Call, prunes_always: bool) -> Finding:
    screenshots = call.pruned.screenshots if call.pruned else 0
    if not prunes_always:
        return Finding(
            "each prune has the history after it written to the cache again",
            "Prune less often, and keep a cache marker just before the oldest content that will go next.",
            "--repair",
        )
    if screenshots:
        what = "one screenshot is" if screenshots == 1 else "screenshots are"
        return Finding(f"{what} removed each call", f"Prune in batches: {_BATCHES}.", "--repair")
    return Finding(
        "old text is trimmed each call",
        "Trim in batches: at the budget, cut the history to half of it, then only append.",
    )


def _marker(miss: Miss, prunes_always: bool, is_edited: bool) -> Finding:
    if "reaches back" in miss.where:
        return Finding(
            "the cache markers do not reach back to what the previous call wrote",
            "Leave the previous call's marker in place when you add the new one.",
            "--repair",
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
    # A library's setting marks the end of the history, which pays only if that comes back unchanged.
    return Finding(problem, fix, "--repair", None if prunes_always or is_edited else "history")
