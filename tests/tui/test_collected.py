"""A run's table, wherever it is shown or handed on."""

import csv
import json
from io import StringIO

import pytest
from mcp import Client

from agent_core import api
from storage.database import default_path
from storage.writer import open_writer
from tests.support.dashboard import dashboard, press
from tests.support.in_process import assert_refused, cachewatch
from tests.support.records import a_run
from tui.mcp.server import build_server

ROWS = [
    {"url": f"http://shop.test/{n}", "name": f"=1+{n} [b]\x1b", "price": None if n == 2 else "007"}
    for n in range(1, 121)
]


@pytest.fixture
async def writer():
    async with open_writer(default_path()) as opened:
        opened.save(a_run(status="answered", answer="Done.", table_rows=ROWS))
        opened.save(a_run("bare", status="answered"))
        await opened.flush()
        yield opened


async def test_show_and_the_api(writer):
    shown = (await cachewatch("show", "run1")).out
    assert "120 rows with 1 null cell, of which these are the first 50" in shown and "\x1b" not in shown
    assert json.loads((await cachewatch("show", "run1", "--json")).out)["table"] == ROWS
    assert [(await api.get_run(run))["table"] for run in ("run1", "bare")] == [ROWS, None]


async def test_cells_stay_text_in_csv(writer):
    header, *rows = csv.reader(StringIO((await cachewatch("export", "run1", "--table")).out))
    assert (header, len(rows)) == (["url", "name", "price"], 120)
    assert [row[1:] for row in rows[:2]] == [["'=1+1 [b]�", "007"], ["'=1+2 [b]�", ""]]
    assert_refused(await cachewatch("export", "bare", "--table"), "has no table")
    assert_refused(await cachewatch("export", "run1", "--table", "--format", "jsonl"), "writes CSV")


async def test_mcp_gives_it_in_pages_as_untrusted(writer):
    async with Client(build_server(writer.database.path)) as client:
        run, last = [
            json.loads((await client.call_tool(tool, {"run": "run1", **more})).content[0].text)
            for tool, more in (("get_run", {}), ("get_table", {"offset": 100}))
        ]
    assert (run["table_rows"], len(run["untrusted"]["table"])) == (120, 50)
    assert [row["untrusted"]["url"] for row in last["rows"]] == [row["url"] for row in ROWS[100:]]


async def test_the_dashboard_shows_it(writer):
    async with dashboard(writer, run_ids=["run1"]) as pilot:
        await press(pilot, "T", "down", then=["120 rows with 1 null cell", "=1+1 [b]�", "price: null"])
        await press(pilot, "right", then=["url: http://shop.test/2"], without=["=1+1 [b]"])
