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
from storage.database import default_path
from tests.support.in_process import assert_refused, cachewatch
from tests.support.rig import SONNET

PASSWORD = "hunter2-secret"


class Shop:
    def __init__(self):
        self.prices = {"lamp": ["3.50", "4.25", "5.00"], "desk & chair": ["80.00"]}
        self.button = "Search"
        self.searches = []
        self.pages, self.deleted = {}, []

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
        elif request.path == "/delete":
            self.deleted.append((await request.post())["id"])
            body = "Deleted."
        elif request.path in self.pages:
            body = self.pages[request.path]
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
    monkeypatch.setattr(Deadlines.__init__, "__defaults__", astuple(Deadlines(target=0.3)))
    monkeypatch.setenv("PASSWORD", PASSWORD)
    monkeypatch.setattr("tui.cli.running.on_stop_signal", lambda _: None)  # the command runs in a thread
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
        assert tomllib.loads(text)["step"][2]["closes_form"]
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

        assert not any(PASSWORD.encode() in each.read_bytes() for each in default_path().parent.glob("*.db*"))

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


DELETE = """
url = "%speople"
[parameters]
who = "Ann"
[[step]]
do = "click"
on = { role = "button", name = "Delete", context = "{{who}}" }
"""


async def test_each_row_of_a_csv_acts_on_its_own_target_or_on_nothing(shop, tmp_path):
    people = [
        ("Ann", "Delete"),
        ("Bobby", "Delete"),
        ("Cy", "Delete"),
        ("Cy", "Delete"),
        ("Di", "Delete all"),
    ]
    rows = (
        f"<tr><td>{who}<td><button name=id value={n}>{name}</button>" for n, (who, name) in enumerate(people)
    )
    shop.pages["/people"] = f"<form method=post action=/delete><table>{''.join(rows)}</table></form>"
    (file := tmp_path / "delete.toml").write_text(DELETE % shop.url)
    (csv := tmp_path / "who.csv").write_text("who\nBob\nCy\nDi\nBobby\n")

    done = await cachewatch("replay", file, "--csv", csv, "--json")
    runs = {run["parameters"]["who"]: run for run in map(json.loads, done.out.splitlines())}
    assert (done.status, shop.deleted, list(runs)) == (1, ["1"], ["Bob", "Cy", "Di", "Bobby"])
    assert [run["status"] for run in runs.values()] == ["failed", "failed", "failed", "answered"]
    for who, words in (("Bob", "is missing"), ("Cy", "is ambiguous"), ("Di", "is missing")):
        assert f'step 1 of 1 (click button "Delete" with "{who}")' in runs[who]["reason"]
        assert words in runs[who]["reason"]


async def test_a_model_that_is_only_to_take_over_is_not_called_while_all_goes_well(shop, tmp_path):
    shop.pages["/people"] = "<form method=post action=/delete><li>Bo <button name=id value=7>Delete</button>"
    steps = '[[step]]\ndo = "navigate"\nurl = "/item/lamp/0"\n'
    (file := tmp_path / "delete.toml").write_text(DELETE % shop.url + steps)
    async with Sandbox(model=Script()) as box:
        model = "--model", "compatible:local", "--base-url", box.base_url("compatible"), "--no-answer"
        done = await cachewatch("replay", file, "--set", "who=Bo", *model)
    assert (done.status, done.out, shop.deleted, box.ledger) == (0, "", ["7"], [])
    assert "step 2 opens a fixed address, which does not change with who" in done.err


SCRIPTED_LIST = """<ul></ul><button onclick="show()">%s</button><script>
let n = 0; const [list, button] = document.querySelectorAll("ul,button");
function show() {
  if (button.innerText == "Next") list.innerHTML = "";
  list.innerHTML += `<li><a href=/item/lamp/${n}>Model ${n}</a>`;
  button.disabled = ++n == location.search.slice(1);
  button.innerText = button.innerText.replace(/\\d+/, 9 - n);
}
show()</script>"""
PRICE = '[step.fields]\nprice = [{ label = "Price", path = "table > tr > td" }]\n'
LIST = '[[step]]\ndo = "collect"\nlist = { path = "ul > li > a" }\n'
MORE = '[[step]]\ndo = "click"\non = { role = "button", name = "Load 9 more" }\nrepeat = true\n'
TO_THE_END = {
    "Next": LIST + 'next = { role = "button", name = "Next" }\n',
    "Load 9 more": MORE + LIST,
}


@pytest.mark.parametrize("button", TO_THE_END)
async def test_a_list_behind_a_button_is_read_to_todays_end(shop, tmp_path, button):
    shop.pages["/lamps"] = SCRIPTED_LIST % button
    (file := tmp_path / "lamps.toml").write_text(
        f'url = "{shop.url}lamps?{{{{count}}}}"\n{TO_THE_END[button]}{PRICE}'
    )
    runs = await api.replay(file, {"count": "3"}, {"count": "1"})
    assert [(run["status"], prices(run)) for run in runs] == [
        ("answered", ["3.50", "4.25", "5.00"]),
        ("answered", ["3.50"]),
    ]


async def test_a_list_that_goes_on_behind_another_button_stops_the_replay(shop, tmp_path):
    shop.pages["/lamps"] = SCRIPTED_LIST % "Show more lamps"
    steps = f"{MORE}{LIST}partial = true\n{PRICE}{LIST}{PRICE}"
    (file := tmp_path / "lamps.toml").write_text(f'url = "{shop.url}lamps?3"\n{steps}')
    [run] = await api.replay(file)
    assert "step 3 of 3 (collect): the list goes on behind 'Show more lamps'" in run["reason"]


async def test_a_button_that_takes_another_name_has_not_ended_its_list(shop, tmp_path):
    shop.pages["/lamps"] = SCRIPTED_LIST.replace("9 - n", "n > 1 ? 'final' : 9") % "Load 9 more"
    (file := tmp_path / "lamps.toml").write_text(f'url = "{shop.url}lamps?3"\n{MORE}{LIST}{PRICE}')
    [run] = await api.replay(file)
    assert 'now says "Load final more"' in run["reason"]


async def test_a_collect_with_no_links_reads_the_page_that_the_steps_led_to(shop, tmp_path):
    click = '[[step]]\ndo = "click"\non = { role = "link", name = "{{name}}" }\n'
    (file := tmp_path / "one.toml").write_text(
        f'url = "{shop.url}list?q=lamp"\n{click}[[step]]\ndo = "collect"\n{PRICE}'
    )
    [run] = await api.replay(file, {"name": "Model 1"})
    assert run["table"] == [{"url": f"{shop.url}item/lamp/1", "price": "4.25"}]


async def test_a_next_button_that_is_there_but_no_longer_fits_is_not_the_lists_end(shop, tmp_path):
    paged = SCRIPTED_LIST.replace("<button", "<p><span></span><button") % "Next"
    shop.pages["/lamps"] = paged.replace("++n", "(button.previousSibling.innerText = ++n)")
    turning = 'next = { role = "button", name = "Next", context = "1" }\n'
    (file := tmp_path / "lamps.toml").write_text(f'url = "{shop.url}lamps?3"\n{LIST}{turning}{PRICE}')
    [run] = await api.replay(file)
    assert run["status"] == "failed" and "in another context" in run["reason"]


async def test_pages_that_gave_no_cell_are_warned_of(shop, tmp_path):
    shop.pages["/lamps"] = "<ul><li><a href=/item/lamp/0>Model 0</a><li><a href=/gone>Model 1</a></ul>"
    (file := tmp_path / "lamps.toml").write_text(f'url = "{shop.url}lamps"\n{LIST}{PRICE}')
    done = await cachewatch("replay", file, "--json")
    assert (done.status, prices(json.loads(done.out))) == (0, ["3.50", None])
    assert f"1 of the table's 2 rows, the first for {shop.url}gone" in done.err


async def test_an_optional_field_that_is_mostly_null_is_warned_of(shop, tmp_path):
    file = tmp_path / "shop.toml"
    file.write_text(f"""url = "{shop.url}list?q=lamp"
        [[step]]
        do = "collect"
        list = {{ path = "ul > li > a" }}
        optional = ["price", "cost"]
        fields.price = [{{ label = "Price", path = "table > tr > td" }}]
        fields.cost = [{{ label = "Cost", path = "table > tr > td" }}]""")
    done = await cachewatch("replay", file)
    assert done.status == 0 and "cost is null in 3 of 3 rows" in done.err and "price is" not in done.err
