import asyncio
import json
import sys

import aiohttp
import anthropic
import httpx2
import openai
import pytest

from agent_core.errors import SetupError
from agent_core.sandbox.faults import FAULTS, FaultPlan
from agent_core.sandbox.model import Scripted
from agent_core.sandbox.server import PROVIDERS, Sandbox
from tests.agent_core.sandbox.clients import API_ERRORS, talking, until

every_api = pytest.mark.parametrize("provider", PROVIDERS)
BROKEN_CONNECTION = (httpx2.TransportError, anthropic.APIConnectionError, openai.APIConnectionError)


@every_api
async def test_http_faults_come_in_the_form_of_the_provider_and_bill_nothing(provider):
    statuses = {
        "rate_limit": 429,
        "rate_limit_no_retry_after": 429,
        "quota": 429,
        "server_error": 500,
        "overloaded": 529 if provider == "anthropic" else 503,
        "too_large": 413,
        "too_long": 400,
    }
    errors = {}
    async with talking(provider, model=Scripted(["First.", "Second."])) as talk:
        for fault in statuses:
            talk.box.inject(fault)
            with pytest.raises(API_ERRORS) as caught:
                await talk.stream()
            errors[fault] = caught.value
        reading = await talk.read()
    assert {fault: error.status_code for fault, error in errors.items()} == statuses
    assert [fault for fault, error in errors.items() if "retry-after" in error.response.headers] == [
        "rate_limit"
    ]
    if provider == "anthropic":
        assert errors["quota"].error_code == "enforced_spend_limit_reached"
    else:
        assert errors["quota"].type == "insufficient_quota"
    assert [(e.fault, e.billed, e.refused) for e in talk.box.ledger[:-1]] == [
        (f, False, None) for f in statuses
    ]
    assert (reading.reply.text, reading.tokens.cache_read) == ("First.", 0)


@every_api
async def test_a_broken_stream_is_billed_and_leaves_the_script_where_it_was(provider):
    async with talking(provider, model=Scripted(["First.", "Second."])) as talk:
        for fault in ("stream_error", "stream_cut", "stream_eof"):
            talk.box.inject(fault)
        try:
            error = (await talk.stream()).error  # the Responses SDK yields the event; the others raise
        except (anthropic.APIError, openai.APIError) as raised:
            error = raised.body
        assert "Overloaded" in str(error) or "server_error" in str(error)
        with pytest.raises(BROKEN_CONNECTION):
            await talk.stream()
        ended_early = await talk.stream()
        assert ended_early.response() and not ended_early.finished
        assert (await talk.read()).reply.text == "First."
    assert all(entry.billed and not entry.hung_up for entry in talk.box.ledger)


async def test_stream_faults_also_break_an_unstreamed_call():
    async with talking("anthropic") as talk:
        for fault, error in [("stream_error", anthropic.OverloadedError), ("stream_cut", BROKEN_CONNECTION)]:
            talk.box.inject(fault)
            with pytest.raises(error):
                await talk.create()
    assert [entry.billed for entry in talk.box.ledger] == [False, True]


@every_api
async def test_a_stall_lasts_until_the_client_hangs_up(provider):
    async with talking(provider) as talk:
        talk.box.inject("stall")
        stream = await talk.open_stream()
        await anext(stream)
        (entry,) = talk.box.ledger
        assert entry.billed and not entry.hung_up
        await stream.close()
        await until(lambda: entry.hung_up)


async def test_closing_the_sandbox_ends_a_stalled_call():
    async with asyncio.timeout(50), aiohttp.ClientSession() as session, Sandbox() as box:
        box.inject("stall")
        body = {"model": "m", "input": "Hello", "stream": True}
        response = await session.post(box.base_url("openai") + "/responses", json=body)
    assert (response.status, box.ledger[0].hung_up) == (200, False)


@every_api
async def test_a_refusal_and_a_truncated_call(provider):
    async with talking(provider) as talk:
        talk.box.inject("refusal")
        talk.box.inject("truncated_call")
        refused, truncated = [talk.api.read_response((await talk.stream()).response()) for _ in range(2)]
    assert (refused.stop, refused.reply.calls, truncated.stop) == ("refused", (), "truncated")
    with pytest.raises(ValueError, match="Unterminated"):
        json.loads(truncated.reply.calls[0].arguments)


def test_queued_faults_wait_their_turn():
    plan = FaultPlan(0, 0, FAULTS)
    plan.add("quota", times=2, after=1)
    assert [plan.draw() for _ in range(4)] == [None, "quota", "quota", None]


def test_a_seed_fixes_the_faults_drawn():
    first, again, other = (
        [plan.draw() for _ in range(1000)] for plan in (FaultPlan(0.2, s, FAULTS) for s in (1, 1, 2))
    )
    assert first == again != other
    assert set(first) == {None, *FAULTS}
    assert 750 < first.count(None) < 850


@pytest.mark.parametrize(
    "options",
    [
        {"latency": float("nan")},
        {"books": 1001},
        {"fault_rate": 2},
        {"fault_kinds": ["fire"]},
        {"cache": False},
        {"window": 0},
    ],
)
def test_a_nonsense_option_is_a_setup_error(options):
    with pytest.raises(SetupError):
        Sandbox(**options)


async def test_a_taken_port_is_a_setup_error():
    async with Sandbox() as box:
        with pytest.raises(SetupError, match="choose another"):
            await Sandbox(port=int(box.url.rpartition(":")[2])).__aenter__()


async def test_bodies_are_kept_only_on_request():
    for keep in (False, True):
        async with talking("compatible", keep_bodies=keep) as talk:
            await talk.create()
        assert talk.box.ledger[0].body == (talk.body if keep else None)


async def test_it_runs_alone_and_serves_its_ledger():
    command = [sys.executable, "-m", "agent_core.sandbox", "--fault-rate", "1", "--seed", "1"]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        async with asyncio.timeout(120), aiohttp.ClientSession() as session:
            urls = dict([(await process.stdout.readline()).decode().split() for _ in range(5)])
            await session.post(urls["openai"] + "/responses", json={"model": "m", "input": "Hello"})
            (entry,) = await (await session.get(urls["ledger"])).json()
    finally:
        process.terminate()
        await process.wait()
    assert (entry["api"], entry["model"], entry["fault"]) == (
        "responses",
        "m",
        FaultPlan(1, 1, FAULTS).draw(),
    )
