"""A further question, on a finished run's history and cache."""

import json

import pytest

from agent_core.agent.resuming import spec_to_rerun
from agent_core.errors import SetupError
from agent_core.runs.summary import run_json
from agent_core.sandbox.model import Call
from storage import queries, upkeep
from storage.records import Limits
from tests.support.rig import ALL_APIS, FINISH, NEXT, SONNET, until

pytestmark = pytest.mark.usefixtures("paper")


def answer(text):
    return Call("finish", {"answer": text})


@pytest.mark.parametrize(
    ("model", "policy"), [*((model, "auto") for model in ALL_APIS), (SONNET, "keep-all"), (SONNET, "tail")]
)
async def test_a_follow_up_reads_the_history_from_the_cache(rig, paper, model, policy):
    await rig.serve([*[NEXT] * 12, FINISH, answer("fact 11"), answer("done")])
    first = await rig.run(model, policy=policy, effort="high", instructions="Be brief.")
    second = await rig.follow(first, "Which came before?")
    third = await rig.follow(second, "Anything else?")

    assert (second.answer, second.calls, second.unverified) == ("fact 11", 1, [])
    assert (run_json(third)["follows"], paper.opened_with[-1]) == (second.id, {"page": 12})
    assert await queries.find_run(rig.database, first.id) == first
    for earlier, later in ((first, second), (second, third)):
        before, after = (await rig.calls(earlier))[-1], (await rig.calls(later))[0]
        assert after.miss is None and after.tokens.cache_read > 0.85 * before.tokens.prompt
    sent = json.dumps(await rig.requests(third))
    assert all(words in sent for words in ("Which came before?", "Anything else?", "Be brief.", "fact 3"))
    assert not rig.refusals


async def test_a_follow_up_has_limits_of_its_own_and_outlives_the_earlier_run(rig):
    await rig.serve([NEXT, FINISH, Call("click", {"ref": "hang"}), answer("more")])
    first = await rig.run(limits=Limits(steps=2))
    first.table_rows = [{"url": "http://paper.example/1", "price": "3.50"}]
    second = await rig.start_follow(first, "More?")
    await until(lambda: second.activity.startswith("click"))
    with pytest.raises(SetupError, match="still running"):
        await rig.start_follow(second, "And?")
    await rig.send(second, "kill")
    await until(lambda: not second.is_live)
    await rig.writer.flush()
    await upkeep.delete_runs(rig.database, [first.id])
    second = await rig.resume(await rig.ended(second))
    assert second.answer == "more" and "fact 1" in json.dumps((await rig.requests(second))[-1])
    assert second.table_rows == first.table_rows
    with pytest.raises(SetupError, match=f"follow {first.id}"):
        spec_to_rerun(second, Limits())
