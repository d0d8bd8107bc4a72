"""A report's tables, as text that each format then makes safe in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from agent_core.study.comparison import ConditionResult
from agent_core.study.metrics import RunMetrics
from agent_core.study.results import Report
from tui.report import commentary, figures
from tui.text import cache_share, dollars, duration, one_line, status_and_reason

Row = TypeVar("Row")
CELL_CHARS = 300


class Cell(NamedTuple):
    text: str
    span: str = ""


Column = tuple[str, Callable[[Row], Cell | str]]


@dataclass(frozen=True, slots=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    words: frozenset[int]  # the columns that are not figures


def _table(columns: Sequence[Column[Row]], rows: Sequence[Row], *words: int) -> Table:
    def cell(value: Cell | str) -> Cell:
        return value if isinstance(value, Cell) else Cell(one_line(value, CELL_CHARS))

    body = [[cell(read(row)) for _, read in columns] for row in rows]
    return Table([title for title, _ in columns], body, frozenset(words))


def _spread(title: str, figure: str) -> Column[ConditionResult]:
    return title, lambda outcome: Cell(figures.median(outcome, figure), figures.range_text(outcome, figure))


def _ratios(baseline: Callable[[ConditionResult], ConditionResult | None]) -> list[Column[ConditionResult]]:
    return [
        ("Cheaper", lambda o: figures.against(baseline(o), o, "cost_usd")),
        ("Faster", lambda o: figures.against(baseline(o), o, "seconds")),
    ]


_MODEL: Column[ConditionResult] = ("Model", lambda o: o.condition.model)
_CONDITION: list[Column[ConditionResult]] = [
    ("Policy", lambda o: o.condition.policy),
    ("Budget", lambda o: f"{o.condition.budget:,}"),
]
_ANSWERED: Column[ConditionResult] = ("Answered", lambda o: figures.out_of_runs(o.answered, o))


def same_model(report: Report, outcomes: list[ConditionResult]) -> Table:
    columns = [
        *_CONDITION,
        _ANSWERED,
        _spread(f"Score/{report.reference.total}" if report.reference else "Score", "found"),
        _spread("Cost", "cost_usd"),
        ("Per correct", figures.per_correct),
        _spread("Time", "seconds"),
        _spread("Calls", "calls"),
        _spread("Cached", "cache_share"),
        *_ratios(report.own_baseline),
    ]
    return _table(columns, outcomes, 0)


def memory(outcomes: list[ConditionResult]) -> Table:
    columns = [
        *_CONDITION,
        ("Correct", lambda o: figures.out_of_runs(o.correct, o)),
        _spread("Facts seen", "seen"),
        _spread("In last request", "kept"),
        _spread("First trim", "first_trim"),
        _spread("Revisits", "revisits"),
        ("Ended", figures.endings),
    ]
    return _table(columns, outcomes, 0, 7)


def cross_model(report: Report) -> Table:
    others = [o for o in report.outcomes if o.condition.model != report.baseline.condition.model]
    columns = [
        _MODEL,
        *_CONDITION,
        _ANSWERED,
        _spread("Cost", "cost_usd"),
        *_ratios(lambda _: report.baseline),
    ]
    return _table(columns, others, 0, 1)


def missed(report: Report) -> Table:
    rows = [[Cell(one_line(text, CELL_CHARS)) for text in row] for row in commentary.most_missed(report)]
    return Table(["Item", "Column", "Reference", "Missed in"], rows, frozenset({0, 1, 2}))


def runs(measured: Sequence[RunMetrics]) -> Table:
    columns: list[Column[RunMetrics]] = [
        ("Run", lambda one: one.run.id),
        ("Condition", lambda one: str(one.cell.condition)),
        ("Score", figures.score),
        ("Cost", lambda one: dollars(one.run.cost, one.run.estimated)),
        ("Time", lambda one: duration(one.run.active_seconds)),
        ("Calls", lambda one: str(one.run.calls)),
        ("Cached", lambda one: cache_share(one.run.tokens)),
        ("Ended", lambda one: status_and_reason(one.run)),
    ]
    return _table(columns, measured, 0, 1, 7)
