"""The dialog for an action that waits for approval."""

from storage import controls
from storage.records import Approval
from tests.support.dashboard import add_run, dashboard, press, sees

TITLE = "Approve this action?"
PAYMENT = Approval(
    "id-1", "Submit a form: POST http://shop.example/pay\nto: [b]Lyon[/b] \x1b[2J\n" + "n: 1\n" * 60
)


async def answers(writer):
    found = await controls.waiting(writer.database, writer.runner_id, ["aaaa1111", "bbbb2222"])
    return [(control.run_id, control.kind, control.value) for control in found]


async def test_each_waiting_action_is_shown_as_text_and_answered_by_its_id(writer, monkeypatch):
    add_run(writer, "aaaa1111", status="paused", approval=PAYMENT, age=9)
    add_run(writer, "bbbb2222", status="paused", approval=Approval("id-2", "Call the tool refund"))
    async with dashboard(writer, size=(80, 24), run_ids=["aaaa1111", "bbbb2222"]) as pilot:
        await sees(
            pilot, TITLE, "POST http://shop.example/pay", "[b]Lyon[/b] \ufffd[2J", "more below", "y approve"
        )
        monkeypatch.setattr("tui.dashboard.screens.approval.QUIET_SECONDS", 3600)  # however late the second y
        await press(pilot, "enter", "y", "y", then=(TITLE, "Call the tool refund"))
        await press(pilot, "escape", without=[TITLE])
        await press(pilot, "end", "p", then=("Call the tool refund", "n decline"))
        await press(pilot, "n", without=[TITLE])
    assert await answers(writer) == [("aaaa1111", "approve", "id-1"), ("bbbb2222", "decline", "id-2")]


async def test_it_can_be_put_off_and_closes_when_the_run_no_longer_waits(writer):
    run = add_run(writer, "aaaa1111", status="paused", approval=PAYMENT)
    async with dashboard(writer) as pilot:
        await sees(pilot, TITLE)
        await press(pilot, "escape", without=[TITLE])
        await press(pilot, "p", then=TITLE)
        run.status, run.approval = "running", None
        writer.save(run)
        await sees(pilot, without=[TITLE])
    assert await answers(writer) == []


async def test_keys_that_were_meant_for_the_screen_below_answer_nothing(writer, monkeypatch):
    monkeypatch.setattr("tui.dashboard.screens.approval.QUIET_SECONDS", 3600)
    add_run(writer, "aaaa1111", status="paused", approval=PAYMENT)
    async with dashboard(writer) as pilot:
        await sees(pilot, TITLE, "later, with p")
        await press(pilot, "k", "y", "n", then=TITLE, without=["y approve"])
        await press(pilot, "escape", without=[TITLE])
        assert await answers(writer) == []
        await press(pilot, "p", then="y approve")
        await press(pilot, "y", without=[TITLE])
    assert await answers(writer) == [("aaaa1111", "approve", "id-1")]


async def test_a_run_that_was_put_off_is_found_again_in_a_narrow_table(writer):
    for number in range(25):
        add_run(writer, f"run{number:05}", calls=0, age=99, drift="lost" if number == 3 else None)
    add_run(writer, "aaaa1111", calls=0, status="paused", approval=PAYMENT)
    async with dashboard(writer, size=(80, 24)) as pilot:
        await sees(pilot, TITLE)
        await press(pilot, "escape", then="1 TO APPROVE", without=[TITLE, "aaaa1111"])
        await press(pilot, "w", then=["aaaa1111   APPROVE", "p approve…"])
