"""Agents whose unread writes look like a fault, and are not."""

from itertools import count

import pytest

from agent_core.proxy.repair.habits import MOST_TRIES
from agent_core.proxy.repair.plan import TO_STOP_WRITES
from agent_core.sandbox.model import Reply
from tests.agent_core.proxy.repair.agents import SYSTEM, Agent, proxied
from tests.agent_core.proxy.rig import BODY, before_sandbox

MARKER = {"cache_control": {"type": "ephemeral"}}
HEALTHY = BODY | MARKER | {"system": [{"type": "text", "text": SYSTEM} | MARKER]}


@pytest.fixture
async def rig(tmp_path):
    numbers = count()

    def model(request):
        return Reply(f"This is a reply of some length, number {next(numbers)}.")

    async with before_sandbox(tmp_path, {"model": model}, repair=True) as rig:
        yield rig


async def turn(rig, history, text, words=400):
    """Gives the history with one more question and its reply."""
    messages = [*history, {"role": "user", "content": f"{text} " + "word " * words}]
    reply = await (await rig.post(HEALTHY | {"messages": messages})).json()
    return [*messages, {"role": "assistant", "content": reply["content"]}]


async def were_changed(rig):
    runs = await rig.runs(len(rig.box.ledger))
    return [bool(call.repairs) for run in runs for call in await rig.calls(run)]


@pytest.mark.parametrize("kept", [0, -1])
async def test_an_agent_that_keeps_the_best_of_several_tries_is_left_alone(rig, kept):
    history = await turn(rig, [], "Begin.")
    for number in range(3):
        history = [await turn(rig, history, f"Try {number}.{one}.") for one in range(4)][kept]
    assert not any(await were_changed(rig))


async def test_tries_that_are_never_kept_are_no_longer_written(rig):
    history = await turn(rig, [], "Begin.")
    for number in range(MOST_TRIES + 1):
        await turn(rig, history, f"Question {number}.")
    assert [entry.tokens.cache_write > 400 for entry in rig.box.ledger[-2:]] == [True, False]


async def test_a_long_task_after_short_one_shot_calls_is_still_written(rig):
    for number in range(TO_STOP_WRITES + 1):
        await turn(rig, [], f"Ticket {number}.")
    await turn(rig, await turn(rig, [], "Read this book.", words=4000), "Go on.")
    assert (await were_changed(rig))[TO_STOP_WRITES:] == [True, False, False]


async def test_conversations_that_end_in_a_tool_call_are_soon_not_cached_for_another(tmp_path):
    agent = Agent("messages", calls=8, restarts_every=2, marks="system", task_words=400)
    trial = await proxied(tmp_path, agent, repair=True)
    assert [entry.tokens.cache_write > 0 for entry in trial.ledger[1::2]] == [True, True, False, False]


async def test_small_savings_between_larger_losses_do_not_keep_a_repair_going(rig):
    history = await turn(rig, [], "Begin.")
    for number in range(3):
        history = [await turn(rig, history, f"Try {number}.{one}.") for one in range(MOST_TRIES + 1)][-1]
    assert sum(await were_changed(rig)) < 5


async def unmarked_turn(rig, history, text):
    """The history reaches the smallest size that is cached at its third call, and is marked at its fourth."""
    messages = [*history, {"role": "user", "content": f"{text} " + "word " * 330}]
    body = BODY | {"model": "claude-sonnet-4-5", "system": "Be brief.", "messages": messages}
    return [*messages, {"role": "assistant", "content": (await (await rig.post(body)).json())["content"]}]


async def test_a_first_write_is_not_made_at_the_call_where_conversations_end(rig):
    for task in range(4):
        history = []
        for number in range(4):
            history = await unmarked_turn(rig, history, f"Task {task}.{number}.")
    assert [entry.tokens.cache_write > 0 for entry in rig.box.ledger[3::4]] == [True, True, False, False]


async def test_conversations_that_run_side_by_side_are_all_repaired(rig):
    histories = [[], [], [], []]
    for number in range(6):
        histories = [await unmarked_turn(rig, one, f"Task {n}.{number}.") for n, one in enumerate(histories)]
    assert all(entry.tokens.cache_read for entry in rig.box.ledger[-4:])
