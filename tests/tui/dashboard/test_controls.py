import asyncio
import json

import pytest
from textual.events import Key

from agent_core.errors import SetupError
from tests.support.dashboard import NOW, add_four, add_run, dashboard, orders, paste, press, sees, until
from tui import launch


async def test_k_asks_and_only_y_kills_the_run_that_was_named(writer):
    add_four(writer)
    async with dashboard(writer, "w") as pilot:
        for refusal in ("enter", "escape", "n"):
            await press(pilot, "k", then=["Kill this run?", "auto · claude-sonnet-5-6 · dddd4444"])
            await press(pilot, refusal, without=["Kill this run?"])
        await pilot.press("k")
        add_run(writer, "eeee5555", age=1000)
        await sees(pilot, "Kill this run?")
        await pilot.press("y")
        assert await orders(writer, 1) == [("dddd4444", "kill", "")]


async def test_kill_all_spares_runs_that_have_ended(writer):
    for run_id, status in (("a", "running"), ("b", "answered"), ("c", "paused")):
        add_run(writer, run_id, status=status)
    async with dashboard(writer, run_ids=["b"]) as pilot:
        await press(pilot, "K", then="Kill 2 live runs?")
        await pilot.press("y")
        assert sorted(await orders(writer, 2)) == [("a", "kill", ""), ("c", "kill", "")]


async def test_c4_a_pause_warns_of_the_caches_lifetime_and_counts_it_down(writer):
    run, now = add_run(writer, "aaaa1111", cache_expires_at=NOW + 290), NOW
    async with dashboard(writer, clock=lambda: now) as pilot:
        await press(pilot, "p", then=["Pause this run?", "cache expires in 4m50s"])
        assert await orders(writer) == []
        await pilot.press("y")
        await orders(writer, 1)
        run.status = "paused"
        writer.save(run)
        await sees(pilot, "‖ cache expires in 4m50s", "p continue")
        now += 300
        await sees(pilot, "cache expired: the next call pays in full")
        await pilot.press("p")
        assert [kind for _, kind, _ in await orders(writer, 2)] == ["pause", "continue"]


async def test_only_the_limits_that_changed_are_sent_and_nonsense_is_refused(writer):
    add_run(writer, "aaaa1111")
    async with dashboard(writer, "l") as pilot:
        await paste(pilot, "-3")
        await press(pilot, "enter", then="the step limit must be a whole number")
        await paste(pilot, "300")
        await press(pilot, "tab", *"7.5", "enter", without=["Dollars"])
        [(_, kind, value)] = await orders(writer, 1)
        assert (kind, json.loads(value)) == ("limits", {"steps": 300, "cost": "7.5"})


async def test_a_note_is_sent_unless_empty_or_too_long(writer):
    add_run(writer, "aaaa1111")
    async with dashboard(writer, "m") as pilot:
        await press(pilot, "enter", then="the note is empty")
        await paste(pilot, "x" * 10_001)
        await press(pilot, "enter", then="at most 10,000 characters")
        await paste(pilot, "")
        await pilot.press(*"quick?", "enter")  # q, k and ? are keys elsewhere
        assert await orders(writer, 1) == [("aaaa1111", "note", "quick?")]


async def test_the_form_starts_a_run(writer, started):
    async with dashboard(writer, "n") as pilot:
        await press(pilot, "enter", then="the task is empty")
        for text in ("--find books", "http://shop.example/", "openai:gpt-6.1-sol", "tail", "2"):
            await paste(pilot, text)
            await pilot.press("tab")
        await press(pilot, "enter", then="Started eeee5555")
    flags = "--url http://shop.example/ --model openai:gpt-6.1-sol --policy tail --max-cost 2"
    assert started == [["run", *flags.split(), "--", "--find books"]]


async def test_keys_typed_ahead_of_the_screen_reach_their_own_fields(writer, started):
    task = "find-books" * 8
    async with dashboard(writer, "n") as pilot:
        await sees(pilot, "Start URL")
        for key in (*task, "tab", "u", "down", "m", "enter"):
            pilot.app.post_message(Key(key, key if len(key) == 1 else None))
        await until(lambda: started)
    assert started == [["run", "--url", "u", "--model", "m", "--", task]]


async def test_a_runner_that_cannot_start_leaves_the_form_as_typed_and_enter_twice_starts_one(
    writer, monkeypatch
):
    attempts, may_fail = [], asyncio.Event()

    async def start_runner(database, arguments):
        attempts.append(arguments)
        await may_fail.wait()
        raise SetupError("ANTHROPIC_API_KEY is not set")

    monkeypatch.setattr(launch, "start_runner", start_runner)
    async with dashboard(writer, "n") as pilot:
        await paste(pilot, "find books")
        await press(pilot, "enter", "enter", then="Working…")
        may_fail.set()
        await sees(pilot, "ANTHROPIC_API_KEY is not set", "find books")
    assert len(attempts) == 1


async def test_rerun_resume_and_demo(writer, started):
    add_run(writer, "aaaa1111", status="limit", reason="the step limit of 100")
    async with dashboard(writer, "r", run_ids=["aaaa"]) as pilot:
        await paste(pilot, "keep-all")
        await press(pilot, "enter", without=["Run again"])
        await press(pilot, "u", then="Raise the limit that stopped it")
        await paste(pilot, "150")
        await press(pilot, "enter", without=["Raise the limit"])
        await pilot.press("x", "d")
        await until(lambda: len(started) == 3)
    assert started == [
        ["rerun", "aaaa1111", "--policy", "keep-all"],
        ["resume", "aaaa1111", "--max-steps", "150"],
        ["demo"],
    ]


@pytest.mark.parametrize(
    ("fields", "read_only", "keys", "reason"),
    [
        ({"source": "proxy"}, False, "pmru", "A proxied run belongs to its own agent"),
        ({"source": "proxy"}, False, ["enter", "o"], "screenshots are only in its requests"),
        ({"status": "answered"}, False, "kplm", "This run has ended"),
        ({}, True, "kKplmrn", "This file is open read-only"),
    ],
)
async def test_a_key_that_cannot_work_says_why(writer, started, fields, read_only, keys, reason):
    add_run(writer, "aaaa1111", **fields)
    async with dashboard(writer, read_only=read_only, run_ids=["aaaa1111"]) as pilot:
        await press(pilot, *keys, "y", then=reason)
        assert len(pilot.app.screen_stack) == 1 + ("enter" in keys)
    assert await orders(writer) == started == []


@pytest.mark.parametrize(("key", "sent"), [("l", []), ("s", [("aaaa1111", "kill", "")])])
async def test_quitting_asks_whether_to_stop_live_runs(writer, key, sent):
    add_run(writer, "aaaa1111")
    async with dashboard(writer, run_ids=["aaaa1111"]) as pilot:
        await press(pilot, "q", then="Quit with 1 live run?")
        await press(pilot, "escape", without=["Quit with"])
        await press(pilot, "ctrl+c", "ctrl+c", then="leave them running")
        await pilot.press(key)
        await until(lambda: pilot.app.return_code == 0)
    assert await orders(writer) == sent


async def test_quitting_stops_only_the_runs_that_were_started_here(writer, started):
    add_run(writer, "aaaa1111")
    async with dashboard(writer) as pilot:
        await press(pilot, "q", "s", then="Runs started elsewhere go on", without=["s stop"])
        await press(pilot, "escape", "r", then="Run again")
        await press(pilot, "enter", then="Started eeee5555")
        add_run(writer, "eeee5555")
        await sees(pilot, "2 running", without=["Run again"])
        await press(pilot, "q", then="s stop the 1 started here")
        await pilot.press("s")
        await until(lambda: pilot.app.return_code == 0)
    assert await orders(writer) == [("eeee5555", "kill", "")]


async def test_with_nothing_live_q_quits_at_once(writer):
    async with dashboard(writer, "q") as pilot:
        await until(lambda: pilot.app.return_code == 0)
