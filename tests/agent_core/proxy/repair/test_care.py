"""What repair must not break, and what it does when the provider objects."""

import asyncio
import json

from aiohttp import web

from agent_core.sandbox.model import Reply
from storage import queries
from tests.agent_core.proxy.repair.agents import SYSTEM, Agent, proxied
from tests.agent_core.proxy.rig import BODY, KEY, REPLY, before_sandbox, before_stub
from tests.agent_core.sandbox.clients import LONG

ERROR = {"type": "error", "error": {"type": "invalid_request_error", "message": "No."}}


def ticket(number, **fields):
    return BODY | {"system": SYSTEM, "messages": [{"role": "user", "content": f"Ticket {number}."}]} | fields


def refusing(is_refused, received):
    async def handler(request):
        refused = is_refused(received()[-1][1])
        return web.json_response(ERROR if refused else REPLY, status=400 if refused else 200)

    return handler


async def test_a_refused_repair_is_taken_back_and_ends(tmp_path):
    handler = refusing(lambda body: b"cache_control" in body, lambda: rig.received)
    async with before_stub(tmp_path, handler, repair=True) as rig:
        statuses = [(await rig.post(ticket(number))).status for number in range(4)]
        run = (await rig.runs(4))[1]
        [call], events = await rig.calls(run), await queries.events(rig.database, run.id)
        assert await rig.document(call.request) == ticket(1)
    bodies = [body for _, body in rig.received]
    assert statuses == [200] * 4 and b"cache_control" in bodies.pop(1)
    assert bodies == [json.dumps(ticket(number)).encode() for number in range(4)]
    assert call.repairs == [] and "the provider refused a repair" in events[0].text


async def test_the_clients_own_error_reaches_it_and_ends_nothing(tmp_path):
    handler = refusing(lambda body: b"Ticket 1" in body, lambda: rig.received)
    async with before_stub(tmp_path, handler, repair=True) as rig:
        statuses = [(await rig.post(ticket(number))).status for number in range(3)]
    assert statuses == [200, 400, 200] and b"cache_control" in rig.received[-1][1]


async def test_the_record_has_what_was_sent_and_the_provider_has_the_unmasked_text(tmp_path):
    async with before_stub(tmp_path, repair=True) as rig:
        for number in range(2):
            await rig.post(ticket(number, system=SYSTEM + KEY), headers={"x-api-key": KEY})
        [call] = await rig.calls((await rig.runs(2))[1])
        kept = await rig.document(call.request)
    assert call.repairs == ["marked system"]
    assert json.dumps(kept).replace("[key]", KEY) == json.dumps(json.loads(rig.received[-1][1]))


async def test_of_calls_sent_together_only_one_pays_for_the_write(tmp_path):
    async with before_sandbox(tmp_path, {"latency": 0.3}, repair=True) as rig:
        await rig.post(ticket(0))
        await asyncio.gather(*(rig.post(ticket(number)) for number in range(1, 6)))
    assert sum(entry.tokens.cache_write > 0 for entry in rig.box.ledger) == 1


async def test_conversations_that_end_at_their_second_call_write_nothing_there(tmp_path):
    async with before_sandbox(
        tmp_path, {"model": lambda request: Reply("A long enough answer.")}, repair=True
    ) as rig:
        for number in range(6):
            first = [{"role": "user", "content": f"Text {number}. " * 400}]
            more = [
                {"role": "assistant", "content": "A long enough answer."},
                {"role": "user", "content": LONG},
            ]
            for messages in (first, first + more):
                await rig.post(BODY | {"messages": messages})
    last = rig.box.ledger[-1].tokens
    assert last.cache_write == 0 < last.cache_read


async def test_shuffled_tools_keep_signed_thinking_valid(tmp_path):
    agent = Agent("messages", "claude-sonnet-5-6", calls=4, shuffles_tools=True, marks="none")
    trial = await proxied(tmp_path, agent, repair=True)
    assert "signature" in str(trial.received[-1]) and not any(entry.refused for entry in trial.ledger)


async def test_a_line_that_thinking_was_signed_over_stays_where_it_was(tmp_path):
    """Each conversation has its own start time, which looks like a clock until one of them goes on."""
    async with before_sandbox(tmp_path, repair_prompt=True) as rig:
        for minute in range(4):
            talk = rig.talk("anthropic", task=f"Task {minute}.")
            talk.body |= {"system": f"Begun at 10:0{minute}.\n{LONG}", "tool_choice": {"type": "none"}}
            if minute < 3:
                await talk.create()
        del talk.body["tool_choice"]
        for _ in range(3):
            await talk.step()
        calls = await rig.calls((await rig.runs(6))[-1])
    assert all(call.repairs[0].startswith("moved line 1") for call in calls) and len(calls) == 3
    assert not any(entry.refused for entry in rig.box.ledger)


async def test_a_history_that_the_provider_holds_still_gets_its_tools_in_order(tmp_path):
    async with before_sandbox(tmp_path, repair=True) as rig:
        talk = rig.talk("openai")
        talk.body["store"] = True
        talk.body["tools"].append(talk.body["tools"][0] | {"name": "type"})
        for _ in range(3):
            reading = await talk.step()
            talk.body |= {"previous_response_id": reading.id, "tools": talk.body["tools"][::-1]}
            del talk.history[:-1]
    assert all(entry.tokens.cache_read for entry in rig.box.ledger[1:])
