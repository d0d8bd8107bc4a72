from decimal import Decimal
from typing import get_args

import pytest

from storage import queries
from storage.queries import NotFound, RunFilter
from storage.records import Study, Tokens
from tests.support.records import a_run, save_step


def cached(share):
    return Tokens(100 - share, share, cache_reported=True)


@pytest.fixture
async def three(writer, reader):
    for run in (
        a_run("a", task="Straße 100%", created_at=1, cost=Decimal(9), tokens=cached(90), study_id="s1"),
        a_run("ab", task="buy\x00 ÉCLAIRS", created_at=2, cost=Decimal(10), tokens=cached(5), policy="tail"),
        a_run("c1", task="it's a_b", created_at=3, cost=None, model="anthropic:claude", status="killed"),
    ):
        writer.save(run)
    await writer.flush()
    return reader


async def ids(database, *wanted, **options):
    return [run.id for run in await queries.search_runs(database, *wanted, **options)]


async def test_each_filter_finds_its_runs(three):
    for wanted, found in [
        (RunFilter(), ["c1", "ab", "a"]),
        (RunFilter(("STRASSE",)), ["a"]),
        (RunFilter(("éclairs", "TAIL")), ["ab"]),
        (RunFilter(("éclairs", "killed")), []),
        (RunFilter(("%",)), ["a"]),
        (RunFilter(task="_"), ["c1"]),
        (RunFilter(task="'"), ["c1"]),
        (RunFilter(task="\ud800"), []),
        (RunFilter(model="Claude"), ["c1"]),
        (RunFilter(policy="keep"), ["c1", "a"]),
        (RunFilter(statuses=("killed", "failed")), ["c1"]),
        (RunFilter(since=2, until=3), ["ab"]),
        (RunFilter(study_id="s1"), ["a"]),
    ]:
        assert await ids(three, wanted) == found, wanted


async def test_figures_sort_as_numbers_with_the_unknown_below_all(three):
    assert await ids(three, sort="cost") == ["ab", "a", "c1"]
    assert await ids(three, sort="cache") == ["a", "ab", "c1"]
    assert await ids(three, sort="task", descending=False) == ["ab", "c1", "a"]


async def test_pages_neither_skip_nor_repeat_runs_that_tie(writer, reader):
    for n in range(30):
        writer.save(a_run(f"run{n * 7 % 30}"))
    await writer.flush()
    for sort in get_args(queries.SortKey):
        pages = [await ids(reader, sort=sort, limit=7, offset=offset) for offset in range(0, 30, 7)]
        assert [run_id for page in pages for run_id in page] == await ids(reader, sort=sort)


async def test_a_run_is_found_by_its_id_or_a_start_that_is_its_own(writer, three):
    assert [(await queries.find_run(three, start)).id for start in ("a", "ab", "c")] == ["a", "ab", "c1"]
    for absent in ("", "%", "_", "zz", "\ud800"):
        with pytest.raises(NotFound, match="there is no run"):
            await queries.find_run(three, absent)
    writer.save(a_run("c2"))
    await writer.flush()
    with pytest.raises(NotFound, match="more than one run"):
        await queries.find_run(three, "c")


async def test_an_id_may_be_a_runs_or_a_studys(writer, three):
    writer.save(study := Study("c2", "Books", 1.0, {}))
    await writer.flush()
    assert await queries.find_run_or_study(three, "c2") == study
    assert await queries.find_run_or_study(three, "a") == await queries.find_run(three, "a")
    with pytest.raises(NotFound, match="more than one run or study"):
        await queries.find_run_or_study(three, "c")


async def test_studies_are_listed_newest_first_and_found_by_a_start(writer, reader):
    writer.save(Study("old1", "Old", 1.0, {}))
    writer.save(Study("new1", "New", 2.0, {}))
    await writer.flush()
    assert [study.name for study in await queries.studies(reader)] == ["New", "Old"]
    assert await queries.studies(reader, limit=1, offset=1) == [await queries.find_study(reader, "ol")]


async def test_calls_actions_and_screenshots_are_found_by_number(writer, reader):
    run = a_run()
    for screenshot in (None, b"jpeg", None):
        save_step(writer, run, page="Books", screenshot=screenshot)
    await writer.flush()
    assert await queries.calls(reader, run.id, first=2, limit=1) == [await queries.find_call(reader, run, 2)]
    assert [action.call for action in await queries.actions(reader, run.id, 3)] == [3]
    assert (await queries.last_screenshot(reader, run.id, 3)).call == 2
    assert await queries.last_screenshot(reader, run.id, 1) is None
    for n in (0, -1, 4, 10**30):
        with pytest.raises(NotFound, match="it made 3"):
            await queries.find_call(reader, run, n)
