"""A file of simulated runs in each released format, beside what that release's `show --json` printed."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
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
from tests.support.in_process import cachewatch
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


def test_every_format_has_a_file():
    assert {path.stem for path in FORMATS.glob("*.db")} == {f"format-{n + 1}" for n in range(len(MIGRATIONS))}


async def test_a_released_step_was_not_edited(copy, tmp_path):
    for path in (copy, new := tmp_path / "new.db"):
        async with open_database(path):
            pass
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert rows(copy, schema) == rows(new, schema)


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
    study = json.loads((await cachewatch("report", "format", "--json", "--db", copy)).out)
    assert study["conditions"]
    assert all(found["correct"] == (found["policy"] == "auto") for found in study["conditions"])
    for run in await api.list_runs(db=copy):
        if run["calls"]:
            replayed = json.loads((await cachewatch("whatif", run["id"], "--json", "--db", copy)).out)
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


@pytest.mark.parametrize(
    ("status", "reason", "kind", "limit"),
    [
        ("answered", None, "answered", None),
        ("limit", "reached the step limit of 1,200", "step_limit", "1200"),
        ("limit", "reached the token limit of 50,000,000", "token_limit", "50000000"),
        ("limit", "reached the cost limit of $0.50", "cost_limit", "0.5"),
        ("limit", "reached the time limit of 2.5 s", "time_limit", "2.5"),
        ("limit", "reached the total cost limit of $25", "total_cost_limit", "25"),
        ("limit", "a cost limit cannot be held, since the model has no prices", "unpriced", None),
        ("killed", "killed by the user", "killed", None),
        ("killed", "killed by the user, with the rest of its study", "study_killed", None),
        ("killed", "drift: the same click 4 times in a row", "drift", None),
        ("failed", "HTTP 400: you reached the token limit of your plan", "failed", None),
        ("closed", "the proxy was stopped", "closed", None),
    ],
)
async def test_format_1_gets_the_kind_of_each_stop_from_its_words(tmp_path, status, reason, kind, limit):
    copy = shutil.copy(FORMATS / "format-1.db", tmp_path / "runs.db")
    with closing(sqlite3.connect(copy)) as connection, connection:
        connection.execute("UPDATE runs SET status = ?, reason = ?", (status, reason))
    async with open_database(copy) as database:
        stops = {(run.stop_kind, run.stop_limit) for run in await queries.search_runs(database)}
    assert stops == {(kind, limit and Decimal(limit))}


async def test_format_2_gives_a_routine_and_spend_by_tag(tmp_path):
    path = FORMATS / "format-2.db"
    runs = await api.list_runs(db=path)
    (collected,) = [run for run in runs if run["table"] and run["calls"]]
    await api.save(collected["id"], routine := tmp_path / "books.toml", db=path)
    assert "UPC" in routine.read_text(encoding="utf-8")
    groups = await api.get_spend(by="tag:team", simulated=True, db=path)
    assert {one["group"]: one["cost_usd"] for one in groups}["ops"] == collected["cost_usd"]
