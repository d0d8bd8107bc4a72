"""A run whose calls went to more than one model says so wherever it is shown."""

import csv
import os
from pathlib import Path

import pytest

from storage.writer import open_writer
from tests.support.dashboard import NOW, add_call, add_run, dashboard, make_call, press, sees
from tests.support.in_process import cachewatch

HAIKU, SONNET = "anthropic:claude-haiku-4-5", "anthropic:claude-sonnet-5-6"


@pytest.fixture
async def writer():
    async with open_writer(Path(os.environ["CACHEWATCH_DB"])) as writer:
        run = add_run(writer, "aaaa1111", calls=0, models={HAIKU: 1, SONNET: 2}, status="closed")
        for n, model in enumerate((HAIKU, SONNET, SONNET), 1):
            call = make_call(run, n, NOW)
            call.model = model
            add_call(writer, run, call)
        await writer.flush()
        yield writer


async def test_the_commands_name_each_model(writer):
    rows = csv.DictReader((await cachewatch("export", "aaaa", "--format", "csv")).out.splitlines())
    assert [row["model"] for row in rows] == [HAIKU, SONNET, SONNET]
    assert f"{SONNET} +1" in (await cachewatch("ls")).out
    assert f"{HAIKU} (1 call), {SONNET} (2 calls)" in (await cachewatch("show", "aaaa")).out


async def test_the_dashboard_names_each_model(writer):
    async with dashboard(writer, run_ids=["aaaa1111"], size=(200, 50)) as pilot:
        await sees(pilot, "claude-sonnet-5-6 +1")
        await press(pilot, "enter", then="claude-haiku-4-5")
