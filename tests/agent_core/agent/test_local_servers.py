"""What a run learns from a server of the user's own."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from agent_core.models.server import Served, ask_server
from tests.support.rig import LOCAL

PROPS = {"default_generation_settings": {"n_ctx": 4096}, "modalities": {"vision": False}}
CLICK = {"tool_calls": [{"function": {"name": "click", "arguments": '{"ref": "e1"}'}}]}


def server_with(replies):
    """A reply is JSON, or a function of the request's JSON."""

    async def handler(request):
        if (reply := replies.get(request.path_qs)) is None:
            raise web.HTTPNotFound
        return web.json_response(
            reply(await request.json() if request.can_read_body else None) if callable(reply) else reply
        )

    app = web.Application(client_max_size=10**8)
    app.router.add_route("*", "/{path:.*}", handler)
    return Server(app)


def ollama():
    loaded = [{"name": "other:latest", "context_length": 512}]
    return {
        "/api/ps": lambda _: {"models": loaded},
        "/api/show": {"capabilities": ["completion", "vision"]},
        "/api/generate": lambda _: loaded.append({"name": "local:latest", "context_length": 4096}) or {},
    }


@pytest.mark.parametrize(
    ("replies", "served"),
    [
        ({"/props": PROPS}, Served("llama.cpp", 4096, False)),
        ({"/props": {"role": "router"}, "/props?model=local": PROPS}, Served("llama.cpp", 4096, False)),
        (ollama(), Served("Ollama", 4096, True)),
        ({"/v1/models": {"data": [{"id": "local", "max_model_len": 9000}]}}, Served("vLLM", 9000)),
        ({"/v1/models": {"data": [{"id": "local"}]}, "/props": [], "/api/ps": "no"}, None),
        ({}, None),
    ],
)
async def test_a_server_is_asked_about_itself(replies, served):
    async with server_with(replies) as server:
        assert await ask_server(str(server.make_url("/v1/")), "key", "local") == served


async def test_a_server_that_is_still_loading_its_model_is_waited_for():
    asked = []

    def props(_):
        asked.append(1)
        if len(asked) == 1:
            raise web.HTTPServiceUnavailable(text='{"error": {"message": "Loading model"}}')
        return PROPS

    async with server_with({"/props": props}) as server:
        assert (await ask_server(str(server.make_url("/v1")), "key", "local")).window == 4096


async def six_steps(rig, count, replies):
    bodies = []

    def complete(body):
        bodies.append(body)
        message = CLICK if len(bodies) < 6 else {"content": "Done."}
        usage = {"prompt_tokens": count(len(json.dumps(body)) // 4), "completion_tokens": 9}
        return {"choices": [{"message": message}], "usage": usage}

    await rig.serve()
    async with server_with(replies | {"/v1/chat/completions": complete}) as server:
        settings = {"screenshots": "every-step" if replies else "off", "compact": False}
        run = await rig.run(LOCAL, base_url=str(server.make_url("/v1")), sandbox=None, **settings)
    assert run.status == "answered"
    return bodies, [text for text in await rig.events(run, "warning") if "cutting prompts" in text]


async def test_requests_fit_the_window_and_hold_no_picture_for_a_model_without_vision(rig, paper):
    bodies, warnings = await six_steps(rig, int, {"/props": PROPS})
    assert all(len(json.dumps(body)) // 4 + body["max_tokens"] <= 4096 for body in bodies)
    assert "image_url" not in json.dumps(bodies)
    assert not warnings


@pytest.mark.parametrize(
    ("count", "warned"),
    [(lambda n: min(n, 4096), 1), (lambda n: min(n, 5500), 1), (lambda n: n * 3 // 4, 0)],
    ids=["cut at the window", "stops growing", "a frugal tokenizer"],
)
async def test_a_count_that_is_too_low_is_noticed(rig, paper, count, warned):
    assert len((await six_steps(rig, count, {}))[1]) == warned
