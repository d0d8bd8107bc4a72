"""A file of simulated runs in each released format, beside what that release's `show --json` printed."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from agent_core import api
from agent_core.agent.resuming import stored_spec
from agent_core.agent.runner import open_runner
from agent_core.agent.setup import prepare
from agent_core.config.settings import load_config
from agent_core.providers.registry import api_for
from agent_core.runs.spec import Capacity
from storage import queries
from storage.database import open_database
from storage.migrations import MIGRATIONS
from storage.records import Limits
from tests.support.command import cachewatch
from tests.support.rig import FINISH

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=sorted(FORMATS.glob("format-*.db")), ids=lambda path: path.stem)
def released(request):
    return request.param


@pytest.fixture
def copy(released, tmp_path):
    return shutil.copy(released, tmp_path / "runs.db")


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def holds(now, then):
    """Later releases may add keys, and nothing else."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


async def test_an_upgrade_keeps_every_row(copy):
    tables = [name for (name,) in rows(copy, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    before = {}
    for table in tables:
        columns = ", ".join(column[1] for column in rows(copy, f"PRAGMA table_info({table})"))
        query = f"SELECT {columns} FROM {table} ORDER BY {columns}"
        before[query] = rows(copy, query)
    async with open_database(copy):
        pass
    assert {query: rows(copy, query) for query in before} == before
    assert rows(copy, "PRAGMA user_version") == [(len(MIGRATIONS),)]


async def test_runs_read_as_they_did_and_every_request_is_whole(released, copy):
    printed = [json.loads(line) for line in released.with_suffix(".jsonl").read_text().splitlines()]
    assert [run["id"] for run in await api.list_runs(db=copy)] == [run["id"] for run in printed]
    for then in printed:
        assert holds(await api.get_run(then["id"], db=copy), then)
        for call in then["call_log"]:
            request = await api.get_request(then["id"], call["n"], db=copy)
            assert request["model"] == then["model"].partition(":")[2]


async def test_its_study_is_scored_and_its_runs_are_replayed(copy):
    (study,) = (await cachewatch("report", "format", "--json", "--db", copy)).objects
    assert {found["policy"]: found["correct"] for found in study["conditions"]} == {"batch-2:1": 0, "auto": 1}
    for run in await api.list_runs(db=copy):
        (replayed,) = (await cachewatch("whatif", run["id"], "--json", "--db", copy)).objects
        assert replayed["actual_usd"] == run["cost_usd"]


async def test_its_stopped_run_resumes_on_the_same_prefix(copy, rig, paper):
    box = await rig.serve([FINISH])
    (run,) = [run for run in await queries.search_runs(rig.database) if run.policy == "keep-all"]
    calls, more = run.calls, Limits(steps=10)
    spec = replace(stored_spec(run, more), base_url=box.base_url("anthropic"), history_budget=480_000)
    setup = prepare(spec, load_config())
    rig.runner = await rig.held.enter_async_context(open_runner(rig.writer, [setup], Capacity()))
    await rig.runner.resume(run, setup, more)
    run = await rig.ended(run)
    assert (run.status, run.calls, rig.refusals) == ("answered", calls + 1, [])
    reader = api_for("anthropic").prompt_reader()
    old, new = (
        [block.digest for block in reader.read(sent).blocks] for sent in (await rig.requests(run))[-2:]
    )
    assert new[: len(old)] == old
