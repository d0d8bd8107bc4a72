"""Runs form by themselves."""

import asyncio
import json
from itertools import count

import pytest

from agent_core.providers.messages import MESSAGES
from agent_core.proxy import grouping
from agent_core.proxy.prunes import infer_prune
from agent_core.sandbox.model import Reply, Scripted
from tests.agent_core.proxy.rig import BODY, PROVIDERS, before_sandbox, before_stub, screenshot
from tests.agent_core.sandbox.clients import LONG, MARK


def user(*content):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return {"role": "user", "content": parts}


def said(text):
    return {"role": "assistant", "content": text}


async def sizes(rig, calls):
    return [run.calls for run in await rig.runs(calls)]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_identical_tasks_at_once_stay_apart(tmp_path, provider):
    async def work(talk, steps):
        for _ in range(steps):
            await talk.step()

    async with before_sandbox(tmp_path) as rig:
        await asyncio.gather(*(work(rig.talk(provider), steps) for steps in (2, 3, 4)))
        await work(rig.talk(provider), 5)
        assert sorted(await sizes(rig, 14)) == [2, 3, 4, 5]


@pytest.mark.parametrize("keeps_task", [True, False])
async def test_a_window_over_the_history_and_a_changing_system_prompt(tmp_path, keeps_task):
    async with before_sandbox(tmp_path) as rig:
        talks = [rig.talk("openai") for _ in range(2)]
        for step in range(5):
            for talk in talks:
                talk.body["instructions"] = f"Step {step}. {LONG}"
                await talk.step(f"Page {step}. " * 50)
                del talk.history[keeps_task:-3]  # all but the newest reasoning, call and result
        runs = await rig.runs(10)
        calls = await rig.calls(runs[0])
    assert [run.calls for run in runs] == [5, 5]
    assert all(call.miss.cause == "system_changed" for call in calls[1:])
    assert all(call.pruned.chars > 300 for call in calls[2:])


async def test_agents_that_quote_no_reply_are_told_apart_by_their_histories(tmp_path):
    example = [user("An example."), said("Its answer.")]
    histories = [
        [*example, user("Task A.")],
        [*example, user("Task B.")],
        [user("Task C.")],
        [user("Task C.")],
    ]
    async with before_stub(tmp_path) as rig:
        for step in range(4):
            for history in histories:
                await rig.post(BODY | {"messages": history})
                history += [said("ok"), user(f"Page {step}.")]
        assert await sizes(rig, 16) == [4, 4, 4, 4]


@pytest.mark.parametrize("keeps_task", [True, False])
async def test_windows_over_the_same_short_reply_stay_apart(tmp_path, keeps_task):
    histories = {task: [user(f"Task {task}.")] for task in "AB"}
    async with before_stub(tmp_path) as rig:
        for step, task in enumerate("AAABBAABABA"):
            await rig.post(BODY | {"messages": histories[task]})
            histories[task] += [said("ok"), user(f"Page {step}.")]
            del histories[task][keeps_task : -5 + keeps_task]
        assert await sizes(rig, 11) == [7, 4]


@pytest.mark.parametrize("clears_pages", [True, False])
async def test_a_stock_reply_does_not_draw_an_agent_into_a_twin_that_lags(tmp_path, clears_pages):
    reply = "I will open the next page."
    async with before_sandbox(tmp_path, {"model": Scripted([reply])}) as rig:
        for task, steps in (("A", 1), ("B", 4)):
            history = [user(f"Be brief.\nTask {task}.")]
            for step in range(steps):
                await rig.post(BODY | {"messages": history})
                if clears_pages and step:
                    history[-1] = user("(cleared)")
                history += [said(reply), user(f"Page {step}.")]
        assert await sizes(rig, 5) == [1, 4]


async def test_a_kill_does_not_reach_another_task_that_was_also_told_ok(tmp_path):
    history = [user("Task A."), said("ok"), user("A page.")]
    async with before_stub(tmp_path) as rig:
        for messages in (history[:1], history):
            await rig.post(BODY | {"messages": messages})
        await rig.kill(*await rig.runs(2))
        other = await rig.post(BODY | {"messages": [user("Task B."), said("ok"), user("Another page.")]})
        assert other.status == 200 and await sizes(rig, 3) == [2, 1]


async def test_single_calls_with_a_common_preamble_are_runs_of_their_own(tmp_path):
    preamble = "\n".join(f"Rule {n}: be brief and kind." for n in range(40))
    async with before_stub(tmp_path) as rig:
        for text in ("One.", "Two.", "Two."):
            await rig.post(BODY | {"messages": [user(f"{preamble}\n{text}")]})
        assert await sizes(rig, 3) == [1, 1, 1]


async def test_agents_that_rewrite_one_message(tmp_path):
    serial = count()

    def model(request):
        thinking = "\n".join(f"Thought number {n} on the page." for n in range(20))
        return Reply(json.dumps({"thinking": thinking, "memory": f"Noted fact number {next(serial)}."}))

    async def work(rig, task, steps):
        talk, notes = rig.talk("anthropic"), ""
        for step in range(steps):
            page = "\n".join(f"[{n}] link on page {step % 2}" for n in range(80))
            talk.history[:] = [user(f"<task>\n{task}\n</task>\n{notes}</history>\n{page}", screenshot())]
            memory = json.loads((await talk.read()).reply.text)["memory"]
            notes += "The reply was not understood.\n" if step == 2 else f"{memory}\n"

    async with before_sandbox(tmp_path, {"model": model}) as rig:
        await asyncio.gather(work(rig, "Find A.", 5), work(rig, "Find A.", 6), work(rig, "Find B.", 4))
        runs = await rig.runs(15)
        assert not any(call.pruned for call in await rig.calls(runs[0]))
    assert sorted((run.task, run.calls) for run in runs) == [("Find A.", 5), ("Find A.", 6), ("Find B.", 4)]


async def test_a_run_goes_on_from_its_own_summary(tmp_path):
    summary = "\n".join(f"Book {n} costs {n} pounds." for n in range(5))
    async with before_sandbox(tmp_path, {"model": Scripted(["Working on it.", summary])}) as rig:
        history = [user("Collect the prices."), said("Working on it."), user(LONG, "Summarise.")]
        for messages in (history[:1], history, [user(f"So far:\n{summary}")]):
            await rig.post(BODY | {"messages": messages})
        [run] = await rig.runs(3)
        assert (await rig.calls(run))[2].pruned.chars > 6000


async def test_a_judge_that_quotes_a_run_is_billed_to_it_and_does_not_derail_it(tmp_path):
    findings = "\n".join(f"Book {n} costs {n} pounds." for n in range(5))
    async with before_sandbox(tmp_path, {"model": Scripted([findings, "Correct."])}) as rig:
        talk = rig.talk("anthropic")
        await talk.read()
        judging = {"system": "You judge. " * 500, "messages": [user(f"Is this right?\n{findings}")]}
        await rig.post(BODY | judging)
        talk.history += [said(findings), user("Go on.")]
        await talk.read()
        [run] = await rig.runs(3)
        assert not any(call.miss or call.pruned for call in await rig.calls(run))


async def test_a_name_gathers_conversations_without_false_misses(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        main = rig.talk("anthropic", "/run/night%20job")
        side = rig.talk("compatible", task="Judge.", default_headers={"x-cachewatch-run": "night job"})
        side.history[0]["content"] = "You judge the work of others. " * 300
        other = rig.talk("anthropic", "/run/other")
        for talk in (main, side, other, main, side, main):
            await talk.step()
        runs = await rig.runs(6)
        assert not any(call.miss or call.pruned for call in await rig.calls(runs[0]))
    assert [(run.task, run.calls) for run in runs] == [("night job", 5), ("other", 1)]


async def test_calls_with_no_history_are_compared_in_a_named_run(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        for n in range(2):
            system = [{"type": "text", "text": f"It is 10:0{n}.\n{LONG}", **MARK}]
            await rig.post(BODY | {"system": system, "messages": [user(f"Item {n}.")]}, "/run/x/v1/messages")
        [run] = await rig.runs(2)
        assert (await rig.calls(run))[1].miss.cause == "system_changed"


async def test_an_idle_run_closes_and_opens_again_if_it_goes_on(tmp_path):
    async with before_sandbox(tmp_path, {"latency": 0.3}, idle_seconds=0.1) as rig:
        talk = rig.talk("anthropic")
        await talk.step()
        [run] = await rig.runs(1, lambda runs: runs[0].status == "closed")
        assert run.active_seconds < run.ended_at - run.created_at - 0.09
        await talk.step()
        [run] = await rig.runs(2, lambda runs: runs[0].status == "closed")
    assert run.calls == 2


async def test_a_flood_of_single_calls_does_not_push_out_an_agent_at_work(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_CONVERSATIONS", 3)
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk("anthropic")
        await talk.step()
        await talk.step()
        for n in range(6):
            await rig.post(BODY | {"messages": [user(f"Question {n}.")]})
        await rig.runs(8, lambda runs: sum(run.is_live for run in runs) == 3)
        await talk.step()
        assert await sizes(rig, 9) == [3] + [1] * 6


SHOT, OTHER = screenshot(), screenshot()
TASK, PAGE = user("Task."), "A page. " * 100
NEXT = [said("Two."), user("Next page.", SHOT)]


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ([user(PAGE, SHOT)], [user(PAGE, SHOT), *NEXT], None),
        ([user(PAGE, OTHER)], [user(PAGE, "[removed]"), *NEXT], (1, 0)),
        ([user(PAGE, SHOT)], [user(PAGE), *NEXT], (1, 0)),
        ([user(PAGE, SHOT)], [user(PAGE[:100], SHOT), *NEXT], (0, 700)),
        ([user(f"10:01 {PAGE}")], [user(f"9:02 {PAGE}"), *NEXT], None),
        ([user({"type": "text", "text": PAGE, **MARK}, OTHER)], [user(PAGE), *NEXT], None),
    ],
    ids=["growth", "placeholder", "same picture again", "trimmed", "edited", "after the marker"],
)
def test_prunes_are_inferred(old, new, gone):
    prompts = (
        MESSAGES.prompt_reader().read({"messages": [TASK, said("One."), *rest]}) for rest in (old, new)
    )
    pruned = infer_prune(*prompts)
    assert (pruned and (pruned.screenshots, pruned.chars)) == gone
    assert not pruned or pruned.tokens_before > pruned.tokens_after


@pytest.mark.parametrize("replies", [["ok"] * 3, ["next", "back", "next"]])
def test_a_window_is_a_prune_though_the_replies_recur(replies):
    turns = [[said(reply), user(f"{n} {PAGE}")] for n, reply in enumerate(replies)]
    old, new = (
        MESSAGES.prompt_reader().read({"messages": [TASK, *turns[n], *turns[n + 1]]}) for n in range(2)
    )
    assert infer_prune(old, new).chars == len(f"{replies[0]}0 {PAGE}")
