import pytest

from tests.support.dashboard import add_run, dashboard, press, sees
from tests.support.prompts import PAGE, SYSTEM, add_prompt, conversation
from tui.dashboard.labels import wrapped


async def test_a_proxied_calls_whole_prompt_shows_with_its_cached_part_and_first_change(writer):
    run = add_run(writer, "aaaa1111", "proxied", 0, source="proxy")
    add_prompt(writer, run, conversation(SYSTEM, PAGE + "Time: 10:41\n" + PAGE), (0, 0, 3000))
    page = PAGE + "Time: 10:42\n" + PAGE * 10 + "[/] The end \x1b[2J"
    add_prompt(writer, run, conversation(SYSTEM, page, "Reading.", "Result: 7 boots"), (0, 1000, 11_000))
    async with dashboard(writer, "enter", size=(80, 24)) as pilot:
        await sees(pilot, "Call 2")
        await press(pilot, "tab", "end", then=["The prompt ends with", "Result: 7 boots"])
        change = ["First change since call 1: messages[0]", "Time: 10:41", "Time: 10:42"]
        text = await press(pilot, "enter", then=change)
        assert [line.split()[:3] for line in text.splitlines() if " system " in line] == [["│", "■", "read"]]
        assert any("written" in line and "CHANGED" in line for line in text.splitlines())
        await press(pilot, "tab", "end", then="[/] The end �[2J")
        await press(pilot, "left", then=["Prompt of call 1", "No earlier call"])
        await press(pilot, "escape", then=["Call 1", "1 newer"])


async def test_a_removed_or_added_block_is_the_first_change_and_not_the_block_after_it(writer):
    run = add_run(writer, "aaaa1111", "proxied", 0, source="proxy")
    body = conversation(
        SYSTEM, [{"type": "text", "text": text} for text in ("Look.", "An old page")], "ok", "Go"
    )
    add_prompt(writer, run, body, (0, 0, 1100))
    add_prompt(
        writer, run, conversation(SYSTEM, [{"type": "text", "text": "Look."}], "ok", "Go"), (0, 1000, 90)
    )
    body["messages"][0]["content"][1]["text"] = "A reminder"
    add_prompt(writer, run, body, (0, 1000, 100))
    async with dashboard(writer, "enter", size=(80, 24)) as pilot:
        await sees(pilot, "Call 3")
        shown = ["First change since call 2: messages[0]", "ADDED  A reminder", "call 2 did not"]
        await press(pilot, "enter", then=shown, without=["CHANGED"])
        shown = ["First change since call 1: messages[0]", "REMOVED  An old page", "Call 1 had this block"]
        await press(pilot, "left", then=shown, without=["CHANGED"])


async def test_a_call_in_flight_gets_its_counters_while_its_prompt_is_read(writer):
    run = add_run(writer, "aaaa1111", "proxied", 0, source="proxy")
    call = add_prompt(writer, run, conversation(SYSTEM, PAGE), (0, 1000, 1000), state="pending")
    async with dashboard(writer, "enter") as pilot:
        await sees(pilot, "Call 1")
        await press(pilot, "enter", then=["unknown", "in flight"])
        await press(pilot, "end", then="─ messages[0] ")
        call.state = "done"
        writer.save(call)
        await sees(pilot, "1,000 read", "─ messages[0] ", without=["unknown"])


async def test_a_call_without_content_says_so(writer):
    add_run(writer, "aaaa1111", calls=1)
    async with dashboard(writer, "enter") as pilot:
        await sees(pilot, "Call 1")
        await press(pilot, "enter", "c", "right", then="no content was kept for this call")


@pytest.mark.parametrize(
    "text", ["word " * 50, "x" * 95, "漢字" * 40, "a" * 19 + " " + "b" * 20, "ab " + "c" * 40]
)
def test_wrapping_loses_nothing(text):
    lines = list(wrapped(text, 20))
    assert "".join(lines) == text
    assert max(map(len, lines)) <= 20
