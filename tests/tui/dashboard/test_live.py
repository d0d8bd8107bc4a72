from dataclasses import replace
from decimal import Decimal

from storage.database import StorageError
from storage.records import Call, Tokens
from storage.writer import open_writer
from tests.support.dashboard import (
    NOW,
    add_call,
    add_four,
    add_run,
    dashboard,
    orders,
    paste,
    press,
    sees,
    until,
)
from tui.dashboard import labels
from tui.dashboard.screens.compare import CompareScreen
from tui.dashboard.theme import MUTED


def selected(pilot):
    return pilot.app.screen.selected.id


async def test_four_runs_fit_a_small_terminal_with_totals_and_the_drifting_one_marked(writer):
    add_four(writer)
    async with dashboard(writer, size=(80, 24)) as pilot:
        await sees(pilot, "click e12", "shop.example", "90% cached", "30/100", "× unmarked", "written")
        text = await sees(pilot, "1 DRIFTING", "4 running", "$5.74 simulated", "DRIFT  the same click", "▼")
        assert text.count(" simulated · ") == 5  # the total, and each pane


async def test_a_pane_says_what_auto_chose_and_what_no_cache_would_cost(writer):
    add_run(writer, "aaaa1111", "auto", 28, choice="tail: this model does not bind thinking")
    async with dashboard(writer) as pilot:
        await sees(pilot, "tail: this model does not bind thinking", "$2.03 with no cache", "$0.389 spent")
        await sees(pilot, "k kill", without=["/ search", "o sort"])  # of no use for one run


async def test_runs_and_calls_appear_as_they_are_recorded(writer):
    async with dashboard(writer) as pilot:
        await sees(pilot, "Nothing is running")
        run = add_run(writer, "aaaa1111", calls=0)
        await sees(pilot, "Waiting for the first call")
        writer.save(Call(run.id, 1, NOW, tokens=Tokens(3500), estimated=True))
        await sees(pilot, "┊")
        add_call(writer, run)
        await sees(pilot, "3.5k written", without=["┊"])
        run.status, run.answer = "answered", "Thirty-two books"
        run.table_rows = [{"url": "http://shop.example/1"}]
        writer.save(run)
        await sees(pilot, "✓ answered  Thirty-two books · a table of 1 row")
        await press(pilot, "x", then="Nothing is running")


async def test_arrows_move_over_the_grid_and_w_tours_the_worst_runs(writer):
    add_four(writer)
    async with dashboard(writer) as pilot:
        route = {"right": "bbbb2222", "down": "dddd4444", "left": "cccc3333", "up": "aaaa1111"}
        for key, run_id in [*route.items(), ("w", "dddd4444"), ("w", "bbbb2222"), ("w", "aaaa1111")]:
            await pilot.press(key)
            await until(lambda run_id=run_id: selected(pilot) == run_id, lambda: selected(pilot))


async def test_the_selection_follows_the_run_when_others_come_and_go(writer):
    first = add_run(writer, "aaaa1111", age=2)
    add_run(writer, "bbbb2222", age=1)
    async with dashboard(writer, "right") as pilot:
        first.status = "killed"
        writer.save(first)
        for number in range(12):
            add_run(writer, f"new{number:05}", age=100)
        await sees(pilot, "13 running", "1 killed", "status")
        await press(pilot, "x", without=["killed"])
        assert selected(pilot) == "bbbb2222"


async def test_a_figure_that_stood_on_no_page_is_pointed_out_but_is_no_warning(writer):
    run = add_run(writer, "aaaa1111", status="answered", answer="In all £942.24", unverified=["£942.24"])
    assert [note.spans[0].style for note in labels.alerts(run, NOW)] == [MUTED]
    async with dashboard(writer, run_ids=[run.id]) as pilot:
        await sees(pilot, "computed or unverified: £942.24")


async def test_a_killed_run_says_so_once(writer):
    run = add_run(writer, "aaaa1111")
    async with dashboard(writer) as pilot:
        run.status, run.reason = "killed", "killed by the user"
        writer.save(run)
        await sees(pilot, "killed  by the user")


async def test_many_runs_make_a_table_and_v_switches_to_panes(writer):
    for number in range(40):
        add_run(writer, f"run{number:05}", age=100 - number)
    async with dashboard(writer) as pilot:
        await sees(pilot, "status", "run00005")
        pilot.app.screen.table.action_move(1)  # the pane follows at once, to be painted in the same frame
        assert pilot.app.screen.query_one("Preview RunPane").trace.run.id == "run00001"
        await press(pilot, "end", then="run00038", without=["run00005"])
        await press(pilot, "v", then="run00039", without=["status"])
        assert selected(pilot) == "run00039"


async def test_a_dead_runners_runs_read_interrupted(writer):
    async with dashboard(writer) as pilot:
        async with open_writer(writer.database.path) as other:
            add_run(other, "aaaa1111")
            await sees(pilot, "1 running")
        await sees(pilot, "◌ interrupted", "u resume")
        await sees(pilot, "k kill")  # its runner may only be suspended


async def test_simulated_dollars_are_never_added_to_real_ones_nor_unknown_read_as_zero(writer):
    for run_id, cost, simulated in (("a", Decimal(1), False), ("b", Decimal(2), True), ("c", None, False)):
        add_run(writer, run_id, calls=0, cost=cost, simulated=simulated)
    async with dashboard(writer) as pilot:
        await sees(pilot, "$1.00 + unknown spent · $2.00 simulated")


async def test_m8_a_server_without_cache_counters_reads_not_reported(writer):
    run = add_run(writer, "aaaa1111", calls=0)
    call = Call(run.id, 1, NOW, state="done", tokens=Tokens(5000, output=20), cost=Decimal("0.01"))
    add_call(writer, run, call)
    add_call(writer, run, replace(call, n=2))
    async with dashboard(writer) as pilot:
        for key, place in (("home", "1 running"), ("v", "status"), ("enter", "Call 2"), ("2", "Time")):
            await press(pilot, key, then=[place, "not reported"], without=[" 0% cached", " 0 read"])
        await press(pilot, "escape", "h", then=["History", "not reported"], without=[" 0% cached"])


async def test_a_record_that_cannot_be_read_is_said_and_the_view_recovers(writer, monkeypatch):
    async def fail():
        raise StorageError("the database is locked by another program")

    async with dashboard(writer) as pilot:
        with monkeypatch.context() as patch:
            patch.setattr(pilot.app.store, "poll", fail)
            await sees(pilot, "is locked by another program")
        add_run(writer, "aaaa1111")
        await sees(pilot, "1 running", without=["locked"])


async def test_help_theme_and_palette(writer):
    add_four(writer)
    async with dashboard(writer, size=(130, 50)) as pilot:
        await press(pilot, "?", then=["Kill every live run", "Read from cache", "Overlay the marked runs"])
        await press(pilot, "escape", "t", without=["Help"])
        await until(lambda: not pilot.app.current_theme.dark)
        await press(pilot, "ctrl+p", then="Change the run's limits")
        await press(pilot, *"worst", then="Jump to the worst run", without=["Change the run's limits"])
        await press(pilot, "enter", without=["Jump to the worst run"])
        await until(lambda: selected(pilot) == "dddd4444")


async def test_no_screen_breaks_in_a_tiny_terminal(writer):
    add_four(writer)
    async with dashboard(writer, size=(12, 5)) as pilot:
        await pilot.press("v", "enter", "2", "escape", "h")
        await until(lambda: len(pilot.app.screen.table.rows) == 4)
        await pilot.press("space", "space", "c")
        await until(lambda: isinstance(pilot.app.screen, CompareScreen))
        await pilot.press("escape", "escape")
        await pilot.resize_terminal(80, 24)
        await sees(pilot, "4 running", "dddd4444")


def add_proxied(writer):
    for number in range(12):
        fields = {
            "task": f"invoice {number}",
            "tags": {"team": "ops" if number < 2 else "web"},
            "age": -number,
        }
        activity = "idle" if number % 3 else "thinking"
        add_run(writer, f"run{number:05}", "proxied", 1, source="proxy", activity=activity, **fields)


async def test_a_narrow_table_tells_proxied_runs_apart_and_counts_the_idle_ones(writer):
    add_proxied(writer)
    async with dashboard(writer, size=(80, 24)) as pilot:
        text = await sees(pilot, "4 running  8 idle")
        [row] = [line for line in text.splitlines() if "run00011" in line]
        assert row.split()[1:6] == ["○", "idle", "invoice", "11", "claude-sonnet-5-6"]


async def test_the_live_view_is_searched_and_sorted_and_kill_all_keeps_to_the_search(writer):
    add_proxied(writer)
    add_run(writer, "dear0000", calls=30, age=-100)
    async with dashboard(writer, size=(80, 24)) as pilot:
        await press(pilot, "o", then="by cost ↓")
        await until(lambda: pilot.app.screen.table.rows[0].run.id == "dear0000")
        assert selected(pilot) == "run00000"
        await press(pilot, "/", *"k:q", then=["unknown search term 'k:q'"])
        await paste(pilot, "tag:team=ops")
        await press(pilot, "enter", then=["2 of 13", "─ invoice 0 ─"], without=["unknown"])
        add_run(writer, "late0000", calls=1, tags={"team": "ops"})
        await sees(pilot, "3 of 14")
        await press(pilot, "K", then="Kill 3 live runs that the search finds?")
        await pilot.press("y")
        assert {order[0] for order in await orders(writer, 3)} == {"run00000", "run00001", "late0000"}
        await press(pilot, "escape", then="dear0000", without=["of 14"])
