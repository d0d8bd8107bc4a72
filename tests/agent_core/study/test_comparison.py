from decimal import Decimal

import pytest

from agent_core.study.comparison import ConditionResult, Spread, are_distinct, ratio
from agent_core.study.matrix import Cell, Condition
from agent_core.study.metrics import RunMetrics, Score, revisits
from storage.records import Action
from tests.support.records import a_run

CONDITION = Condition("model", "tail", 480_000)


def outcome(*costs, limited=0, wrong=0):
    runs = []
    for n, cost in enumerate(costs):
        run = a_run(cost=cost and Decimal(cost), status="limit" if n < limited else "answered")
        runs.append(RunMetrics(run, Cell(CONDITION, n + 1), [], Score(5 if n < wrong else 6, 6, 6, 6, []), 0))
    return ConditionResult(CONDITION, len(runs), runs)


def test_wrong_runs_are_paid_for_by_the_correct_ones():
    mixed = outcome(1, 2, 9, wrong=1)
    assert (mixed.spread("cost_usd"), mixed.correct, mixed.cost_per_correct) == (Spread(2, 1, 9), 2, 6)
    assert mixed.typical.run.cost == 2
    assert outcome(1, wrong=1).cost_per_correct is None


def test_an_unknown_cost_gives_no_figure():
    unpriced = outcome(None, None)
    assert (unpriced.spread("cost_usd"), unpriced.cost_per_correct) == (None, None)
    assert ratio(outcome(1), unpriced, "cost_usd") is None


@pytest.mark.parametrize(
    ("theirs", "ours", "bound"), [(0, 0, "exact"), (1, 0, "lower"), (0, 3, "upper"), (2, 1, "none")]
)
def test_a_ratio_with_capped_runs_is_a_bound(theirs, ours, bound):
    found = ratio(outcome(7, 8, 9, limited=theirs), outcome(1, 2, 3, limited=ours), "cost_usd")
    assert (found.value, found.bound, found.is_distinct) == (4, bound, True)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1, 2, 3], [4, 5, 6], True),
        ([1, 2, 4.5], [4, 5, 6], False),
        ([1, 1], [90, 90, 90, 90, 90, 90], False),
        ([100] * 3, [103] * 3, False),
        ([100] * 10, [103] * 10, True),
        ([5] * 12, [5] * 12, False),
        (range(1, 13), range(7, 19), True),
    ],
)
def test_when_repeats_tell_two_conditions_apart(first, second, expected):
    assert are_distinct(first, second) is are_distinct(second, first) is expected


@pytest.mark.parametrize(
    ("walk", "expected"),
    [
        ("open:list click:a back:list click:b back:list", 0),
        ("open:list click:a navigate:list click:b", 0),
        ("open:list scroll:list click:list#top", 0),
        ("open:list click:a back:list click:b back:list click:a", 1),
        ("open:list navigate:a navigate:b navigate:a navigate:b", 2),
    ],
)
def test_passing_through_a_list_is_no_revisit(walk, expected):
    steps = [step.split(":") for step in walk.split()]
    assert revisits([Action("run", 1, 0, name, "{}", "done", url=url) for name, url in steps]) == expected
