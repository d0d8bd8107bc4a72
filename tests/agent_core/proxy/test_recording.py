"""The record of proxied calls, held against the sandbox's ledger; and faults in recording."""

import asyncio
import json
import sqlite3
from decimal import Decimal

import pytest
from aiohttp import web

from agent_core.analysis.whatif import what_if
from agent_core.proxy import supervisor
from agent_core.runs.ledger import Ledger
from storage import database, queries
from storage.records import Tokens
from tests.agent_core.proxy.rig import BODY, PROVIDERS, REPLY, before_sandbox, before_stub, open_stream
from tests.agent_core.sandbox.clients import API_ERRORS, until


def billed(box):
    return sum((entry.tokens for entry in box.ledger), Tokens())


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_the_sdks_are_recorded_streaming_and_not(tmp_path, provider):
    async with before_sandbox(tmp_path, {"keep_bodies": True}) as rig:
        talk = rig.talk(provider)
        await talk.step()
        await talk.step()
        assert (await talk.stream()).finished
        [run] = await rig.runs(3)
        calls = await rig.calls(run)
        stored = [await rig.document(call.request) for call in calls]
    assert json.dumps(stored) == json.dumps([entry.body for entry in rig.box.ledger])
    assert [call.tokens for call in calls] == [entry.tokens for entry in rig.box.ledger]
    assert calls[2].tokens.cache_read > 1000 and not any(call.miss or call.estimated for call in calls)
    assert (run.source, run.task, run.simulated) == ("proxy", "Begin.", True)
    assert run.model == f"{provider}:{talk.body['model']}"
    assert run.cost is None if provider == "compatible" else run.cost > 0


async def test_fifty_streams_at_once_lose_no_record(tmp_path):
    async with before_sandbox(tmp_path, {"latency": 0.2}) as rig:
        talks = [rig.talk(PROVIDERS[n % 3], task=f"Task {n}.") for n in range(50)]
        await asyncio.gather(*(talk.stream() for talk in talks))
        runs = await rig.runs(50)
    assert len(runs) == 50 and sum((run.tokens for run in runs), Tokens()) == billed(rig.box)


async def test_a_stream_without_usage_says_so(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        await rig.talk("compatible").stream(stream_options=None)
        [run] = await rig.runs(1)
    assert run.estimated and run.tokens.prompt > 1000
    assert "no usage" in run.notice and "include_usage" in run.notice


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_streams_that_fail_are_kept_as_estimates(tmp_path, provider):
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk(provider)
        for fault in ("stream_error", "stream_eof"):
            rig.box.inject(fault)
            await asyncio.gather(talk.stream(), return_exceptions=True)
        [run] = await rig.runs(2)
        calls = await rig.calls(run)
    assert [(call.state, call.estimated) for call in calls] == [("failed", True)] * 2
    assert all(call.tokens.prompt > 1000 and call.error for call in calls)


async def test_an_sdk_retry_stays_in_its_run(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        rig.box.inject("overloaded")
        await rig.talk("anthropic").step()
        [run] = await rig.runs(2)
        assert [call.state for call in await rig.calls(run)] == ["rejected", "done"]
    assert run.tokens == billed(rig.box)


async def test_work_outside_the_top_level_counters_is_billed(tmp_path):
    iterations = [
        {"type": "compaction", "input_tokens": 100_000, "output_tokens": 1000},
        {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 10_000, "output_tokens": 0},
        {"type": "message", "input_tokens": 1000, "output_tokens": 100},
    ]
    usage = {"input_tokens": 1000, "output_tokens": 100, "iterations": iterations}

    async def handler(request):
        return web.json_response(REPLY | {"usage": usage | {"server_tool_use": {"web_search_requests": 3}}})

    async with before_stub(tmp_path, handler) as rig:
        await rig.post()
        [run] = await rig.runs(1)
    assert (run.tokens.uncached, run.tokens.output) == (111_000, 1100)
    assert run.cost == Decimal("0.003") + Decimal("0.21") + Decimal("0.04") + Decimal("0.03")


async def test_the_served_tier_sets_the_price_and_unpriced_work_is_named(tmp_path):
    async def handler(request):
        output = [{"type": "image_generation_call", "id": "ig_1"}]
        usage = {"input_tokens": 100_000, "output_tokens": 0}
        return web.json_response({"id": "resp_1", "service_tier": "flex", "output": output, "usage": usage})

    async with before_stub(tmp_path, handler) as rig:
        await rig.post({"model": "gpt-6.1-sol", "input": "Draw."}, "/v1/responses/compact")
        [run] = await rig.runs(1)
        [call] = await rig.calls(run)
    assert (run.cost, run.estimated, call.kind) == (Decimal("0.1"), True, "compaction")
    assert "image generation" in run.notice


async def test_chains_are_followed_and_can_be_rebuilt(tmp_path):
    async def chain(talk):
        response = await talk.create(store=True)
        for _ in range(3):
            result = {"type": "function_call_output", "call_id": response["output"][-1]["call_id"]}
            items = [result | {"output": "A page. " * 300}]
            response = await talk.create(store=True, previous_response_id=response["id"], input=items)

    async with before_sandbox(tmp_path) as rig:
        await asyncio.gather(chain(rig.talk("openai")), chain(rig.talk("openai")))
        runs = await rig.runs(8)
        calls, replay = await rig.calls(runs[0]), await what_if(rig.database, runs[0])
        body, detail = await rig.document(calls[-1].request), await rig.document(calls[-1].detail)
    assert [run.calls for run in runs] == [4, 4]
    assert not any(call.miss or call.pruned for call in calls)
    assert len(body["input"]) == 1  # stored as it was sent
    keep_all = next(outcome for outcome in replay.outcomes if outcome.policy == "keep-all")
    assert keep_all.cost == pytest.approx(runs[0].cost, rel=Decimal("0.1"))
    assert sum(detail["makeup"].values()) == calls[-1].tokens.prompt


async def test_a_request_that_cannot_be_read_passes_and_is_shown(tmp_path):
    async with before_stub(tmp_path) as rig:
        for body in (b"{broken", b"[1]", b"[" * 100_000, BODY | {"messages": [7], "tools": 7}):
            assert (await rig.post(body)).status == 200
        [run] = await rig.runs(1)
    assert sum("unrecorded" in line for line in rig.said) == 3
    assert run.tokens.uncached == 7 and "cannot be examined" in run.notice


@pytest.mark.parametrize("said", [b"data: {broken\n\n", b'data: {"type":"message_start"}\n\n', b"<html>"])
async def test_a_response_that_cannot_be_read_passes_as_an_estimate(tmp_path, said):
    async def handler(request):
        if said == b"<html>":
            return web.Response(body=said)
        response = await open_stream(request)
        await response.write(said)
        return response

    async with before_stub(tmp_path, handler) as rig:
        assert (await rig.post()).data == said
        [run] = await rig.runs(1)
    assert run.estimated and run.cost > 0 and run.notice
    assert any("could not be read" in line for line in rig.said)


@pytest.mark.parametrize("step", ["begin", "settle"])
async def test_a_bug_in_recording_does_not_fail_the_call(tmp_path, monkeypatch, step):
    monkeypatch.setattr(Ledger, step, lambda *_, **__: 1 / 0)
    async with before_stub(tmp_path) as rig:
        assert json.loads((await rig.post()).data) == REPLY
        [run] = await rig.runs(until=lambda runs: runs[0].notice)
    assert "ZeroDivisionError" in run.notice


async def test_a_locked_database_holds_up_no_call_and_loses_none(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    monkeypatch.setattr(supervisor, "BACKLOG_BYTES", 10_000)  # room for one body
    async with before_sandbox(tmp_path) as rig:
        talk = rig.talk("anthropic")
        lock = sqlite3.connect(rig.database.path, isolation_level=None, timeout=30)
        lock.execute("BEGIN IMMEDIATE")
        await talk.step()
        await until(lambda: any("is locked" in line for line in rig.said))
        await talk.step()
        await talk.step()
        lock.close()
        [run] = await rig.runs(3)
        first, _, last = await rig.calls(run)
        assert first.request and not last.request
        assert "is locked" in (await queries.events(rig.database, run.id))[0].text
    assert run.tokens == billed(rig.box) and "not kept" in run.notice


async def test_a_provider_error_raises_the_same_exception_as_without_the_proxy(tmp_path):
    async with before_sandbox(tmp_path) as rig:
        rig.box.inject("quota")
        with pytest.raises(API_ERRORS) as caught:
            await rig.talk("openai", max_retries=0).create()
    assert (caught.value.status_code, caught.value.code) == (429, "credit_balance_exhausted")
