"""Which runs are wanted, and in what order, as SQL over the columns of `queries.RUNS`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from storage.rows import to_cell

ACTIVITIES = ("queued", "idle")  # of a running run; each is shown, and searched for, as a status

_READ = "json_extract(tokens, '$.cache_read')"
_PROMPT = f"({_READ} + json_extract(tokens, '$.uncached') + json_extract(tokens, '$.cache_write'))"
# Each is the figure that is shown for the run, and NULL where that is unknown.
FIGURES = {
    "cost": "(CAST(cost AS REAL) + iif(shown_status = status, 0, CAST(pending_cost AS REAL)))",
    "lost": "CAST(wasted AS REAL)",
    "calls": "calls",
    "tokens": f"({_PROMPT} + json_extract(tokens, '$.output'))",
    "cache": f"iif(json_extract(tokens, '$.cache_reported'), 1.0 * {_READ} / {_PROMPT}, NULL)",
    "time": "(active_seconds + coalesce(max(0, heartbeat - active_since), 0))",
}
_STATE = f"iif(shown_status = 'running' AND activity IN {ACTIVITIES}, activity, shown_status)"
_CLIENT = "json_extract(spec, '$.client')"  # which is shown as a proxied run's policy

SortKey = Literal["date", "task", "model", "policy", "status", "calls", "cost", "lost", "cache", "time"]
_ORDER = FIGURES | {
    "date": "created_at",
    "task": "task COLLATE NOCASE",
    "model": "model",
    "policy": f"coalesce({_CLIENT}, policy)",
    "status": _STATE,
}
_SIGNS = ("<", "<=", "=", "!=", ">=", ">")


@dataclass(frozen=True, slots=True)
class Comparison:
    figure: str  # a key of `FIGURES`
    sign: str
    amount: float

    def __post_init__(self) -> None:
        if self.sign not in _SIGNS:  # it goes into SQL as it is
            raise ValueError(f"{self.sign!r} is no sign of comparison")


@dataclass(frozen=True, slots=True)
class RunFilter:
    """Text matches anywhere in its field, in either case. `words` must each be in one of the fields."""

    words: tuple[str, ...] = ()
    task: str = ""
    model: str = ""  # any that took one of the run's calls
    policy: str = ""
    statuses: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    study_id: str | None = None
    tags: tuple[tuple[str, str | None], ...] = ()  # a key and its whole value; None for any value
    comparisons: tuple[Comparison, ...] = ()
    among: tuple[str, ...] | None = None  # run ids


def order_by(sort: SortKey, descending: bool) -> str:
    """Runs whose figure is unknown come last, and equal runs keep one order from page to page."""
    direction = "DESC" if descending else "ASC"
    if sort == "date":
        return f"ORDER BY created_at {direction}"
    return f"ORDER BY {_ORDER[sort]} {direction} NULLS LAST, created_at DESC, id"


def where(wanted: RunFilter) -> tuple[str, list[Any]]:
    tests = [*_text_tests(wanted), *_exact_tests(wanted)]
    joined = " AND ".join(test for test, _ in tests)
    return f"WHERE {joined}" if joined else "", [value for _, values in tests for value in values]


def _text_tests(wanted: RunFilter) -> Iterator[tuple[str, Sequence[Any]]]:
    every_model = "model || ' ' || coalesce((SELECT group_concat(key, ' ') FROM json_each(models)), '')"
    policy = f"policy || ' ' || coalesce({_CLIENT}, '')"
    anywhere = " || ' ' || ".join(("id", "task", every_model, policy, "shown_status", _STATE))
    texts = [(anywhere, word) for word in wanted.words]
    for field, text in (
        *texts,
        ("task", wanted.task),
        (every_model, wanted.model),
        (policy, wanted.policy),
    ):
        if text:
            yield f"instr(casefold({field}), ?)", [to_cell(text.casefold())]
    for key, value in wanted.tags:
        test = "casefold(key) = ? AND casefold(value) = coalesce(?, casefold(value))"
        pair = [to_cell(key.casefold()), to_cell(value and value.casefold())]
        yield f"EXISTS (SELECT 1 FROM json_each(tags) WHERE {test})", pair


def _exact_tests(wanted: RunFilter) -> Iterator[tuple[str, Sequence[Any]]]:
    bounds = {
        "created_at >= ?": wanted.since,
        "created_at < ?": wanted.until,
        "study_id = ?": wanted.study_id,
        "id IN (SELECT value FROM json_each(?))": None if wanted.among is None else list(wanted.among),
    }
    yield from ((test, [to_cell(value)]) for test, value in bounds.items() if value is not None)
    for one in wanted.comparisons:
        yield f"{FIGURES[one.figure]} {one.sign} ?", [one.amount]
    if statuses := wanted.statuses:
        marks = ",".join("?" * len(statuses))
        yield f"(shown_status IN ({marks}) OR {_STATE} IN ({marks}))", statuses * 2
        if {"interrupted", *ACTIVITIES}.isdisjoint(statuses):  # lets SQLite use the index
            yield f"status IN ({marks})", statuses
