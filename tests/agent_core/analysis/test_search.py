import json
import os
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from agent_core.analysis.search import parse_search
from agent_core.errors import SetupError
from storage import queries
from storage.queries import RunFilter
from storage.records import Run, Tokens
from storage.writer import open_writer
from tests.support.in_process import assert_refused, cachewatch

NOW = 1_798_200_000.0
DAY = 86_400


def test_search_terms():
    midnight = datetime(2026, 12, 1).timestamp()
    assert parse_search('red Task:"two words" http://a date:2026-12-01', NOW) == RunFilter(
        ("red", "http://a"), task="two words", since=midnight, until=midnight + DAY
    )
    assert parse_search("since:3h", NOW) == RunFilter(since=NOW - 3 * 3600)


def test_names_with_a_colon_and_quoted_text_are_words():
    words = ("batch-20:1", "openai:gpt-6.1-sol", "note:this")
    assert parse_search('batch-20:1 openai:gpt-6.1-sol "note:this"', NOW) == RunFilter(words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("status:done", "is no status"),
        ("date:2026-13-01", "is no date"),
        ("until:9999-12-31", "is no date"),
        ("x" * 501, "at most 500"),
        ("modle:haiku", "unknown search term 'modle:haiku'"),
        ("price>0.5", "unknown search term"),
        ("model:", "needs a value"),
        ("status:,", "needs a value"),
        ("cost>", "try cost>0.5"),
        ("cost:0.5", "try cost>0.5"),
        ("cost>0,5", "no comparison"),
        ("cost>nan", "no comparison"),
        ("calls>5m", "try calls>=20"),
        ("status=killed", "unknown search term"),
        ("-status:failed", "unknown search term"),
        ("!tag:team", "unknown search term"),
        ("cost≥1", "try cost>0.5"),
        ("model:haiku,sonnet", "takes one name"),
        ("model:a model:b", "repeats"),
        ("since:7d date:today", "repeats"),
    ],
)
def test_a_bad_search_is_refused(text, words):
    with pytest.raises(SetupError, match=words):
        parse_search(text, NOW)


async def test_ls_takes_the_same_terms():
    now, killed = time.time(), {"status": "killed", "reason": "killed by the user"}
    async with open_writer(Path(os.environ["CACHEWATCH_DB"])) as writer:
        writer.save(Run("new", "red boots", "anthropic:claude-haiku-4-5", "auto", now, **killed))
        writer.save(Run("old", "boots, red", "openai:gpt-6.1-sol", "auto", now - 9 * DAY, status="answered"))
    for terms in (
        ["since:7d"],
        ["status:killed", "model:haiku"],
        ["status:killed model:haiku"],
        ["red boots"],
        ["task:red boots"],
    ):
        assert json.loads((await cachewatch("ls", "--json", *terms)).out)["id"] == "new"
    assert_refused(await cachewatch("ls", "modle:haiku"), "unknown search term")
    assert (await cachewatch("show", "new")).out.startswith("new auto: killed by the user; 0 calls")


async def listed(*terms):
    return [json.loads(line)["id"] for line in (await cachewatch("ls", "--json", *terms)).out.splitlines()]


@pytest.fixture
async def fleet():
    async with open_writer(Path(os.environ["CACHEWATCH_DB"])) as writer:
        for age, (run_id, fields) in enumerate(FLEET.items()):
            defaults = {"task": "t", "model": "openai:gpt", "policy": "auto", "status": "answered"}
            writer.save(Run(run_id, created_at=NOW - age, **defaults | fields))
        await writer.flush()
        yield writer.database


FLEET = {
    "dear": {
        "cost": Decimal("12.5"),
        "wasted": Decimal(2),
        "calls": 30,
        "tokens": Tokens(200_000, 100_000, cache_reported=True),
        "tags": {"team": "Night Shift", "env": "ci"},
        "models": {"openai:gpt": 1, "anthropic:claude-haiku": 29},
    },
    "cheap": {
        "task": "Open localhost:8000/?q=1 at time:10am, price>5",
        "cost": Decimal("0.5"),
        "tokens": Tokens(100, 900, cache_reported=True),
        "active_seconds": 400,
        "tags": {"team": "ops"},
        "spec": {"client": "browser-use"},
    },
    "unpriced": {"cost": None, "tokens": Tokens(50), "status": "running", "activity": "idle"},
    "demo": {"cost": Decimal("0.25"), "simulated": True},
}


async def test_comparisons_tags_and_states(fleet):
    for terms, found in {
        ("cost>0.5",): ["dear"],
        ("cost > 0.5",): ["dear"],
        ("cost", "<", "9", "time >5m"): ["cheap"],
        ('"cost > 0.5"',): [],
        ("cost>=$0.5", "cost<9"): ["cheap"],
        ("cost<1",): ["cheap", "demo"],  # an unknown cost is not zero
        ("lost>1 calls=30 tokens>=300k",): ["dear"],
        ("tokens=1,000",): ["cheap"],
        ("cache<50%",): ["dear"],
        ("cache>0.5",): ["cheap"],
        ("time>5m",): ["cheap"],
        ("tag:team",): ["dear", "cheap"],
        ("tag:team=op",): [],
        ("tag:team=night shift", "tag:env=ci"): ["dear"],
        ("model:haiku",): ["dear"],
        ("status:idle",): ["unpriced"],
        ("idle",): ["unpriced"],  # whatever a row shows can be searched for
        ("haiku",): ["dear"],
        ("browser-use",): ["cheap"],
        ("policy:browser",): ["cheap"],
    }.items():
        assert await listed(*terms) == found, terms


async def test_text_that_a_run_holds_is_found_though_it_looks_like_a_term(fleet):
    for word in ("localhost:8000", "q=1", "time:10am", "price>5", "Open localhost:8000"):
        assert await listed(word) == ["cheap"]
    assert_refused(await cachewatch("ls", "localhost:8000", "price>6"), "unknown search term 'price>6'")


async def test_totals_keep_simulated_and_unknown_costs_apart(fleet):
    assert await queries.totals(fleet) == [
        queries.Total(False, 3, Decimal(13), 1, False, Decimal(2)),
        queries.Total(True, 1, Decimal("0.25"), 0, False, Decimal(0)),
    ]
    ascending = await queries.sorted_ids(fleet, RunFilter(among=("unpriced", "dear", "cheap")), "cost", False)
    assert ascending == ["cheap", "dear", "unpriced"]
