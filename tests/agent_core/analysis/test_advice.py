"""Agents with known faults call the sandbox through the proxy; the advice must name and price each."""

from decimal import Decimal

import pytest

from agent_core.analysis.advice import advise
from tests.agent_core.proxy.rig import before_sandbox, screenshot
from tests.agent_core.sandbox.clients import LONG, MARK

STEPS = 6
MODEL = "claude-sonnet-5"  # does not bind its thinking, so its history may be edited


def sound(talk, step):
    pass


def clock(talk, step):
    talk.body["system"] = f"The time is 2026-12-25 10:0{step}:00. {LONG}"


def counter(talk, step):
    talk.body["system"] = f"This is step {step}. {LONG}"


def shuffled_tools(talk, step):
    talk.body["tools"] = [talk.body["tools"][0] | {"description": f"Version {step}"}]


def clock_in_task(talk, step):
    talk.history[0]["content"][0]["text"] = f"Begin. It is 10:0{step}."


def no_marker(talk, step):
    talk.body.pop("cache_control", None)
    talk.body["system"] = [{"type": "text", "text": LONG, **MARK}]


def results(talk):
    return [message["content"][0]["content"] for message in talk.history[2::2]]


def one_screenshot(talk, step):
    for content in results(talk)[:-2]:
        del content[1:]


def trimmed_text(talk, step):
    for content in results(talk)[:-2]:
        content[0]["text"] = "(trimmed)"


def one_batch(talk, step):
    if step == 4:
        one_screenshot(talk, step)


def both_faults(talk, step):
    no_marker(talk, step)
    one_screenshot(talk, step)


def unmarked_and_edited(talk, step):
    no_marker(talk, step)
    clock_in_task(talk, step)


async def advice_for(folder, habit, **options):
    async with before_sandbox(folder, **options) as rig:
        talk = rig.talk("anthropic", task=[{"type": "text", "text": "Begin."}, screenshot()])
        talk.body["model"] = MODEL
        for step in range(STEPS):
            habit(talk, step)
            await talk.step([{"type": "text", "text": f"Page {step}. " * 200}, screenshot()])
        [run] = await rig.runs(STEPS)
        return run, await advise(rig.database, run)


@pytest.mark.parametrize(
    ("habit", "problem", "fix"),
    [
        (clock, "a clock in the system prompt changes every call", "Leave it out"),
        (counter, "the system prompt changes every call", "Keep it fixed"),
        (shuffled_tools, "the tool definitions change every call", "same order"),
        (clock_in_task, "a clock in an earlier message changes every call", "Leave it out"),
        (no_marker, "the history has no marker", "cache_control"),
        (one_screenshot, "one screenshot is removed each call", "Prune in batches"),
        (trimmed_text, "old text is trimmed each call", "Trim in batches"),
        (one_batch, "each prune has the history after it written to the cache again", "less often"),
        (unmarked_and_edited, "the history has no marker, and is rewritten every call", "Append each step"),
        (both_faults, "the history has no marker", "Prune in batches"),
    ],
)
async def test_the_fault_is_named_and_priced(tmp_path, habit, problem, fix):
    run, [advice] = await advice_for(tmp_path, habit)
    assert advice.problem == problem and fix in advice.fix
    assert advice.wasted == run.wasted > 0


async def test_the_price_is_what_the_fix_saves(tmp_path):
    faulty, [advice] = await advice_for(tmp_path / "faulty", clock)
    mended, none = await advice_for(tmp_path / "mended", sound)
    assert none == [] and advice.calls == STEPS - 1
    assert advice.wasted == pytest.approx(faulty.cost - mended.cost, rel=Decimal("0.05"))


async def test_the_dearest_comes_first(tmp_path):
    def habit(talk, step):
        shuffled_tools(talk, min(step, 1))
        clock(talk, max(step, 1))

    _, advice = await advice_for(tmp_path, habit, keep_content=False)  # which cannot see that it is a clock
    assert [(item.problem, item.calls) for item in advice] == [
        ("the system prompt changes every call", 4),
        ("the tool definitions change during the run", 1),
    ]


async def test_estimated_counters_give_no_advice(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk("compatible", "/run/one")
        talk.body["model"] = "gpt-6.1-sol"
        for _ in range(3):
            await talk.stream(stream_options=None)
        [run] = await rig.runs(3)
        assert run.estimated and run.tokens.cache_write
        assert await advise(rig.database, run) == []


async def test_one_rewritten_message_is_charged_only_for_what_it_repeats(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        talk, notes = rig.talk("openai", "/run/one"), "A note on the task.\n" * 100
        for step in range(STEPS):
            talk.history[0]["content"] = notes + f"{step} is this page's number. " * 200 + str(step)
            await talk.create()
            notes += f"A note on step {step}.\n"
        [run] = await rig.runs(STEPS)
        misses = [call.miss.tokens for call in (await rig.calls(run))[1:]]
        advice = await advise(rig.database, run)
    assert all(2000 < tokens < 2300 for tokens in misses)  # the instructions and the notes, not the page
    assert "system prompt a marker" in advice[0].fix
    assert [item.problem for item in advice] == [
        "a message that was already sent is rewritten every call",
        "content is written to the cache and never read",
    ]
