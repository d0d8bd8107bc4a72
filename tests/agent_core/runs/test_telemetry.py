"""Traces, as a collector gets them from the real SDK."""

import asyncio
import json
import sys
import threading
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agent_core.runs import telemetry, tracing
from tests.agent_core.proxy.rig import BODY, before_stub, stub
from tests.support.rig import until, walk

TASK = "Find the zebra."


def attributes(holder):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in holder.attributes}


def spans_in(received):
    requests = [ExportTraceServiceRequest.FromString(body) for _, body in received]
    return [span for one in requests for span in one.resource_spans[0].scope_spans[0].spans]


async def accept(request):
    return web.Response()


@pytest.fixture
def collector(monkeypatch):
    @asynccontextmanager
    async def collecting(handler=accept, patience=30):
        async with stub(handler) as (url, received):
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
            monkeypatch.setattr(tracing, "LAST_SEND_SECONDS", patience)
            yield received

    return collecting


async def test_a_run_and_its_calls_with_their_figures_and_no_text(rig, paper, collector):
    async with collector() as received, rig.held:
        await rig.serve(walk(8))
        run = await rig.run(task=TASK, policy="history-only", tags={"team": "ops"})
        calls = await rig.calls(run)
    spans = spans_in(received)
    [whole] = [span for span in spans if span.name == "invoke_agent cachewatch"]
    children = [span for span in spans if span.parent_span_id == whole.span_id]
    assert [span.name for span in children] == ["chat claude-sonnet-5-6"] * 8
    assert attributes(whole)["cachewatch.run.cost_usd"] == float(run.cost)
    assert any(call.miss for call in calls)
    for call, span in zip(calls, children, strict=True):
        assert whole.start_time_unix_nano <= span.start_time_unix_nano < whole.end_time_unix_nano
        assert attributes(span).get("cachewatch.miss.cause") == (call.miss and call.miss.cause)
        expected = {
            "gen_ai.provider.name": "anthropic",
            "gen_ai.usage.input_tokens": call.tokens.prompt,
            "gen_ai.usage.cache_read.input_tokens": call.tokens.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": call.tokens.cache_write,
            "cachewatch.cost_usd": float(call.cost),
            "cachewatch.tag.team": "ops",
            "cachewatch.simulated": True,
        }
        assert expected.items() <= attributes(span).items()
    assert not any(text in body for _, body in received for text in (b"zebra", b'finish"', b"messages"))


@pytest.mark.parametrize("keep_content", [True, False])
async def test_text_goes_only_if_it_is_asked_for_and_kept(tmp_path, collector, monkeypatch, keep_content):
    monkeypatch.setenv(telemetry.CONTENT_VARIABLE, "true")
    async with collector() as received, before_stub(tmp_path, keep_content=keep_content) as rig:
        await rig.post(BODY | {"model": "unheard-of", "system": "Be brief \ud800."})
    [call] = [attributes(span) for span in spans_in(received) if span.parent_span_id]
    assert "cachewatch.cost_usd" not in call
    if keep_content:
        assert "Be brief" in call["gen_ai.system_instructions"]
        assert json.loads(call["gen_ai.input.messages"])[0]["parts"] == [
            {"type": "text", "content": "Hello."}
        ]
        assert json.loads(call["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Hi."
    else:
        assert not any(text in body for _, body in received for text in (b"Hello", b"Hi.", b"brief"))


async def test_a_rejected_call_is_an_error_without_its_words(tmp_path, collector):
    async def refuse(request):
        return web.json_response({"error": {"message": "no zebra"}}, status=400)

    async with collector() as received, before_stub(tmp_path, refuse) as rig:
        await rig.post()
    [call] = [span for span in spans_in(received) if span.parent_span_id]
    assert (attributes(call)["error.type"], call.status.code, call.status.message) == ("rejected", 2, "")


async def test_a_collector_that_never_answers_holds_nothing_up(rig, paper, collector):
    released = asyncio.Event()

    async def hang(request):
        await released.wait()
        return web.Response()

    async with collector(hang, patience=0.05):
        async with rig.held:
            await rig.serve(walk(3))
            run = await rig.run()
            assert (run.status, len(await rig.calls(run))) == ("answered", 3)
        released.set()
        await until(lambda: not any("Otel" in thread.name for thread in threading.enumerate()))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "must be http/protobuf"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:1", "http(s) address"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "max_queue_size"),
        ("agent_core.runs.tracing", None, "cachewatch[otel] is not installed"),
        ("OTEL_SDK_DISABLED", "true", None),
    ],
)
async def test_calls_go_on_where_no_traces_can_be_sent(tmp_path, collector, monkeypatch, name, value, words):
    async with collector() as received:
        monkeypatch.setenv(name, value) if value else monkeypatch.setitem(sys.modules, name, None)
        async with before_stub(tmp_path) as rig:
            assert (await rig.post()).status == 200
    assert received == []
    assert words in rig.said[0] if words else "traces" not in rig.said[0]
