"""Who gets in, where requests go, and what is never kept. All of it against loopback servers of our own."""

import asyncio
import json
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from agent_core.errors import SetupError
from agent_core.proxy.options import ProxyOptions
from agent_core.sandbox.model import Call, Reply
from tests.agent_core.proxy.rig import BODY, KEY, PROVIDERS, REPLY, before_sandbox, before_stub, stub


async def status_of(rig, head):
    """For requests that an HTTP client would tidy or refuse to send."""
    address = urlsplit(rig.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    line, *headers = head.split("\n")
    writer.write("\r\n".join([f"{line} HTTP/1.1", f"Host: {address.netloc}", *headers, "", ""]).encode())
    status = int((await reader.readline()).split()[1])
    writer.close()
    return status


async def test_web_pages_are_refused(tmp_path):
    async with before_stub(tmp_path) as rig:
        for headers in (
            {"origin": "https://page.invalid"},
            {"origin": "null"},
            {"origin": "http://localhost:1"},
            {"sec-fetch-site": "cross-site"},
            {"host": "rebound.invalid"},
            {"host": "127.0.0.1.rebound.invalid"},
            {"host": "["},
        ):
            assert (await rig.post(headers=headers)).status == 403, headers
        assert not rig.received
        for headers in ({"host": "localhost:8787"}, {"host": "[::1]:8787"}, {"sec-fetch-mode": "cors"}):
            assert (await rig.post(headers=headers)).status == 200, headers


async def test_no_request_changes_the_upstream(tmp_path):
    async with stub() as (other, astray), before_stub(tmp_path, base="/only") as rig:
        host = urlsplit(other).netloc
        for head in (
            f"GET {other}/v1/models",
            f"CONNECT {host}",
            "GET /../up",
            "GET /run/x/%2e%2e/up",
            "GET /a/..%2f..%2fup",
            "GET /a\\..\\up",
        ):
            assert await status_of(rig, head) == 400, head
        assert await status_of(rig, "GET /v1/responses\nConnection: upgrade\nUpgrade: websocket") == 426
        paths = [f"//{host}/x", f"/@{host}/x", f"/{other}/x"]
        for path in paths:
            assert await status_of(rig, f"GET {path}\nX-Forwarded-Host: {host}") == 200
    assert not astray
    assert [request.raw_path for request, _ in rig.received] == [f"/only{path}" for path in paths]


async def test_a_body_that_is_too_large_is_refused_unread(tmp_path):
    async def endless():
        for _ in range(20):
            yield b" " * 1000

    async with before_stub(tmp_path, max_body_bytes=5000) as rig:
        assert await status_of(rig, "POST /v1/messages\nContent-Length: 9000000000") == 413
        async with rig.http.post(f"{rig.url}/v1/messages", data=endless()) as response:
            assert (await response.json())["error"]["type"] == "request_too_large"
        assert not rig.received
        assert (await rig.post(expect100=True)).status == 200


async def test_keys_are_forwarded_but_never_kept(tmp_path, caplog, capfd):
    in_query, for_mcp = "query-secret-0123456789", "mcp-secret-0123456789"
    replies = iter(
        [
            web.json_response({"error": {"message": "Wrong key: ABCDEF...UVWXYZ"}}, status=401),
            web.json_response({"error": {"message": f"No quota for {KEY} or {in_query}"}}, status=429),
            web.Response(text=f"<p>Bearer {KEY}</p>", status=502),
            web.json_response(REPLY | {"content": [{"type": "text", "text": f"It is {KEY}"}]}),
        ]
    )

    async def handler(request):
        return next(replies)

    async with before_stub(tmp_path, handler) as rig:
        body = BODY | {
            "messages": [{"role": "user", "content": f"My environment has KEY={KEY}"}],
            "mcp_servers": [{"name": "tools", "authorization_token": for_mcp}],
        }
        for _ in range(4):
            response = await rig.post(
                body, f"/v1/messages?key={in_query}", headers={"authorization": f"Bearer {KEY}"}
            )
        assert await status_of(rig, f"GET /\nAuthorization : Bearer {KEY}") == 400
        await rig.runs(4)
        stored = await rig.all_stored() + (caplog.text + str(capfd.readouterr())).encode()
    request, sent = rig.received[-1]
    assert (request.headers["authorization"], request.query["key"]) == (f"Bearer {KEY}", in_query)
    assert json.loads(sent) == body and KEY.encode() in response.data
    assert b"No quota for [key]" in stored
    assert not [key for key in (KEY, in_query, for_mcp, "UVWXYZ") if key.encode() in stored]


@pytest.mark.parametrize("keep_content", [True, False])
async def test_the_mode_without_content_leaves_none(tmp_path, keep_content):
    words = ("xylotask", "xylosystem", "xylopage", "xylosaid", "xylothought", "xyloargument", "xyloerror")

    def model(request):
        return Reply("xylosaid", (Call("click", {"ref": "xyloargument"}),), "xylothought")

    async with before_sandbox(tmp_path, {"model": model}, keep_content=keep_content) as rig:
        for provider in PROVIDERS:
            talk = rig.talk(provider, task=f"xylotask {provider}")
            if provider == "anthropic":
                talk.body["thinking"] = {"type": "adaptive", "display": "summarized"}
            for step in range(6):  # enough for drift, which quotes the action
                if provider == "openai":
                    talk.body["instructions"] = f"xylosystem {step} {talk.body['instructions']}"
                await talk.step("xylopage")
        await rig.post({"model": "gpt-6.1-sol", "previous_response_id": "xyloerror"}, "/v1/responses")
        runs = await rig.runs(19)
        call = (await rig.calls(runs[1]))[1]
        detail, stored = await rig.document(call.detail), await rig.all_stored()
    assert [word.encode() in stored for word in words] == [keep_content] * len(words)
    assert [run.calls for run in runs] == [6, 6, 6, 1] and runs[0].drift
    assert call.miss.cause == "system_changed" and call.miss.wasted > 0
    assert keep_content or set(detail["hashes"]) == {"settings", "tools", "system", "messages"}


@pytest.mark.parametrize(
    "upstream",
    [
        "api.invalid",
        "ftp://api.invalid",
        "http://",
        "http://[",
        "http://a.invalid:x",
        "http://localhost:8787",
        f"https://me:{KEY}@api.invalid",
        f"https://api.invalid/?key={KEY}",
    ],
)
def test_a_bad_upstream_is_refused_without_being_quoted(upstream):
    with pytest.raises(SetupError, match="upstream") as caught:
        ProxyOptions(upstream)
    assert KEY not in str(caught.value)
