"""The history's search line: plain words, and `field:value` terms."""

import re
from datetime import datetime, timedelta
from typing import Any, get_args

from agent_core.errors import SetupError
from storage.queries import RunFilter
from storage.records import Status

LONGEST_SEARCH = 500
_TERM = re.compile(r'(?:(task|model|policy|status|since|until|date):)?(?:"([^"]*)"?|(\S*))', re.IGNORECASE)
_AGE = re.compile(r"(\d{1,4})([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_search(text: str, now: float) -> RunFilter:
    if len(text) > LONGEST_SEARCH:
        raise SetupError(f"a search holds at most {LONGEST_SEARCH} characters")
    words: list[str] = []
    terms: dict[str, Any] = {}
    for field, quoted, bare in _TERM.findall(text):
        field, value = field.lower(), quoted or bare
        if not value:
            continue
        if not field:
            words.append(value)
        elif field == "status":
            terms["statuses"] = tuple(s for part in value.lower().split(",") if part for s in _statuses(part))
        elif field in ("since", "until", "date"):
            start, end = _period(value.lower(), now)
            if field != "until":
                terms["since"] = start
            if field == "until" or (field == "date" and end > start):
                terms["until"] = end
        else:
            terms[field] = value
    return RunFilter(tuple(words), **terms)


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
