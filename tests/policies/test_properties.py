"""What must hold for any policy, over seeded random histories."""

import random
from dataclasses import replace

import pytest

from policies import compaction
from policies.conditions import Conditions
from policies.history import History, Image, Part, Reply, Result, ToolCall, Turn
from policies.plan import plan
from policies.presets import WELL_KNOWN, policy_named
from policies.traits import CacheRules, ImageRule, Traits

SEEDS = range(25)


def random_turn(rng, n):
    if rng.random() < 0.05:
        return Turn.instruction(f"note {n}")
    calls = tuple(ToolCall(f"{n}.{i}", "click", "{}") for i in range(rng.choice([0, 1, 1, 1, 2, 4])))
    parts = (Part(f"thought {n}", is_thinking=True), Part(f"said {n}"))
    results = []
    for call_id in [call.id for call in calls] or [None]:
        page = f"page {n} ".ljust(rng.choice([10, 500, 4000, 30_000]), ".")
        results.append(Result(f"change {n}" if rng.random() < 0.3 else page, call_id, full_text=page))
    if rng.random() < 0.9:
        results[-1] = replace(results[-1], image=Image(f"{n}".ljust(2000), 1280, 800))
    return Turn(Reply("", calls, parts), tuple(results))


def random_conditions(rng):
    traits = Traits(
        CacheRules(rng.choice(["lookback", "breakpoints", "automatic"])),
        ImageRule(28),
        window=rng.choice([20_000, 200_000, 1_000_000]),
        max_images=rng.choice([5, 100]),
        binds_thinking=rng.random() < 0.5,
        tier=rng.choice([None, 100_000]),
    )
    return Conditions(traits, budget=rng.choice([1000, 20_000, 120_000, 480_000]), fixed_tokens=1000)


def steps(name, seed):
    """Each call of a random run: what was sent last time, what was offered, the plan and its conditions."""
    rng = random.Random(seed)
    conditions, sent = random_conditions(rng), History(())
    history = History.begin("the task").add(Turn(None, (Result("start", full_text="start"),)))
    for n in range(60):
        conditions = replace(conditions, calls_made=n, cache_is_cold=rng.random() < 0.03)
        planned = plan(policy_named(name), history, conditions)
        yield sent, history, planned, conditions
        sent = planned.history
        history = sent.add(turn := random_turn(rng, n))
        if turn.reply is None:
            history = history.add(random_turn(rng, n))


def instructions(history):
    return [result.text for turn in history.turns for result in turn.results if result.kind == "instruction"]


def assert_well_formed(before, after):
    assert instructions(after) == instructions(before)
    assert after.turns[0].results[0].text == "the task"
    for turn in after.turns:
        call_ids = [call.id for call in turn.reply.calls] if turn.reply else []
        assert [result.call_id for result in turn.results if result.call_id] == call_ids
        assert all(result.text for result in turn.results)
        assert not (turn.reply and turn.reply.parts and turn.reply.parts[-1].is_thinking)
    pages = [result for turn in after.turns for result in turn.results if result.full_text]
    assert not pages[0].text.startswith("change"), "a change is meaningless without the page before it"


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_every_request_is_well_formed_and_inside_the_limits(name):
    for seed in SEEDS:
        for _, offered, planned, conditions in steps(name, seed):
            shown, traits = planned.history, conditions.traits
            assert_well_formed(offered, shown)
            assert len(planned.markers) <= 3
            assert all(0 <= index < len(shown.turns) for index in planned.markers)
            assert len(shown.images) <= traits.max_images
            assert conditions.tokens(shown) <= traits.prompt_room
            unseen = sum(turn.chars for turn in shown.turns[shown.newest_step :])
            assert shown.chars <= conditions.budget + unseen + len("".join(instructions(shown)))
            if offered.turns[-1].images:
                assert (shown.tail_image or shown.images[-1]) == offered.turns[-1].images[-1]


@pytest.mark.parametrize("name", ["keep-all", "batch-3:1", "batch-20:10", "tail", "auto"])
def test_between_prunes_the_history_only_grows(name):
    for seed in SEEDS:
        for sent, _, planned, conditions in steps(name, seed):
            if not planned.prune and not (sent.tail_image and conditions.traits.binds_thinking):
                assert planned.history.turns[: len(sent.turns)] == sent.turns


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_bound_thinking_is_sent_only_after_the_history_that_it_was_made_for(name):
    for seed in SEEDS:
        made_after = {}
        for sent, offered, planned, conditions in steps(name, seed):
            for index, turn in enumerate(offered.turns):
                if turn.reply and turn.reply.parts[0].is_thinking:
                    made_after.setdefault(turn.reply.parts[0], (offered.turns[:index], sent.tail_image))
            for index, turn in enumerate(planned.history.turns):
                if conditions.traits.binds_thinking and turn.reply and turn.reply.parts[0].is_thinking:
                    assert made_after[turn.reply.parts[0]] == (planned.history.turns[:index], None)


def test_a_summary_leaves_a_well_formed_history():
    compacted = 0
    for seed in SEEDS:
        for _, offered, _, conditions in steps("keep-all", seed):
            if compaction.is_due(offered, conditions):
                after = compaction.compacted(offered, "the summary", conditions.traits)
                assert_well_formed(offered, after)
                assert not compaction.is_due(after, conditions)
                compacted += 1
    assert compacted > 100


@pytest.mark.parametrize(("name", "trims"), [("baseline", range(55, 62)), ("batch-20:1", range(4, 8))])
def test_only_the_controls_trim_at_every_call(name, trims):
    conditions = Conditions(Traits(CacheRules("lookback"), ImageRule(28), 10**6), budget=80_000)
    history, count = History.begin("the task"), 0
    for n in range(80):
        turn = Turn(Reply("", (ToolCall(str(n), "click", "{}"),)), (Result("x" * 4000, str(n)),))
        planned = plan(policy_named(name), history.add(turn), conditions)
        history, count = planned.history, count + bool(planned.prune)
    assert count in trims


@pytest.mark.parametrize("name", ["batch-1:1", "batch-2:3", "batch-2:0", "batch-2", "Auto", "", "batch-٣:١"])
def test_an_unknown_policy_is_refused(name):
    with pytest.raises(ValueError, match="unknown policy"):
        policy_named(name)
