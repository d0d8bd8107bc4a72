from decimal import Decimal

import pytest

from storage import queries
from tests.support.dashboard import add_run, dashboard, paste, press, screen_text, sees, until

DAY = 86_400


@pytest.fixture
def past(writer):
    add_run(writer, "aaaa1111", "baseline", 20, task="Find boots", status="limit", age=9 * DAY)
    add_run(writer, "bbbb2222", "keep-all", 20, task="Find hats", status="answered", age=DAY, content=True)
    add_run(writer, "cccc3333", "tail", 2, task="Buy socks", status="failed", model="openai:gpt-6.1-sol")


async def lists(pilot, initials):
    def found():
        return "".join(run.id[0] for run in pilot.app.screen.table.rows)

    await until(lambda: found() == initials, found)


async def test_an_empty_history_says_what_to_do(writer):
    async with dashboard(writer, "h") as pilot:
        await sees(pilot, "No runs yet")
        await press(pilot, "enter", "d", "space", "escape", then="Nothing is running")


async def test_a_read_only_file_opens_past_runs_in_the_inspector_and_the_panes(writer, past):
    async with dashboard(writer, "h", read_only=True) as pilot:
        await sees(pilot, "3 runs", "read-only")
        await press(pilot, "down", "enter", then="Reading book 1.")
        await press(pilot, "escape", "d", then="This file is open read-only")
        await press(pilot, "b", then=["1 answered", "keep-all"], without=["History"])


async def test_search_narrows_as_it_is_typed_and_escape_clears_it(writer, past):
    async with dashboard(writer, "h") as pilot:
        await lists(pilot, "cba")
        await pilot.press("/", *"sock")
        await lists(pilot, "c")
        searches = {
            "FIND": "ba",
            "model:gpt": "c",
            "policy:base": "a",
            "status:ans,fail": "cb",
            "until:7d": "a",
            "cost<0.5 calls>2": "b",
        }
        for search, initials in searches.items():
            await paste(pilot, search)
            await lists(pilot, initials)
        await paste(pilot, "%")
        await press(pilot, "end", "/", then=["No run matches", "%/"])
        await paste(pilot, "since:soon")
        await sees(pilot, "'soon' is no date")
        await pilot.press("escape")
        await lists(pilot, "cba")


async def test_sorting_keeps_the_selected_run(writer, past):
    async with dashboard(writer, "h") as pilot:
        await lists(pilot, "cba")
        await press(pilot, "down", "o", then="cost ↓")
        await lists(pilot, "abc")
        await pilot.press("O")
        await lists(pilot, "cba")
        await press(pilot, "o", then="lost ↓")
        await lists(pilot, "acb")
        heading = screen_text(pilot.app).splitlines()[3]
        await pilot.click(offset=(heading.index("task"), 3))
        await lists(pilot, "cab")
        assert pilot.app.screen.selected.id == "bbbb2222"


async def test_marked_runs_are_overlaid_with_ratios_to_the_selected_one(writer, past):
    async with dashboard(writer, "h") as pilot:
        await lists(pilot, "cba")
        await press(pilot, "c", then="Mark 2 to 6 runs")
        await press(pilot, "down", "space", "space", "c", then=["Cost so far", "call 20", "1.00×", "4.13×"])
        await press(pilot, "down", then="0.24×")
        await press(pilot, "enter", then=["aaaa1111 · Find boots", "Call 1"])


async def test_a_narrow_comparison_names_the_models_where_they_differ(writer, past):
    async with dashboard(writer, "h", size=(80, 24)) as pilot:
        await lists(pilot, "cba")
        await press(pilot, "space", "space", "c", then=["Cost so far", "gpt-6.1-sol", "sonnet-5-6", "1.00×"])


async def test_delete_asks_first_and_spares_live_runs(writer, past):
    add_run(writer, "dddd4444", calls=1)
    async with dashboard(writer, "h") as pilot:
        await lists(pilot, "dcba")
        await press(pilot, "d", then="A live run cannot be deleted")
        await press(pilot, "down", "space", "space", "d", then="Delete 2 runs?")
        await pilot.press("y")
        await lists(pilot, "da")
    assert [run.id for run in await queries.search_runs(writer.database)] == ["dddd4444", "aaaa1111"]


async def test_rows_load_a_page_at_a_time(writer):
    for age in range(150):
        add_run(writer, f"{age:08}", calls=0, age=age, status="answered", cost=Decimal("0.01"))
    async with dashboard(writer, "h") as pilot:
        await sees(pilot, "150 runs", "$1.50 spent")
        assert len(pilot.app.screen.table.rows) == 100
        await pilot.press("end")
        await until(lambda: len(pilot.app.screen.table.rows) == 150)


async def test_the_first_screen_tells_of_past_runs(writer, past):
    async with dashboard(writer, size=(80, 24)) as pilot:
        await sees(pilot, "Nothing is running", "The last 7 days: 2 runs", "spent", "Find boots", "h  browse")
