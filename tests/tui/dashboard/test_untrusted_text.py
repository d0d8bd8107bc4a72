"""Case S2: whatever a page, a model or a user wrote is shown literally, with control characters replaced."""

from dataclasses import replace
from decimal import Decimal

from storage.records import Event, Miss
from tests.support.dashboard import NOW, add_call, add_content, add_run, dashboard, make_call, press

HOSTILE = "[/] [b + [ref=e12] \x1b]0;title\x07\x9b2J\u202e"
SHOWN = "[/] [b + [ref=e12] �]0;title��2J�"
FIELDS = ("task", "model", "policy", "activity", "page_url", "drift", "choice", "notice", "reason", "answer")


async def test_s2_every_screen_shows_hostile_text_as_text(writer):
    for run_id in ("aaaa1111", "bbbb2222"):
        run = add_run(writer, run_id, calls=0, **dict.fromkeys(FIELDS, HOSTILE))
        miss = Miss("history_edited", HOSTILE, Decimal(1), 10, HOSTILE, HOSTILE)
        call = add_call(writer, run, replace(make_call(run, 1, NOW), miss=miss, error=HOSTILE))
        add_content(writer, call, HOSTILE, HOSTILE, HOSTILE)
        writer.save(Event(run_id, NOW, 1, "note", HOSTILE))
    tour = [
        ("home", "DRIFT"),
        ("k", "Kill this run?"),
        ("escape r", "Run again"),
        ("escape q", "Quit with"),
        ("escape v", "nearest limit"),
        ("enter", "The model said"),
        ("tab end", "The model was told"),
        ("2", "What auto chose"),
        ("3", "Task"),
        ("4", "note  "),
        ("escape h", "2 runs"),
        ("space space c", "Cost so far"),
    ]
    async with dashboard(writer, size=(200, 50)) as pilot:
        for keys, landmark in tour:
            text = await press(pilot, *keys.split(), then=[landmark, SHOWN])
            assert not set(text) & set("\x1b\x07\x9b\u202e"), landmark
