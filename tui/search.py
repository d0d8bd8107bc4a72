"""The one search syntax, of the history, `ls` and MCP: plain words, and `field:value` terms."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

from agent_core.errors import SetupError
from storage.queries import RunFilter
from storage.records import Status

LONGEST_SEARCH = 500
FIELDS = ("task", "model", "policy", "status", "since", "until", "date")
_FIELD = re.compile(r"[a-z_]+(?::(?!//)|[<>=]=?)", re.IGNORECASE)  # an unknown one too, but no URL's scheme
_TERM = re.compile(rf'({_FIELD.pattern})?(?:"([^"]*)"?|(\S*))', re.IGNORECASE)
_AGE = re.compile(r"(\d{1,4})([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_search(text: str, now: float) -> RunFilter:
    if len(text) > LONGEST_SEARCH:
        raise SetupError(f"a search holds at most {LONGEST_SEARCH} characters")
    words: list[str] = []
    terms: dict[str, Any] = {}
    for head, quoted, bare in _TERM.findall(text):
        field, value = head.lower().removesuffix(":"), quoted or bare
        if field in FIELDS and value:
            bounds = _term(field, value, now)
            if bounds.keys() & terms.keys():
                raise SetupError(f"{head + value!r} repeats an earlier term: give each once")
            terms |= bounds
        elif field not in FIELDS and head + value:
            _refuse_unknown(field, head + value)
            words.append(head + value)
    return RunFilter(tuple(words), **terms)


def search_line(arguments: Sequence[str]) -> str:
    """Put back the quotation marks that a shell took from `"red boots"` or `task:"red boots"`."""

    def quoted(argument: str) -> str:
        head = argument[:5] if argument.lower().startswith("task:") else ""
        text = argument.removeprefix(head)
        is_phrase = " " in text and '"' not in text and not any(map(_FIELD.match, text.split()))
        return f'{head}"{text}"' if is_phrase else argument

    return " ".join(map(quoted, arguments))


def _refuse_unknown(field: str, term: str) -> None:
    """Taken as a word, a misspelt term would find nothing and look like a true result."""
    if not field:
        return
    from agent_core.providers.registry import APIS  # slow to import

    if field not in (api.provider.prefix for api in APIS):  # as in openai:gpt-6.1-sol
        known = " ".join(f"{name}:" for name in FIELDS)
        raise SetupError(f'unknown search term {term!r}: use {known} or, to find it as text, "{term}"')


def _term(field: str, value: str, now: float) -> dict[str, Any]:
    """The fields of `RunFilter` that a term sets."""
    if field == "status":
        return {"statuses": tuple(s for part in value.lower().split(",") if part for s in _statuses(part))}
    if field in ("task", "model", "policy"):
        return {field: value}
    start, end = _period(value.lower(), now)
    if field == "date" and end > start:
        return {"since": start, "until": end}
    return {"until": end} if field == "until" else {"since": start}


def _statuses(start: str) -> list[str]:
    if found := [status for status in get_args(Status) if status.startswith(start)]:
        return found
    raise SetupError(f"{start!r} is no status: try {', '.join(get_args(Status))}")


def _period(text: str, now: float) -> tuple[float, float]:
    """A day in local time, from its start to its end; or an age, which is one moment."""
    if age := _AGE.fullmatch(text):
        moment = now - int(age[1]) * _SECONDS[age[2]]
        return moment, moment
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    named = {"today": today, "yesterday": today - timedelta(days=1)}
    try:
        day = named.get(text) or datetime.strptime(text, "%Y-%m-%d")
        return day.timestamp(), (day + timedelta(days=1)).timestamp()
    except (ValueError, OverflowError):
        raise SetupError(f"{text!r} is no date: try 2026-12-01, today, yesterday, 3h or 7d") from None
