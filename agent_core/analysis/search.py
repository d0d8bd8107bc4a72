"""The one search syntax for runs: plain words, `field:value` terms, and comparisons such as `cost>0.5`."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, get_args

from agent_core.errors import SetupError
from storage import queries
from storage.database import Database
from storage.filters import ACTIVITIES, Comparison, RunFilter
from storage.records import Status

LONGEST_SEARCH = 500
FIELDS = ("task", "model", "policy", "status", "tag", "since", "until", "date")
_STATUSES = (*get_args(Status), *ACTIVITIES)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# Each figure's units, with their sizes, and an example.
_FIGURES: dict[str, tuple[dict[str, int], str]] = {
    "cost": ({}, "cost>0.5"),
    "lost": ({}, "lost>0.1"),
    "calls": ({}, "calls>=20"),
    "tokens": ({"k": 1000, "m": 1_000_000}, "tokens>200k"),
    "cache": ({"%": 1}, "cache<50%"),
    "time": (_SECONDS, "time>5m"),
}
# An unknown or negated one too, to be refused, but no URL.
_HEAD = re.compile(r"([-!]?[a-z_]+)(:(?!//)|[<>!]=|[<>=≤≥≠])", re.IGNORECASE)
_SPACED = re.compile(
    rf'("[^"]*"?)|(?<!\S)({"|".join(_FIGURES)})\s*([<>!]=|[<>=])\s*(?=[$.\d])', re.IGNORECASE
)
_TERM = re.compile(rf'(tag:[^\s"=]+=|{_HEAD.pattern})?(?:"(?P<quoted>[^"]*)"?|(?P<bare>\S*))', re.IGNORECASE)
_AMOUNT = re.compile(r"\$?(\d[\d,]{0,19}(?:\.\d*)?|\.\d+)([a-z%]?)")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_AGE = re.compile(r"(\d{1,4})([mhdw])")


class BadTerm(SetupError):
    def __init__(self, term: str, problem: str) -> None:
        super().__init__(problem)
        self.term = term


async def read_search(database: Database, text: str, now: float) -> RunFilter:
    """As `parse_search`, but what is no valid term is a word if some run holds it, as in localhost:8000."""
    held: set[str] = set()
    while True:
        try:
            return parse_search(text, now, held)
        except BadTerm as error:
            if not await queries.search_runs(database, RunFilter((error.term,)), limit=1):
                raise
            held.add(error.term)


def parse_search(text: str, now: float, as_words: Container[str] = ()) -> RunFilter:
    if len(text) > LONGEST_SEARCH:
        raise SetupError(f"a search holds at most {LONGEST_SEARCH} characters")
    wanted = RunFilter()
    for match in _TERM.finditer(_closed_up(text)):
        term = (match[1] or "") + (match["quoted"] or match["bare"] or "")
        head = _HEAD.match(term) if match[1] and term not in as_words else None
        if head and not _is_provider(head[1].lower()):
            try:
                wanted = _narrowed(wanted, head[1].lower(), head[2], term[head.end() :], now)
            except SetupError as error:
                raise BadTerm(term, str(error)) from None
        elif term:
            wanted = replace(wanted, words=(*wanted.words, term))
    return wanted


def search_line(arguments: Sequence[str]) -> str:
    """Put back the quotation marks that a shell took from `"red boots"` or `task:"red boots"`."""

    def quoted(argument: str) -> str:
        head = re.match(r"task:|tag:[^\s=]+=|", argument, re.IGNORECASE)
        text = argument[head.end() if head else 0 :]
        is_phrase = " " in text and '"' not in text and not any(map(_HEAD.match, _closed_up(text).split()))
        return f'{argument.removesuffix(text)}"{text}"' if is_phrase else argument

    return " ".join(map(quoted, arguments))


def _closed_up(text: str) -> str:
    """`cost > 0.5` is one term, unless it is in quotation marks."""
    return _SPACED.sub(r"\1\2\3", text)


def _is_provider(name: str) -> bool:
    """As in openai:gpt-6.1-sol."""
    if name in FIELDS or name in _FIGURES:
        return False
    from agent_core.providers.registry import APIS  # slow to import

    return any(api.provider.prefix == name for api in APIS)


def _narrowed(wanted: RunFilter, name: str, sign: str, value: str, now: float) -> RunFilter:
    term = name + sign + value
    if name in _FIGURES:
        return replace(wanted, comparisons=(*wanted.comparisons, _comparison(name, sign, value.lower())))
    if name not in FIELDS or sign != ":":
        known = " ".join([*(f"{field}:" for field in FIELDS), *(f"{figure}>" for figure in _FIGURES)])
        raise SetupError(f'unknown search term {term!r}: use {known} or, to find it as text, "{term}"')
    if not value.strip(",="):
        raise SetupError(f"{term!r} needs a value after the colon")
    if name == "tag":
        key, _, text = value.partition("=")
        return replace(wanted, tags=(*wanted.tags, (key, text or None)))
    fields = _fields(name, value, now)
    if any(getattr(wanted, field) for field in fields):
        raise SetupError(f"{term!r} repeats an earlier term: give each once")
    return replace(wanted, **fields)


def _comparison(name: str, sign: str, value: str) -> Comparison:
    units, example = _FIGURES[name]
    amount = _AMOUNT.fullmatch(_THOUSANDS.sub("", value))
    if sign in ":≤≥≠" or not amount or "," in amount[1] or (amount[2] and amount[2] not in units):
        raise SetupError(f"{name + sign + value!r} is no comparison: try {example}")
    number = float(amount[1]) * units.get(amount[2], 1)
    is_percent = name == "cache" and (amount[2] or number > 1)
    return Comparison(name, sign, number / 100 if is_percent else number)


def _fields(name: str, value: str, now: float) -> dict[str, Any]:
    """The fields of `RunFilter` that a term sets."""
    if name == "status":
        return {"statuses": tuple(s for part in value.lower().split(",") if part for s in _statuses(part))}
    if name in ("model", "policy") and "," in value:
        raise SetupError(f"{name}: takes one name, not a list such as {value!r}")
    if name in ("task", "model", "policy"):
        return {name: value}
    start, end = period(value.lower(), now)
    if name == "date" and end > start:
        return {"since": start, "until": end}
    return {"until": end} if name == "until" else {"since": start}


def _statuses(start: str) -> list[str]:
    if found := [status for status in _STATUSES if status.startswith(start)]:
        return found
    raise SetupError(f"{start!r} is no status: try {', '.join(_STATUSES)}")


def period(text: str, now: float) -> tuple[float, float]:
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
