import random

import pytest

from agent_core.browser.reading import PageText
from agent_core.browser.view import wrap
from policies import compaction, repeats
from policies.conditions import Conditions
from policies.history import History, Reply, Result, ToolCall, Turn
from policies.plan import plan
from policies.presets import policy_named
from policies.traits import CacheRules, ImageRule, Traits

TRAITS = Traits(CacheRules("lookback"), ImageRule(28), window=1_000_000)


def page(name, version=0, lead="Went back.\n", extra="", **fields):
    text = lead + wrap(PageText(f"http://shop.example/{name}"), [f"{name} {version}".ljust(2000, ".")], extra)
    return Result(text, "id", full_text=text, **fields)


def step(*results):
    return Turn(Reply("", (ToolCall("id", "back", "{}"),) * len(results)), results)


def sent(*results, policy="auto", **switches):
    history = History.begin("the task")
    for result in results:
        planned = plan(policy_named(policy, **switches), history.add(step(result)), Conditions(TRAITS))
        assert planned.prune is None
        history = planned.history
    return [turn.results[0].text for turn in history.turns[1:]]


def test_a_page_that_is_back_unchanged_is_pointed_to():
    texts = sent(page("list"), page("a"), page("list"), page("b"), page("list"))
    assert [len(text) < 200 for text in texts] == [False, False, True, False, True]
    assert texts[2].startswith('Went back.\n<page url="http://shop.example/list"')


@pytest.mark.parametrize(
    "later",
    [
        [page("list", version=1)],
        [page("list", version=1), page("list")],
        [page("list", extra=' showing="changes"'), page("list")],
        [page("list", lead="")],
        [page("list", is_error=True)],
    ],
    ids=["changed", "changed back", "changed in place", "asked for with read", "after an error"],
)
def test_a_page_comes_whole_where_a_pointer_could_mislead(later):
    assert sent(page("list"), *later)[-1] == later[-1].text


def test_the_fixed_policies_send_every_page():
    assert sent(page("list"), page("list"), policy="batch-20:1") == [page("list").text] * 2


@pytest.mark.parametrize("seed", range(40))
def test_every_pointer_leads_to_the_right_page_across_trims_and_summaries(seed):
    rng = random.Random(seed)
    conditions = Conditions(TRAITS, budget=rng.choice([8000, 15_000, 40_000]))
    history, pointers = History.begin("the task"), 0
    for _ in range(150):
        pages = [page(rng.randrange(6), rng.random() < 0.1) for _ in range(rng.choice([1, 1, 3]))]
        history = history.add(step(*pages))
        if rng.random() < 0.03:
            history = compaction.compacted(history, "a summary", TRAITS)
        history = plan(policy_named("auto"), history, conditions).history
        told = [result for turn in repeats.in_full(history.turns, ()) for result in turn.results]
        assert all(result.text == result.full_text for result in told if result.full_text)
        pointers += sum(result.text != result.full_text for result in history.turns[-1].results)
    assert pointers > 10


@pytest.mark.parametrize(("policy", "wanted"), [("auto", False), ("auto", True), ("tail", True)])
def test_the_switch_decides_under_any_policy(policy, wanted):
    texts = sent(page("list"), page("list"), policy=policy, page_pointers=wanted)
    assert texts[1].endswith(repeats.AS_BEFORE) == wanted
