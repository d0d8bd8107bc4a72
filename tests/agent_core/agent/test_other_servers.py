"""Servers that differ from the sandbox in ways that real ones do."""

import json
from decimal import Decimal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from storage import queries
from storage.records import Limits
from tests.support.rig import FINISH, LOCAL, SOL, until

pytestmark = pytest.mark.usefixtures("paper")
USAGE = {"prompt_tokens": 2000, "completion_tokens": 20}
CLICK = {"function": {"name": "click", "arguments": '{"ref": "e1"}'}}


def stream(*events):
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def chat(delta, usage=USAGE, finish="stop"):
    return stream({"choices": [{"delta": delta, "finish_reason": finish}]}, {"choices": [], "usage": usage})


async def run_against(rig, respond, model=LOCAL, **settings):
    async def handler(request):
        return respond(await request.json())

    app = web.Application(client_max_size=10**8)
    app.router.add_post("/{path:.*}", handler)
    await rig.serve()
    async with Server(app) as server:
        return await rig.run(model, base_url=str(server.make_url("/v1")), **settings)


@pytest.mark.parametrize(
    ("respond", "output"),
    [
        (lambda _: chat({"content": "Yes."}, finish=None), 20),
        (lambda _: chat({"content": "Yes."}, USAGE | {"prompt_tokens": 2000.0}), 20),
        (lambda _: chat({"content": "Yes."}, USAGE | {"total_tokens": 10_020}), 8020),
        (lambda _: web.json_response({"choices": [{"message": {"content": "Yes."}}], "usage": USAGE}), 20),
    ],
    ids=["no finish reason", "a float", "reasoning only in the total", "no stream"],
)
async def test_an_odd_but_usable_reply_is_paid_for_once(rig, respond, output):
    run = await run_against(rig, respond)
    assert (run.answer, run.calls, run.tokens.prompt, run.tokens.output) == ("Yes.", 1, 2000, output)


async def test_tool_calls_with_no_index_or_id_stay_apart(rig, paper):
    await run_against(rig, lambda _: chat({"tool_calls": [CLICK, CLICK]}), limits=Limits(steps=2))
    assert paper.actions == [("click", {"ref": "e1"})] * 2


async def test_a_web_page_in_place_of_a_reply_is_named(rig):
    run = await run_against(rig, lambda _: web.Response(text="<html>", content_type="text/html"))
    assert (run.status, run.calls) == ("failed", 1)
    assert "check --base-url" in run.reason


async def test_a_reply_that_cannot_be_read_stays_in_the_record_at_an_estimate(rig):
    run = await run_against(rig, lambda _: chat({"content": "Yes."}, {"prompt_tokens": "many"}))
    assert (run.status, run.estimated) == ("failed", True)
    assert [call.state for call in await rig.calls(run)] == ["failed"] * 2


async def test_charges_that_an_unlisted_server_states_are_summed_and_limited(rig):
    run = await run_against(rig, lambda _: chat({"tool_calls": [CLICK]}, USAGE | {"cost": 3.0}))
    assert (run.reason, run.cost) == ("reached the cost limit of $5", 3)


async def test_an_unpriced_run_that_dies_in_its_first_call_has_an_unknown_cost(rig):
    (await rig.serve([FINISH])).inject("stall")
    run = await rig.start(LOCAL)
    await until(lambda: run.calls)
    await rig.writer.flush()
    stored = await queries.find_run(rig.database, run.id)
    queries.interrupt(stored, "the runner died", stored.created_at)
    assert stored.cost is None
    await rig.send(run, "kill")
    assert (await rig.ended(run)).cost is None


async def test_output_of_streams_that_break_off_counts_toward_the_limit(rig):
    def cut_short(body):
        streamed.append(body["max_output_tokens"] // 2)
        delta = {"type": "response.output_text.delta", "delta": "word" * streamed[-1]}
        return stream({"type": "response.created", "response": {"id": "r"}}, delta)

    streamed = []
    run = await run_against(rig, cut_short, SOL, limits=Limits(cost=Decimal("0.2")))
    assert run.tokens.output >= sum(streamed) > 8000
    assert run.cost <= Decimal("0.2")


async def test_a_server_that_counts_far_more_than_we_estimate_keeps_the_token_limit(rig):
    def dear_images(body):
        images = json.dumps(body).count("data:image")
        return chat({"tool_calls": [CLICK]}, USAGE | {"prompt_tokens": 2000 + 36_835 * images})

    run = await run_against(rig, dear_images, policy="keep-all", limits=Limits(tokens=200_000))
    assert run.status == "limit"
    assert run.tokens.total <= 200_000
