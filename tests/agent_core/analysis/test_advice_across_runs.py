"""Faults that no single conversation shows, and fixes in the words of the agent's own library."""

import pytest

from agent_core.analysis.advice import advise, advise_together
from agent_core.analysis.clients import recognise
from agent_core.analysis.whatif import what_if, what_if_json
from agent_core.providers.messages import MESSAGES
from tests.agent_core.proxy.rig import BODY, before_sandbox
from tests.agent_core.sandbox.clients import LONG

CALLS = 5
PYDANTIC_AI = {"user-agent": "pydantic-ai/2.82.0"}
SHARED = "separate calls share a system prompt that has no cache marker"


async def classify(rig, prefix="", **options):
    for number in range(CALLS):
        body = BODY | {"system": LONG, "messages": [{"role": "user", "content": f"Ticket {number}."}]}
        await rig.post(body | {"tool_choice": {"type": "none"}}, prefix + "/v1/messages", **options)
    return await rig.runs(CALLS)


async def test_a_system_prompt_that_separate_runs_share_is_found_from_each_of_them(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        runs = await classify(rig, headers=PYDANTIC_AI)
        [first], [last] = [await advise(rig.database, run) for run in (runs[0], runs[-1])]
    assert [run.wasted > 0 for run in runs] == [False, True, True, True, True]
    assert first.problem == last.problem == SHARED and last.wasted == runs[-1].wasted
    assert last.fix.startswith("In pydantic-ai, set anthropic_cache_instructions=True")
    assert (
        f"3 other runs within a day of this one, which cost ${sum(run.wasted for run in runs):.4f}"
        in last.fix
    )


async def test_a_fault_that_runs_share_is_summed_up_once(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        runs = await classify(rig)
        [advice] = await advise_together(rig.database, runs)
    assert (advice.problem, advice.calls) == (SHARED, CALLS - 1)
    assert advice.wasted == sum(run.wasted for run in runs) and "other run" not in advice.fix


async def test_under_one_name_they_are_not_told_to_append(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        [run] = await classify(rig, "/run/tickets")
        [advice] = await advise(rig.database, run)
    assert (advice.problem, advice.calls, advice.wasted) == (SHARED, CALLS - 1, run.wasted)
    assert "Append" not in advice.fix and "--repair" in advice.fix


async def test_an_unmarked_history_gets_the_librarys_setting_and_no_policy_of_ours(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk("anthropic", default_headers=PYDANTIC_AI)
        del talk.body["cache_control"]
        for _ in range(4):
            await talk.step("A page. " * 300)
        [run] = await rig.runs(4)
        [advice], found = await advise(rig.database, run), await what_if(rig.database, run)
    assert advice.fix.startswith("In pydantic-ai, set anthropic_cache=True")
    assert what_if_json(found, run)["recommended"] is None


@pytest.mark.parametrize(
    ("user_agent", "system", "client"),
    [
        ("langchain-anthropic/1.9.3", "Help.", "LangChain"),
        ("Agents/Python 0.28.0", "Help.", "OpenAI Agents SDK"),
        ("AsyncOpenAI/Python 2.0", "You are a browser-use agent. You automate.", "browser-use"),
        ("AsyncOpenAI/Python 2.0", "Help.", None),
    ],
)
def test_a_client_is_recognised(user_agent, system, client):
    assert recognise(user_agent, MESSAGES.prompt_reader().read(BODY | {"system": system})) == client
