"""A new wire API takes its own module and one entry in the registry, and nothing else."""

import json
from decimal import Decimal

import pytest
from aiohttp import web

from agent_core.agent.setup import prepare
from agent_core.config.settings import load_config
from agent_core.errors import SetupError
from agent_core.providers.registry import APIS
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.server import serve
from agent_core.runs.spec import RunSpec
from storage import queries
from storage.database import open_database
from tests.agent_core.providers.toy_api import TOY
from tests.agent_core.proxy.rig import stub


@pytest.fixture(autouse=True)
def registered(configure):
    configure('[models."toy:top"]\nprices = { input = 1, output = 10 }')
    APIS.append(TOY)
    yield
    APIS.remove(TOY)


def test_it_has_its_own_key():
    with pytest.raises(SetupError, match="TOY_API_KEY is not set"):
        prepare(RunSpec("Go.", "toy:top"), load_config())


async def test_a_run_speaks_it_and_the_proxy_records_the_same(rig, paper, tmp_path, monkeypatch):
    actions = iter([("click", {"ref": "e1"}), ("finish", {"answer": "42"})])

    async def play(request):
        if b'"mood"' in received[-1][1]:
            return web.json_response(TOY.error_body(400, "unknown field mood"), status=400)
        events = {"action": next(actions)}, {"counts": [3000, 100, 2000]}
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=text, content_type="text/event-stream")

    monkeypatch.setenv("TOY_API_KEY", "toy-key")
    await rig.serve()
    async with (
        stub(play) as (upstream, received),
        serve(tmp_path / "proxy.db", ProxyOptions(upstream, port=0), load_config(), print) as proxy,
    ):
        spec = RunSpec("Go.", "toy:top", rig.box.shop_url, f"{proxy}/run/toy", screenshots="off")
        own = await rig.ended((await rig.start_all([spec]))[0])
    async with open_database(tmp_path / "proxy.db") as database:
        [proxied] = await queries.search_runs(database)

    assert (own.answer, paper.actions) == ("42", [("click", {"ref": "e1"})])
    assert received[-1][0].headers["authorization"] == "Bearer toy-key"
    for run in (own, proxied):
        assert (run.model, run.tokens.cache_read, run.cost) == ("toy:top", 4000, Decimal("0.008"))
