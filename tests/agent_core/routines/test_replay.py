"""From a run on one day's site to replays on the next day's, through the commands."""

import json
import re
import tomllib
from dataclasses import astuple

import pytest
from aiohttp import web

from agent_core import api
from agent_core.browser.deadlines import Deadlines
from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from tests.support.in_process import assert_refused, cachewatch
from tests.support.rig import SONNET

PASSWORD = "hunter2-secret"


class Shop:
    def __init__(self):
        self.prices = {"lamp": ["3.50", "4.25", "5.00"], "desk & chair": ["80.00"]}
        self.button = "Search"
        self.searches = []

    async def handle(self, request):
        if request.path == "/":
            body = f"""<form method=post action=/found><label>Product <input name=q></label>
            <label>Password <input type=password name=p></label><button>{self.button}</button></form>
            <a href=/everything>Search all</a>"""
        elif request.path == "/found":
            form = await request.post()
            self.searches.append((form["q"], form["p"]))
            raise web.HTTPSeeOther(request.url.with_path("/list").with_query(q=form["q"]))
        elif request.path == "/list":
            kind = request.query["q"]
            links = (f"<li><a href='/item/{kind}/{n}'>Model {n}</a>" for n in range(len(self.prices[kind])))
            body = f"<h1>Results</h1><ul>{''.join(links)}</ul>"
        elif request.path.startswith("/item/"):
            kind, n = request.path.split("/")[2:]
            body = f"<h1>Model {n}</h1><table><tr><th>Price<td>{self.prices[kind][int(n)]}</table>"
        else:
            raise web.HTTPNotFound
        return web.Response(text=f"<!doctype html>{body}", content_type="text/html")


class Script:
    """Each reply is a tool and its arguments, in which @Name stands for the ref of that name."""

    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def __call__(self, request):
        self.requests.append(request)
        refs = {
            name: ref
            for part in request.parts
            for ref, name in re.findall(r'\[(\w+)\] \w+ "(.*?)"', part.text)
        }
        tool, arguments = self.replies.pop(0)
        arguments = re.sub(r'"@(.*?)"', lambda hit: f'"{refs[hit[1]]}"', json.dumps(arguments))
        return Reply(calls=(Call(tool, arguments),))


COLLECT = [
    ("click", {"ref": "@Model 0"}),
    ("back", {}),
    ("collect", {"links": ["@Model 0", "@Model 1", "@Model 2"], "example": {"price": "3.50"}}),
]


@pytest.fixture
async def shop(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    shop = Shop()
    runner = web.ServerRunner(web.Server(shop.handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    shop.url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
    yield shop
    await runner.cleanup()


def prices(run):
    return [row["price"] for row in run["table"]]


async def test_a_run_is_saved_replayed_on_todays_pages_and_mended(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(Deadlines.__init__, "__defaults__", astuple(Deadlines(target=0.3)))
    file, model = (
        tmp_path / "shop.toml",
        Script(
            ("type", {"ref": "@Product", "text": "lamp"}),
            ("click", {"text": "No such thing"}),
            ("type", {"ref": "@Password", "text": "{{PASSWORD}}"}),
            ("click", {"ref": "@Search"}),
            *COLLECT,
            ("finish", {"answer": "The recorded answer"}),
        ),
    )
    async with Sandbox(model=model) as box:
        with monkeypatch.context() as keyed:
            keyed.setenv("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key")
            hosted = {"model": SONNET, "base_url": box.base_url("anthropic")}
            [first] = await api.run(api.Job("Price each lamp.", url=shop.url, secrets=["PASSWORD"], **hosted))
        assert (await cachewatch("save", first["id"], file)).status == 0
        text = file.read_text()
        assert [step["do"] for step in tomllib.loads(text)["step"]] == ["type", "type", "click", "collect"]
        assert not re.search(rf"{PASSWORD}|recorded|3\.50|Model 0", text)

        shop.prices["lamp"] = ["1.00", "2.00", "3.00", "4.00"]
        lamps, desks = await api.replay(file, {}, {"product": "desk & chair"})
        assert (prices(lamps), prices(desks)) == (shop.prices["lamp"], ["80.00"])
        assert (lamps["status"], lamps["answer"], lamps["calls"], lamps["cost_usd"]) == (
            "answered",
            None,
            0,
            0,
        )
        assert (desks["task"], shop.searches[-1][1]) == ("Price each desk & chair.", PASSWORD)

        shop.button, shop.prices["lamp"] = "Find", ["3.50", "9.00", "9.50"]
        shop.searches.clear()
        [stopped] = await api.replay(file)
        assert (stopped["status"], stopped["table"], shop.searches) == ("failed", None, [])
        assert 'step 3 of 4 (click button "Search")' in stopped["reason"]
        assert_refused(await cachewatch("save", stopped["id"], file), "did not finish")

        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key")
        model.replies = [("click", {"ref": "@Find"}), *COLLECT, ("finish", {"answer": "Today's"})]
        [mended] = await api.replay(file, **hosted)
        assert (mended["answer"], prices(mended)) == ("Today's", shop.prices["lamp"])
        assert "It stopped at step 3" in "".join(part.text for part in model.requests[-1].parts)
        await api.save(mended["id"], file)
        assert file.read_text() == text.replace('"Search"', '"Find"')
