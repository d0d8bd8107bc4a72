"""The command, the SDKs and Chromium together."""

import json
import os
import re
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site

from agent_core import api
from agent_core.sandbox.model import Call, Reply, Scripted
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.tasks import shop_reference, shop_task
from tests.support.command import KEYS, against, cachewatch
from tests.support.rig import HOSTED, SOL, SONNET

SQLITE_DOCS = Path("/usr/share/doc/sqlite3")


def ref(request, role_and_name):
    pages = (part.text for part in reversed(request.parts))
    return next(found[1] for page in pages if (found := re.search(rf"\[(\w+)\] {role_and_name}", page)))


async def test_45_steps_read_85_percent_from_cache_and_auto_costs_less():
    """On Claude this takes another minute, so bench_policies has that case."""
    async with Sandbox() as box:
        policies = ("--policy", "batch-20:1", "--policy", "auto")
        done = await cachewatch("run", shop_task(42), *against(box, SOL), *policies, "--json")
    batched, auto = done.objects
    assert (done.status, [entry.refused for entry in box.ledger if entry.refused]) == (0, [])
    assert (batched["calls"], auto["calls"], batched["simulated"]) == (45, 45, True)
    assert batched["cache_share"] >= 0.85
    assert auto["cost_usd"] <= 0.8 * batched["cost_usd"]
    for run in (batched, auto):
        assert all(fact in run["answer"] for row in shop_reference(42) for fact in row)
        assert run["drift"] is None
    for run, other in ((batched, auto), (auto, batched)):
        [guessed] = (await cachewatch("whatif", run["id"], "--json")).objects
        assert guessed["policies"][other["policy"]]["cost_usd"] == pytest.approx(other["cost_usd"], rel=0.05)


@pytest.mark.skipif(not (SQLITE_DOCS / "index.html").exists(), reason="needs Debian's sqlite3-doc")
async def test_the_loop_browses_a_real_site_and_the_record_reads_back():
    def reader(request):
        match sum(part.call is not None for part in request.parts):
            case 0:
                return Reply(calls=(Call("click", {"ref": ref(request, 'link "Documentation"')}),))
            case 1:
                return Reply(calls=(Call("navigate", {"url": str(site.make_url("/limits.html"))}),))
            case 2:
                return Reply(calls=(Call("read", {"find": "SQLITE_MAX_COLUMN is"}),))
        return Reply(re.search(r"SQLITE_MAX_COLUMN is (\d+)", request.news[0].text)[1])

    app = web.Application()
    app.router.add_static("/", SQLITE_DOCS)
    async with Site(app) as site, Sandbox(model=reader, keep_bodies=True) as box:
        start = site.make_url("/index.html")
        done = await cachewatch("run", "How many columns may a table have?", *against(box, SONNET, start))
    assert (done.status, done.out) == (0, "2000\n")
    assert "call 4:" in done.err

    [listed] = (await cachewatch("ls", "--json")).objects
    [shown] = (await cachewatch("show", listed["id"][:4], "--json")).objects
    assert shown == listed | {"call_log": shown["call_log"]}
    assert list(listed["tokens"]) == ["uncached", "cache_read", "cache_write", "output"]
    assert [(call["n"], call["pruned"], call["miss"]) for call in shown["call_log"]] == [
        (n, None, None) for n in (1, 2, 3, 4)
    ]
    assert sum(call["cost_usd"] for call in shown["call_log"]) == pytest.approx(listed["cost_usd"])
    sent = await cachewatch("show", listed["id"], "--request", 3)
    assert sent.out.strip() == json.dumps(box.ledger[2].body, separators=(",", ":"))
    [guessed] = (await cachewatch("whatif", listed["id"], "--json")).objects
    assert guessed["policies"]["auto"]["cost_usd"] == pytest.approx(guessed["actual_usd"], rel=0.05)


async def test_b8_a_secret_that_a_form_echoes_is_nowhere(tmp_path):
    secret, received = "p@ss wörd/1&2", []

    async def form(request):
        received.extend(request.query.values())
        echoed = "".join(f"<p>Hello {value}</p>" for value in request.query.values())
        page = f"<title>{echoed}</title><form><input name=q aria-label=Word></form>{echoed}"
        response = web.Response(text=page, content_type="text/html")
        response.set_cookie("last", quote_plus(request.query.get("q", "none")))
        return response

    def typist(request):
        if len(request.parts) > 3:
            return Reply(request.news[0].text)
        return Reply(
            calls=(Call("type", {"ref": ref(request, "textbox"), "text": "{{WORD}}", "submit": True}),)
        )

    app = web.Application()
    app.router.add_get("/", form)
    async with Site(app) as site, Sandbox(model=typist, keep_bodies=True) as box:
        options = (*against(box, SOL, site.make_url("/")), "--secret", "WORD", "--json")
        done = await cachewatch("run", f"Type {secret}.", *options, env=KEYS | {"WORD": secret})
    assert received == [secret]
    assert "Hello {{WORD}}" in done.objects[0]["answer"]

    exported = await cachewatch("export", done.objects[0]["id"])
    assert exported.status == 0
    texts = [done.out, done.err, exported.out, *(json.dumps(entry.body) for entry in box.ledger)]
    everything = "".join(texts).encode() + all_stored(Path(os.environ["CACHEWATCH_DB"]))
    assert b"Hello {{WORD}}" in everything
    for form_of_it in (secret, quote_plus(secret), json.dumps(secret)[1:-1], *KEYS.values()):
        assert form_of_it.encode() not in everything


async def test_a_download_is_saved_beside_the_database():
    async def page(_):
        return web.Response(
            text='<a href="data:text/csv,a,b" download=a.csv>Get</a>', content_type="text/html"
        )

    app = web.Application()
    app.router.add_get("/", page)
    async with Site(app) as site, Sandbox(model=Scripted([Call("click", {"ref": "e1"}), "Saved."])) as box:
        [run] = (await cachewatch("run", "Get it.", *against(box, SOL, site.make_url("/")), "--json")).objects
    assert (
        Path(os.environ["CACHEWATCH_DB"]).with_name("downloads").joinpath(run["id"], "a.csv").read_text()
        == "a,b"
    )


async def test_a_file_of_tasks_runs_each_from_its_own_page(tmp_path):
    def echo(request):
        return Reply(f"{request.parts[0].text} {re.search(r'/page/.|/book/....', request.parts[1].text)[0]}")

    async with Sandbox(model=echo) as box:
        tasks = tmp_path / "tasks.txt"
        tasks.write_text(f"\ufeff# two tasks\r\nFirst\r\n\r\n{box.url}/book/0003\tSecond\r\n", newline="")
        done = await cachewatch("run", "--tasks", tasks, *against(box, SOL, f"{box.url}/page/2"), "--json")
    assert [run["answer"] for run in done.objects] == ["First /page/2", "Second /book/0003"]


async def test_the_demo_needs_no_key_and_its_runs_go_again():
    done = await cachewatch("demo", "--books", 4, "--json", env={})
    baseline, history_only, batched, collecting, drifting = done.objects
    assert done.status == 0
    assert all(run["simulated"] for run in done.objects)
    assert batched["cost_usd"] < baseline["cost_usd"] < history_only["cost_usd"]
    assert (collecting["policy"], collecting["calls"], baseline["table"]) == ("auto", 3, None)
    assert [row["UPC"] for row in collecting["table"]] == [row[2] for row in shop_reference(4)[1:]]
    assert collecting["answer"].splitlines()[-3:] == baseline["answer"].splitlines()[-3:]
    assert (drifting["status"], bool(drifting["drift"])) == ("limit", True)

    [resumed] = (await cachewatch("resume", drifting["id"], "--max-steps", 19, "--json", env={})).objects
    assert (resumed["id"], resumed["calls"]) == (drifting["id"], 19)
    [again] = (await cachewatch("rerun", baseline["id"], "--policy", "tail", "--json", env={})).objects
    assert (again["policy"], again["answer"]) == ("tail", baseline["answer"])


async def test_the_python_api_starts_runs_and_reads_them(monkeypatch, tmp_path):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    db = str(tmp_path / "api.db")
    assert await api.list_runs(db=db) == []
    async with Sandbox(model=Scripted(["Fine."])) as box:
        urls = [box.base_url(model.partition(":")[0]) for model in HOSTED]
        jobs = [
            api.Job("Look.", model=m, base_url=url, max_cost=0.5) for m, url in zip(HOSTED, urls, strict=True)
        ]
        runs = await api.run(*jobs, db=db)
    assert [run["answer"] for run in runs] == ["Fine.", "Fine."]
    assert await api.list_runs(db=db) == runs[::-1]
    await api.kill(runs[0]["id"], db=db)
    assert (await api.get_run(runs[0]["id"], db=db))["status"] == "answered"
    assert (await api.get_request(runs[1]["id"], 1, db=db))["model"] == "gpt-6.1-sol"
    with pytest.raises(api.SetupError, match="step limit"):
        await api.run(api.Job("Look.", model=SOL, max_steps=0), db=db)
    with pytest.raises(api.StorageError, match="no run"):
        await api.get_run("nothing", db=db)


@pytest.mark.parametrize(
    ("cache", "status", "words"), [("on", 0, "ok      cache"), ("off", 1, "call 2 read 0")]
)
async def test_doctor_confirms_that_the_cache_hits(cache, status, words):
    async with Sandbox(model=Scripted(["ok"]), cache=cache) as box:
        done = await cachewatch("doctor", "--cache-check", *against(box, SONNET)[:4])
    assert (done.status, len(box.ledger)) == (status, 3 - status)
    assert words in done.out
    assert "simulated" in done.out


def all_stored(db):
    """The file, its side files, and its blobs as they read once unpacked."""
    with closing(sqlite3.connect(db)) as connection:
        blobs = connection.execute("SELECT data FROM blobs WHERE compressed").fetchall()
    files = [path.read_bytes() for path in db.parent.glob(f"{db.name}*")]
    return b"".join([*files, *(zlib.decompress(data) for (data,) in blobs)])
