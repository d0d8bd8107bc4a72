"""Policies as lists of steps, and what happens to thinking when they edit the history."""

from dataclasses import replace

import pytest

from policies import budget, compaction, screenshots
from policies.conditions import Conditions
from policies.history import History, Image, Part, Reply, Result, ToolCall, Turn
from policies.plan import plan
from policies.policy import Policy
from policies.presets import policy_named
from policies.traits import CacheRules, ImageRule, Traits

PLAIN = Traits(CacheRules("lookback"), ImageRule(28), window=1_000_000)
BINDING = replace(PLAIN, binds_thinking=True)


def walked(steps):
    history = History.begin("the task")
    for n in range(steps):
        parts = (Part(f"sealed {n}", is_thinking=True, text=f"Chart {n} is red."), Part(f"signed call {n}"))
        reply = Reply("", (ToolCall(str(n), "click", "{}"),), parts)
        history = history.add(Turn(reply, (Result(f"page {n}".ljust(500), str(n), Image(str(n), 280, 280)),)))
    return history


def test_a_new_policy_is_one_list_of_steps():
    def last_three_steps(history, conditions):
        task, *steps = history.turns
        return replace(history, turns=(task, *steps[-3:])).because("only three steps are kept")

    policy = Policy("window", (last_three_steps, screenshots.in_batches(2, 1), budget.trim_in_batches()))
    planned = plan(policy, walked(5), Conditions(BINDING))

    assert [turn.results[0].call_id for turn in planned.history.turns] == [None, "2", "3", "4"]
    assert (planned.prune.reason, planned.prune.screenshots) == (
        "only three steps are kept; more than 2 screenshots",
        4,
    )
    # Markers and the rule for signed thinking come with no more code.
    assert (planned.markers, planned.thinking_dropped) == ({0, 2, 3}, 3)
    assert planned.history.reasons == ()


@pytest.mark.parametrize("name", ["batch-3:1", "baseline"])
def test_notes_in_dropped_thinking_outlive_their_screenshots(name):
    planned = plan(policy_named(name), walked(4), Conditions(BINDING))
    first, *later = [turn.reply for turn in planned.history.turns[1:]]
    assert first.parts[0].is_thinking
    assert [(reply.text, reply.parts) for reply in later] == [(f"Chart {n} is red.", ()) for n in (1, 2, 3)]
    assert (planned.prune.screenshots, planned.prune.chars) == (3, 0)


def test_a_summary_leaves_the_kept_call_its_reasoning_and_signature():
    history = walked(4)
    assert compaction.compacted(history, "so far", PLAIN).turns[-1].reply == history.turns[-1].reply


def test_a_summary_turns_signed_thinking_into_text():
    kept = compaction.compacted(walked(4), "so far", BINDING).turns[-1].reply
    assert (kept.text, kept.parts, len(kept.calls)) == ("Chart 3 is red.", (), 1)
