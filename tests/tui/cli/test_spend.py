"""`spend`, with the API and `export`, over one small record whose sums are known."""

import csv
import json
import os
import time
from datetime import datetime
from decimal import Decimal

import pytest

from agent_core import api
from storage.database import default_path
from storage.records import Call, Miss
from storage.writer import open_writer
from tests.support.in_process import assert_refused, cachewatch
from tests.support.records import a_run

BIG, SMALL, LOCAL = "openai:big", "openai:small", "compatible:local"
FORMULA = "=1+1 [red]"


def missed(cause, wasted):
    return Miss(cause, "messages[0]", wasted and Decimal(wasted), 1000)


def save(writer, run_id, *calls, **fields):
    """Each call is its local time in December 2026, its model, its cost, and any other fields."""
    run = a_run(run_id, calls=len(calls), **fields)
    for n, (when, model, cost, *more) in enumerate(calls, 1):
        at = datetime.strptime(f"2026-12-{when}", "%Y-%m-%d %H:%M").timestamp()
        run.created_at = min(run.created_at, at)
        writer.save(Call(run_id, n, at, state="done", model=model, cost=cost and Decimal(cost), **dict(more)))
    writer.save(run)


@pytest.fixture(autouse=True)
async def record(apart_from_the_user):
    before, os.environ["TZ"] = os.environ.get("TZ"), "NPT-5:45"
    time.tzset()
    async with open_writer(default_path()) as writer:
        late = ("02 00:00", SMALL, "0.2", ("miss", missed("expired", "0.05")))
        save(writer, "overnight", ("01 23:59", BIG, "0.1"), late, tags={"team": "ops", "größe": "L"})
        save(
            writer, "second", ("02 12:00", BIG, "1", ("miss", missed("pruned", "0.5"))), tags={"team": "ops"}
        )
        save(writer, "untagged", ("03 09:00", None, "4"), model=BIG)
        save(writer, "demo", ("02 12:00", BIG, "100"), simulated=True, tags={"team": "ops"})
        save(writer, "replay", created_at=datetime(2026, 12, 2, 8).timestamp())
        await writer.flush()
        yield writer
    os.environ.update(TZ=before) if before else os.environ.pop("TZ")
    time.tzset()


async def groups(*arguments):
    done = await cachewatch("spend", "--json", *arguments)
    assert done.status == 0, done.err
    return [tuple(json.loads(line).values()) for line in done.out.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", [(BIG, 3, 3, 5.1, 0.5), (SMALL, 1, 1, 0.2, 0.05)]),
        (
            "--by day",
            [("2026-12-01", 1, 1, 0.1, 0), ("2026-12-02", 2, 2, 1.2, 0.55), ("2026-12-03", 1, 1, 4, 0)],
        ),
        ("--by cause", [("pruned", 1, 1, 1, 0.5), ("expired", 1, 1, 0.2, 0.05), (None, 2, 2, 4.1, 0)]),
        ("--by tag:team", [(None, 1, 1, 4, 0), ("ops", 2, 3, 1.3, 0.55)]),
        ("--by tag:größe tag:größe", [("L", 1, 2, 0.3, 0.05)]),
        ("--since 2026-12-02 --until 2026-12-02", [(BIG, 1, 1, 1, 0.5), (SMALL, 1, 1, 0.2, 0.05)]),
        ("--by tag:team tag:team=ops model:SMALL", [("ops", 1, 1, 0.2, 0.05)]),
        ("--simulated", [(BIG, 1, 1, 100, 0, True)]),
        ("--until 2026-11-30", []),
    ],
)
async def test_each_call_counts_by_its_own_time_and_model(arguments, expected):
    assert await groups(*arguments.split()) == expected


async def test_the_api_gives_the_same_groups():
    found = await api.get_spend(by="tag:team", search="tag:team since:2026-12-02")
    assert found == [{"group": "ops", "runs": 2, "calls": 2, "cost_usd": 1.2, "wasted_usd": 0.55}]


async def test_the_table_counts_a_run_once_and_says_what_it_leaves_out():
    lines = [" ".join(line.split()) for line in (await cachewatch("spend")).out.splitlines()]
    assert lines == [
        "MODEL RUNS CALLS COST SHARE WASTED",
        "openai:big 3 3 $5.10 96% $0.500",
        "openai:small 1 1 $0.200 4% $0.0500",
        "Total 3 4 $5.30 100% $0.550",
        "Left out: 1 simulated run. --simulated shows those.",
    ]


async def test_unknown_is_not_zero_and_an_estimate_says_so(record):
    calls = ("05 10:00", LOCAL, None), ("05 11:00", BIG, "2", ("estimated", True))
    save(record, "mixed", *calls, tags={"team": FORMULA})
    await record.flush()
    options = ("--by", "tag:team", "--since", "2026-12-05")
    assert await groups(*options) == [(FORMULA, 1, 2, None, None, 1, 2, True)]
    table = (await cachewatch("spend", *options)).out
    assert "≥~$2.00" in table and "The cost of 1 call is unknown" in table
    [row] = csv.DictReader((await cachewatch("spend", "--csv", *options)).out.splitlines())
    assert (row["group"], row["cost_usd"], row["known_cost_usd"]) == (f"'{FORMULA}", "", "2.0")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("spend --by team", "model, day, cause or tag:KEY"),
        ("spend --by tag:", "model, day, cause or tag:KEY"),
        ("spend --by tag --db nowhere.db", "model, day, cause or tag:KEY"),
        ("spend --since soon", "is no date"),
        ("spend --since 2026-12-03 --until 2026-12-02", "is later than"),
        ("spend tga:team", "unknown search term"),
        ("spend --json --csv", "not both"),
        ("export", "give either"),
        ("export overnight --since 7d", "give either"),
    ],
)
async def test_a_mistake_is_refused(arguments, words):
    assert_refused(await cachewatch(*arguments.split()), words)


async def test_exports_of_two_ranges_share_no_call():
    async def rows(*dates):
        done = await cachewatch("export", "--format", "csv", *dates)
        return [(row["run"], row["call"], row["tags"]) for row in csv.DictReader(done.out.splitlines())]

    tags = '{"team": "ops", "größe": "L"}'
    assert await rows("--until", "2026-12-01") == [("overnight", "1", tags)]
    second_day = ("--since", "2026-12-02", "--until", "2026-12-02")
    found = await rows(*second_day)
    assert found[:2] == [("overnight", "2", tags), ("replay", "", "")] and len(found) == 4
    lines = map(json.loads, (await cachewatch("export", *second_day)).out.splitlines())
    assert sorted(line["cost_usd"] for line in lines if line["type"] == "call") == [0.2, 1, 100]


async def test_a_database_of_a_range_holds_its_runs_whole(tmp_path):
    done = await cachewatch("export", "--until", "2026-12-01", "-o", tmp_path / "part.db")
    assert "Wrote 1 run " in done.err
    assert await groups("--by", "tag:team", "--db", tmp_path / "part.db") == [("ops", 1, 2, 0.3, 0.05)]
