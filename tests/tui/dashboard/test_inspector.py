from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from storage.records import Action, Miss
from tests.support.dashboard import NOW, add_call, add_run, dashboard, jpeg, make_call, press, sees
from tui.dashboard.screens import inspector

ANSWER = "| Title | Price |\n|---|---|\n| A long title | £51.77 |\n| B | £2 |"
TALL = (140, 70)


def add_past_run(writer, calls=23):
    return add_run(writer, "aaaa1111", calls=calls, content=True, status="answered", answer=ANSWER)


def inspecting(writer):
    return dashboard(writer, "enter", size=TALL, run_ids=["aaaa1111"])


async def test_a_call_shows_its_words_actions_makeup_screenshot_and_page(writer):
    add_past_run(writer, 3)
    async with inspecting(writer) as pilot:
        await sees(pilot, "Call 1", "Reading book 1.")
        await press(pilot, "down", then=["Call 2", "Reading book 2.", "▀▀▀▀"])
        await sees(
            pilot, 'click {"ref":"e12"}', "3,500 read", "The prompt is made of", "shop.example/books/2"
        )
        await press(pilot, "tab", "end", then='[e12] link "Book 2"')


async def test_brackets_jump_to_a_miss_with_its_cause_change_and_price(writer):
    add_past_run(writer)
    async with inspecting(writer) as pilot:
        await sees(pilot, "Call 1")
        summary = ["Cache miss: pruned", "$0.0390 lost", "where  messages[2]", "after  [screenshot removed]"]
        await press(pilot, "]", then=["Call 21", "19 screenshots", *summary])
        await press(pilot, "]", then="No later call missed")
        await press(pilot, "end", then="Call 23")
        await press(pilot, "[", then="Call 21")


async def test_cost_answer_and_events(writer):
    add_past_run(writer)
    async with inspecting(writer) as pilot:
        await press(
            pilot, "2", then=["Cost over time", "with no cache", "browser", "$0.0390 · pruned · 1 call"]
        )
        await press(pilot, "right", then=["A long title  £51.77", "B             £2"])
        await press(pilot, "c", then="went to the terminal's clipboard")
        assert pilot.app.clipboard == ANSWER
        await press(pilot, "4", then="19 screenshots went")


async def test_a_table_too_wide_for_the_screen_wraps_inside_its_cells(writer):
    rows = ["| Title | Price |", "|---|---|", f"| {'Salt Orchard ' * 7}end | £23.33 |", "| 灯台 | £2 |"]
    add_run(writer, "aaaa1111", answer="\n".join(rows), status="answered")
    async with dashboard(writer, "enter", "3", size=(80, 24), run_ids=["aaaa1111"]) as pilot:
        lines = (await sees(pilot, "£23.33")).splitlines()
        heading = next(place for place, line in enumerate(lines) if "Price" in line)
        assert lines[heading].index("Price") == lines[heading + 2].index("£23.33")
        assert lines[heading + 3].split() == ["Salt", "Orchard", "Salt", "Orchard", "end"]
        await pilot.resize_terminal(120, 24)
        await sees(pilot, "Orchard end  £23.33")


async def test_space_replays_a_run_to_its_end(writer, monkeypatch):
    monkeypatch.setattr(inspector, "REPLAY_SECONDS", 0.02)
    add_past_run(writer, 4)
    async with inspecting(writer) as pilot:
        await sees(pilot, "Call 1")
        await press(pilot, "space", then="Call 4", without=["replaying"])


async def test_a_new_call_replaces_the_one_being_read_only_while_following(writer):
    run = add_run(writer, "aaaa1111")
    async with inspecting(writer) as pilot:
        await sees(pilot, "Call 3")
        add_call(writer, run)
        await sees(pilot, "4/100", "Call 3", "1 newer")
        await press(pilot, "f", then=["Call 4", "following"])
        add_call(writer, run)
        await sees(pilot, "Call 5")
        await press(pilot, "up", without=["following"])
        add_call(writer, run)
        await sees(pilot, "6/100", "Call 4")


async def test_an_action_is_running_until_its_run_ends_without_its_outcome(writer):
    run = add_run(writer, "aaaa1111", calls=0)
    miss = Miss("settings_changed", "model", Decimal(1), 900)
    add_call(writer, run, replace(make_call(run, 1, NOW), miss=miss))
    writer.save(Action(run.id, 1, 0, "click", "{}"))
    async with dashboard(writer, "enter", size=(80, 50)) as pilot:
        await sees(pilot, "… click {}  running", "  × settings changed")
        run.status = "killed"
        writer.save(run)
        await sees(pilot, "no outcome recorded")


async def test_o_opens_the_screenshot_as_a_file(writer, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("click.launch", opened.append)
    add_past_run(writer, 1)
    async with inspecting(writer) as pilot:
        await sees(pilot, "▀▀▀▀")
        await press(pilot, "o", then="Saved as")
    assert Path(opened[0]).read_bytes() == jpeg()


async def test_content_that_is_missing_from_the_file_is_said(writer):
    add_past_run(writer, 1)
    await writer.flush()
    await writer.database.rows("DELETE FROM blobs")
    async with inspecting(writer) as pilot:
        await sees(pilot, "content is missing")
