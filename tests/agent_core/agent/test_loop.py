import json

import pytest

from agent_core.agent import prompts
from agent_core.browser.options import PageOptions
from agent_core.errors import SetupError
from agent_core.sandbox.model import Call, Reply
from policies.prompt import text_tokens
from storage import queries
from tests.support.rig import ALL_APIS, FINISH, NEXT, SONNET, walk

pytestmark = pytest.mark.usefixtures("paper")
SCHEMA = {"type": "object", "properties": {"price": {"type": "number"}}, "required": ["price"]}


def told(rig, call):
    """The texts that the model was given between its reply before this call, and the call."""
    return [part.text for part in rig.model.requests[call - 1].news if part.text]


@pytest.mark.parametrize("model", ALL_APIS)
async def test_the_record_holds_each_request_as_sent_and_the_counters_as_billed(rig, model):
    box = await rig.serve(walk(4), keep_bodies=True)
    run = await rig.run(model)
    assert (run.status, run.answer, run.calls, run.simulated) == ("answered", "42", 4, True)
    assert list(map(json.dumps, await rig.requests(run))) == [json.dumps(entry.body) for entry in box.ledger]
    assert [call.tokens for call in await rig.calls(run)] == [entry.tokens for entry in box.ledger]
    actions = await queries.actions(rig.database, run.id)
    assert [(a.call, a.name, a.state) for a in actions] == [(0, "open", "done")] + [
        (n, "click", "done") for n in (1, 2, 3)
    ]
    assert all(action.screenshot and action.text for action in actions)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_a_reply_of_text_alone_is_an_answer(rig, model):
    await rig.serve(["It is 42."])
    assert (await rig.run(model)).answer == "It is 42."


@pytest.mark.parametrize("model", ALL_APIS)
async def test_calls_in_one_reply_run_in_order_and_stop_at_the_first_error(rig, paper, model):
    bad = Call("click", {"ref": "missing"})
    await rig.serve([Reply(calls=(NEXT, NEXT)), Reply(calls=(NEXT, bad, NEXT, FINISH)), "Done."])
    run = await rig.run(model, policy="keep-all")
    assert (run.answer, len(paper.actions), rig.refusals) == ("Done.", 4, [])
    assert [text.startswith("Error") for text in told(rig, 3)] == [False, True, True, True]
    assert sum(part.is_image for part in rig.model.requests[1].news) == 1


@pytest.mark.parametrize("model", ALL_APIS)
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Call("click", '{"ref": '), "not a JSON object"),
        (Call("click", "[1]"), "not a JSON object"),
        (Call("finish", {}), "answer is missing"),
        (Reply(), "reply was empty"),
    ],
)
async def test_a_malformed_reply_goes_back_as_an_error(rig, paper, model, reply, words):
    await rig.serve([reply, FINISH])
    run = await rig.run(model)
    assert (run.answer, paper.actions, rig.refusals) == ("42", [], [])
    assert words in told(rig, 2)[0]


async def test_an_answer_must_follow_the_schema(rig):
    wrong, right = Call("finish", {"answer": '{"price": "9"}'}), '```json\n{"price": 9}\n```'
    await rig.serve(["About nine.", wrong, right])
    run = await rig.run(answer_schema=SCHEMA)
    assert json.loads(run.answer) == {"price": 9}
    assert '"required": ["price"]' in told(rig, 1)[0]
    assert "only JSON" in told(rig, 2)[0]
    assert "$.price: '9' is not of type 'number'" in told(rig, 3)[0]


@pytest.mark.parametrize(
    ("schema", "words"),
    [({"type": "numbre"}, r"not valid at \$.type"), ({"$ref": "other.json"}, "does not hold")],
)
async def test_a_bad_schema_is_refused_before_the_run(rig, schema, words):
    await rig.serve()
    with pytest.raises(SetupError, match=words):
        await rig.start(answer_schema=schema)


@pytest.mark.parametrize("model", ALL_APIS)
async def test_with_screenshots_off_no_request_holds_an_image(rig, model):
    await rig.serve(walk(3))
    assert (await rig.run(model, screenshots="off")).answer == "42"
    assert not any(part.is_image for request in rig.model.requests for part in request.parts)


async def test_claude_through_a_gateway_gets_markers(rig):
    await rig.serve(walk(6))
    run = await rig.run("compatible:anthropic/claude-sonnet-5", policy="keep-all", screenshots="off")
    assert rig.refusals == []
    assert run.tokens.cache_read > run.tokens.cache_write > 0


async def test_a_lost_browser_is_reopened_and_the_action_is_not_repeated(rig, paper):
    await rig.serve([NEXT, Call("click", {"ref": "crash"}), FINISH])
    run = await rig.run()
    assert (run.answer, paper.opened_with, len(paper.actions)) == ("42", [None, {"page": 1}], 2)
    assert "may or may not have taken effect" in told(rig, 3)[0]


async def test_a_browser_that_keeps_dying_ends_the_run(rig):
    await rig.serve([Call("click", {"ref": "crash"})])
    run = await rig.run()
    assert run.status == "failed"
    assert "gave up after reopening it 3 times" in run.reason


async def test_a_fault_in_one_run_leaves_the_others(rig, paper, monkeypatch):
    await rig.serve(lambda request: Reply(calls=(NEXT if "break" in request.parts[0].text else FINISH,)))
    monkeypatch.setattr(paper, "actions", None)
    broken, sound = await rig.start_all([rig.spec(SONNET, "break"), rig.spec()])
    assert "unexpected error" in (await rig.ended(broken)).reason
    assert (await rig.ended(sound)).answer == "42"


def test_the_system_prompt_and_tools_stay_under_2000_tokens(tmp_path):
    fullest = PageOptions(screenshots="on-demand", upload_dir=tmp_path, allow_domains=("example.com",))
    preamble = prompts.preamble("12345678", fullest)
    assert text_tokens(preamble.system + json.dumps(preamble.tools)) * 4 / 3 < 2000  # at 3 bytes a token
