"""A cost limit against a provider that bills all it may, and keeps a bill of its own."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager, suppress
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web

from agent_core.config.settings import Config
from agent_core.providers.lookup import UpstreamModels
from agent_core.providers.registry import api_named
from agent_core.proxy import grouping
from agent_core.proxy.usage_filter import UsageFilter
from storage.records import Limits, Tokens
from tests.agent_core.proxy.rig import BODY, REPLY, STREAM, before_stub

CAP = Decimal("0.50")
GPT = "gpt-6.1-sol"
PRICES = UpstreamModels(Config(), "http://127.0.0.1").requested(api_named("chat"), {"model": GPT}).prices
CHAT, RESPONSES = "/run/job/v1/chat/completions", "/run/job/v1/responses"
ASK = {"model": GPT, "messages": [{"role": "user", "content": "Think hard."}]}
TEXT = b'data: {"choices":[{"index":0,"delta":{"content":"Hi."},"finish_reason":"stop"}]}\n\n'
DONE = b"data: [DONE]\n\n"


class Provider:
    def __init__(self, output=20_000, prompt=20, delay=0.0, objection=lambda body: None, serves=None):
        self.serves = serves
        self.output, self.prompt, self.delay, self.objection = output, prompt, delay, objection
        self.billed, self.bodies, self.jobs, self.rig = Decimal(0), [], {}, None

    async def handle(self, request):
        if not request.path.endswith(("completions", "responses")):
            return web.json_response(self.jobs[request.path.split("/")[3]])
        body = json.loads(self.rig.received[-1][1])
        self.bodies.append(body)
        if words := self.objection(body):
            return web.json_response({"error": {"message": words}}, status=400)
        limits = [value for name, value in body.items() if name.startswith("max_") and value]
        each = min([self.output, *limits])
        output = each * body.get("n", 1)
        self.billed += PRICES.cost(Tokens(self.prompt, output=output))
        await asyncio.sleep(self.delay)
        if request.path.endswith("responses"):
            usage = {"input_tokens": self.prompt, "output_tokens": output}
            job = {"id": f"resp_{len(self.bodies)}", "status": "completed", "output": [], "usage": usage}
            self.jobs[job["id"]] = job
            return web.json_response(
                job | {"status": "queued", "usage": None} if body.get("background") else job
            )
        usage = {"prompt_tokens": self.prompt, "completion_tokens": output}
        if body.get("stream"):
            counters = f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode()
            data = TEXT + counters * bool(body.get("stream_options")) + DONE
            return web.Response(body=data, content_type="text/event-stream")
        choice = {"message": {"content": "Hi."}, "finish_reason": "length" if each < self.output else "stop"}
        return web.json_response({"choices": [choice], "usage": usage, "model": self.serves})


@asynccontextmanager
async def capped(folder, provider, cap=CAP, **options):
    async with before_stub(folder, provider.handle, **(options or {"limits": Limits(cost=cap)})) as rig:
        provider.rig = rig
        yield rig


async def test_a_stream_that_asks_for_no_usage_is_counted_and_shown_none(tmp_path):
    async with capped(tmp_path, provider := Provider()) as rig:
        responses = [await rig.post(ASK | {"stream": True}, CHAT) for _ in range(8)]
        [run] = await rig.runs(len(provider.bodies), lambda runs: runs[0].status == "limit")
        asking = ASK | {"stream": True, "stream_options": {"include_usage": True}}
        assert b"usage" in (await rig.post(asking, "/run/asks/v1/chat/completions")).data
    assert responses[0].data == TEXT + DONE and responses[-1].status == 403
    assert CAP * Decimal("0.9") < run.cost <= CAP and not run.estimated
    assert f"${run.cost:.4f} is spent or reserved, and the call needs $0.00" in responses[-1].data.decode()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_only_the_usage_event_is_hidden_wherever_the_chunks_end(newline, encoding):
    kept = b': ping\n\ndata: {"choices":[],"usage":null}\n\ndata: {"choices":[{}],"usage":{"a":1}}\n\n'
    data = (kept + b'data: {"choices":[],"usage":{"a":1}}\n\ndata: [DONE]').replace(b"\n", newline)
    data = gzip.compress(data) if encoding == "gzip" else data
    hiding = UsageFilter(api_named("chat"), {"content-encoding": encoding}, 10_000)
    shown = b"".join(hiding.feed(data[n : n + 1]) for n in range(len(data))) + hiding.rest()
    assert shown == (kept + b"data: [DONE]").replace(b"\n", newline)


@pytest.mark.parametrize("limits", [Limits(), Limits(steps=5, seconds=60)])
async def test_without_a_cost_or_token_limit_the_body_is_untouched(tmp_path, limits):
    raw = json.dumps(ASK | {"stream": True}, indent=3).encode()
    async with capped(tmp_path, Provider(), limits=limits) as rig:
        await rig.post(raw, CHAT)
    assert rig.received[0][1] == raw


@pytest.mark.parametrize("extra", [{}, {"n": 3}, {"max_tokens": None}, {"max_tokens": 128_000.0}])
async def test_many_calls_at_once_stay_under_the_total(tmp_path, extra):
    async with capped(tmp_path, provider := Provider(7000, delay=0.005), total_cost=CAP) as rig:
        await asyncio.gather(*(rig.post(ASK | extra, f"/run/{n}/v1/chat/completions") for n in range(20)))
    assert CAP * Decimal("0.9") < provider.billed <= CAP


async def test_a_dearer_model_that_answered_one_run_is_reserved_for_in_the_next(tmp_path):
    async with capped(tmp_path, provider := Provider(7000, serves=GPT), total_cost=CAP) as rig:
        ask = ASK | {"model": "gpt-4o-mini", "max_tokens": 7000}
        await rig.post(ask, CHAT)
        await asyncio.gather(*(rig.post(ask, f"/run/{n}/v1/chat/completions") for n in range(12)))
    assert CAP * Decimal("0.9") < provider.billed <= CAP


async def test_calls_that_a_gateway_gives_up_on_stay_under_the_cap(tmp_path):
    class Gateway(Provider):
        async def handle(self, request):
            await super().handle(request)
            return web.Response(status=504, text="Gateway Timeout")

    async with capped(tmp_path, provider := Gateway()) as rig:
        statuses = [(await rig.post(ASK | {"max_tokens": 20_000}, CHAT)).status for _ in range(5)]
    assert (statuses[0], statuses[-1]) == (504, 403) and provider.billed <= CAP


async def test_a_flood_of_single_calls_gives_a_named_run_no_fresh_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_CONVERSATIONS", 3)
    async with capped(tmp_path, Provider(10), limits=Limits(steps=1)) as rig:
        await rig.post(ASK, CHAT)
        for n in range(6):
            await rig.post(ASK | {"messages": [{"role": "user", "content": f"{n}?"}]}, "/v1/chat/completions")
        await rig.runs(7, lambda runs: sum(run.is_live for run in runs) == 3)
        assert (await rig.post(ASK, CHAT)).status == 403


async def test_calls_that_the_client_gives_up_on_stay_reserved(tmp_path):
    async with capped(tmp_path, provider := Provider(delay=5)) as rig:
        for _ in range(4):
            with suppress(TimeoutError):
                await rig.post(ASK | {"max_tokens": 20_000}, CHAT, timeout=aiohttp.ClientTimeout(0.1))
    assert 0 < provider.billed <= CAP


@pytest.mark.parametrize("tokens", [500, 90_000, 180_000])
@pytest.mark.parametrize(
    "hidden",
    [
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]},
        {"input": "Look it up.", "tools": [{"type": "file_search"}]},
        {"input": "Draw it.", "tools": [{"type": "image_generation"}]},
        {"input": [{"id": "msg_1"}]},
        {"input": "Go on.", "previous_response_id": "resp_elsewhere"},
    ],
)
async def test_a_prompt_of_unknown_size_is_reserved_high(tmp_path, hidden, tokens):
    body = {"model": GPT, "max_output_tokens": 300} | hidden
    async with capped(tmp_path, provider := Provider(10, tokens, 0.005), total_cost=Decimal(1)) as rig:
        # Each differs, or a late one would be known by the count of an earlier one.
        calls = (rig.post(body | {"instructions": f"Be {n}."}, f"/run/{n}/v1/responses") for n in range(7))
        refused = [response for response in await asyncio.gather(*calls) if response.status == 403]
    assert provider.billed <= 1 and len(provider.bodies) >= 2 and bool(refused) == (tokens > 500)
    assert all(b"does not show the size" in response.data for response in refused)


async def test_a_conversation_goes_on_after_its_file_was_counted(tmp_path):
    history = [{"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]}]
    async with capped(tmp_path, Provider(10, 30_000)) as rig:
        for n in range(5):
            assert (await rig.post(ASK | {"messages": history}, CHAT)).status == 200
            history += [{"role": "assistant", "content": "Hi."}, {"role": "user", "content": f"{n} " * 200}]


async def test_a_background_call_is_reserved_until_a_poll_counts_it_once(tmp_path):
    body = {"model": GPT, "input": "Think hard.", "background": True}
    async with capped(tmp_path, provider := Provider()) as rig:
        await rig.post(body, RESPONSES)
        early = await rig.post(body, RESPONSES)
        assert early.status == 403 and b"background" in early.data
        finished, provider.jobs["resp_1"] = provider.jobs["resp_1"], {"id": "resp_1", "status": "in_progress"}
        for job in (provider.jobs["resp_1"], finished, finished):
            provider.jobs["resp_1"] = job
            async with rig.http.get(f"{rig.url}/v1/responses/resp_1") as poll:
                assert await poll.json() == job
        [run] = await rig.runs(1)
        assert (run.status, run.calls, run.cost, run.estimated) == ("running", 1, provider.billed, False)
        assert (await rig.post(body, RESPONSES)).status == 200
    assert provider.billed <= CAP


async def test_a_background_call_that_is_never_polled_keeps_its_worst_case(tmp_path):
    async with capped(tmp_path, provider := Provider()) as rig:
        await rig.post({"model": GPT, "input": "Think hard.", "background": True}, RESPONSES)
    async with capped(tmp_path, Provider()) as rig:
        [run] = await rig.runs(1)
    assert run.estimated and provider.billed <= run.worst_cost <= CAP


@pytest.mark.parametrize("thinking", [{}, {"thinking": {"type": "enabled", "budget_tokens": 120_000}}])
async def test_a_large_output_limit_is_lowered_and_the_call_runs(tmp_path, thinking):
    async with before_stub(tmp_path, limits=Limits(cost=Decimal(1))) as rig:
        assert json.loads((await rig.post(BODY | thinking | {"max_tokens": 128_000})).data) == REPLY
        await rig.post(fitting := json.dumps(BODY, indent=3).encode())
        stored = await rig.document((await rig.calls((await rig.runs(2))[0]))[0].request)
    sent = json.loads(rig.received[0][1])
    assert sent == stored and rig.received[1][1] == fitting
    assert sent.get("thinking", {}).get("budget_tokens", 0) < sent["max_tokens"] < 128_000


async def test_a_reply_that_the_limit_cut_short_stops_the_run(tmp_path):
    async with capped(tmp_path, Provider(), limits=Limits(tokens=5000)) as rig:
        assert (await rig.post(ASK, CHAT)).status == 200
        [run] = await rig.runs(1, lambda runs: runs[0].status == "limit")
    assert "token limit of 5,000, which cut a reply short" in run.reason and run.tokens.total <= 5000


@pytest.mark.parametrize(
    ("field", "most", "words"),
    [
        (
            "max_completion_tokens",
            8192,
            "max_completion_tokens is too large: this model supports at most 8192",
        ),
        ("max_completion_tokens", 0, "Unrecognized request argument supplied: max_completion_tokens"),
        ("stream_options", 0, "Unknown parameter: 'stream_options'."),
    ],
)
async def test_an_edit_that_the_server_refuses_is_adapted_once(tmp_path, field, most, words):
    def objection(body):
        return words if field in body and (not most or body[field] > most) else None

    async with capped(tmp_path, provider := Provider(10, objection=objection)) as rig:
        for name in "ab":
            response = await rig.post(ASK | {"stream": True}, f"/run/{name}/v1/chat/completions")
            assert response.data == TEXT + DONE
    assert len(provider.bodies) == 3
    assert all(any(name.startswith("max_") for name in body) for body in provider.bodies)


async def test_a_signed_request_is_never_changed_and_is_told_why_it_does_not_fit(tmp_path):
    async with capped(tmp_path, provider := Provider()) as rig:
        response = await rig.post(ASK, CHAT, headers={"content-digest": "sha-256=:x:"})
    assert response.status == 403 and b"signed" in response.data and not provider.bodies


def chunks(*events):
    return b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events) + DONE


def said(text="word " * 400, **more):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": "stop"} | more]}


async def only_call(folder, data, body, path=CHAT, content_type="text/event-stream"):
    async def handler(request):
        return web.Response(body=data, content_type=content_type)

    async with before_stub(folder, handler) as rig:
        await rig.post(body | {"stream": True, "max_tokens": 9000}, path)
        [call] = await rig.calls((await rig.runs(1))[0])
    return call


PLAIN = ASK | {"model": "gpt-4.1"}  # it does not think, so its text shows what it wrote
USAGE = {"usage": {"prompt_tokens": 1000, "completion_tokens": 500}}


@pytest.mark.parametrize(
    "events",
    [
        [said(**USAGE)],
        [said() | {"x_groq": USAGE}],
        [said() | USAGE, {"choices": [], "usage": {}}],
        [said() | USAGE, {"id": "", "model": "", "choices": [{"index": 0, "content_filter_results": {}}]}],
    ],
)
async def test_a_streams_usage_and_model_are_found_wherever_they_come(tmp_path, events):
    data = chunks({"model": "gpt-4.1", "choices": []}, *events)
    call = await only_call(tmp_path, data, ASK | {"model": "gpt-4o-mini"})
    assert (call.cost, call.estimated) == (Decimal("0.006"), False)


@pytest.mark.parametrize(
    ("data", "body", "path"),
    [
        (chunks({"choices": [], "usage": {"prompt_tokens": 9}}, said()), PLAIN, CHAT),
        (
            STREAM.replace(b'{"output_tokens": 5}', b"null").replace(b"Hi.", b"word " * 400),
            BODY,
            "/v1/messages",
        ),
    ],
    ids=["chat", "messages"],
)
async def test_a_count_from_before_the_reply_is_not_taken_for_its_size(tmp_path, data, body, path):
    call = await only_call(tmp_path, data, body, path)
    assert call.estimated and call.tokens.output == 500 and call.worst_cost > call.cost


@pytest.mark.parametrize(("extra", "content_type"), [({}, "text/plain"), ({"n": 3}, "text/event-stream")])
async def test_replies_that_were_not_read_whole_count_at_their_worst(tmp_path, extra, content_type):
    call = await only_call(tmp_path, chunks(said()), PLAIN | extra, content_type=content_type)
    assert call.estimated and call.worst_cost > Decimal("0.072") * extra.get("n", 1)


@pytest.mark.parametrize("field", ["response_format", "functions"])
async def test_a_schema_is_reserved_for_as_input(tmp_path, field):
    async with capped(tmp_path, provider := Provider(10**6, prompt=25_000)) as rig:
        assert (await rig.post(ASK | {field: {"description": "word " * 20_000}}, CHAT)).status == 200
    assert provider.billed <= CAP


@pytest.mark.parametrize("path", ["/v1/batches", "/v1/messages/batches?beta=true", "/run/job/v1/batches/"])
async def test_a_batch_is_refused_under_the_limit_of_a_watched_command(tmp_path, path):
    async with before_stub(tmp_path, total_cost=CAP, command="python") as rig:
        refused = await rig.post(path=path)
        for other in ("/v1/embeddings", "/v1/batches/batch_1/cancel", "/v1/vector_stores/1/file_batches"):
            assert (await rig.post(path=other)).status == 200
    assert (refused.status, len(rig.received)) == (403, 3)
    assert "a batch is refused under the total cost limit of $0.50" in refused.data.decode()
    assert rig.said[0].startswith("a batch is refused")


async def test_a_batch_passes_the_limits_that_a_standing_proxy_sets_for_runs(tmp_path):
    async with before_stub(tmp_path, total_cost=CAP, limits=Limits(cost=CAP)) as rig:
        assert (await rig.post(path="/v1/batches")).status == 200
