import json
import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from agent_core.errors import SetupError
from storage.queries import RunFilter
from storage.records import Run
from storage.writer import open_writer
from tests.support.in_process import assert_refused, cachewatch
from tui.search import parse_search

NOW = 1_798_200_000.0
DAY = 86_400


def test_search_terms():
    midnight = datetime(2026, 12, 1).timestamp()
    assert parse_search('red Task:"two words" http://a date:2026-12-01', NOW) == RunFilter(
        ("red", "http://a"), task="two words", since=midnight, until=midnight + DAY
    )
    assert parse_search("since:3h model:", NOW) == RunFilter(since=NOW - 3 * 3600)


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
        ("cost>0.5", "unknown search term"),
        ("status=killed", "unknown search term"),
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
