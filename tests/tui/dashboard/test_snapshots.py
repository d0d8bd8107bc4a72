"""How the screens look. After a deliberate change: pytest tests/tui/dashboard --snapshot-update."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from storage.database import open_database
from storage.writer import open_writer
from tests.support.dashboard import NOW, add_four, add_run, press
from tests.support.prompts import PAGE, SYSTEM, add_prompt, conversation
from tui.dashboard.app import Dashboard
from tui.dashboard.store import RunStore


@pytest.fixture
def store(tmp_path, monkeypatch, request):
    """`snap_compare` runs an event loop of its own, so the record is opened on another."""

    async def opened():
        writer = await stack.enter_async_context(open_writer(tmp_path / "runs.db"))
        getattr(request, "param", add_four)(writer)
        await writer.flush()
        store = RunStore(await stack.enter_async_context(open_database(writer.database.path)), lambda: NOW)
        await store.open()
        for trace in store.shown.values():
            await store.load_all_calls(trace)
        return store

    stack, loop = AsyncExitStack(), asyncio.new_event_loop()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield loop.run_until_complete(opened())
    time.tzset()
    loop.run_until_complete(stack.aclose())
    loop.close()


def add_fleet(writer):
    run = add_run(writer, "aaaa1111", "proxied", 0, source="proxy", task="Check the time", age=99)
    for minute in (41, 42):
        add_prompt(writer, run, conversation(SYSTEM, f"Time: 10:{minute}\n{PAGE}"), (0, 1000, 1000))
    for n in range(1, 25):
        fields = {"task": f"Reconcile invoice {n}", "activity": "idle" if n % 3 else "thinking", "age": -n}
        add_run(writer, f"run{n:05}", "proxied", 2, source="proxy", **fields)


with_a_fleet = pytest.mark.parametrize("store", [add_fleet], ids=["proxied"], indirect=True)


def after(*steps):
    async def walk(pilot):
        for key, landmark in steps:
            await press(pilot, key, then=landmark)

    return walk


def test_grid(snap_compare, store):
    assert snap_compare(Dashboard(store), run_before=after(("w", "DRIFT")))


def test_grid_without_colour(snap_compare, store, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert snap_compare(Dashboard(store), run_before=after(("w", "DRIFT")))


def test_table_in_the_light(snap_compare, store):
    steps = after(("t", "DRIFT"), ("v", "recent"))
    assert snap_compare(Dashboard(store), terminal_size=(160, 24), run_before=steps)


def test_inspector_on_a_miss(snap_compare, store):
    steps = after(("down", "DRIFT"), ("enter", "Call 33"), ("[", "Cache miss"))
    assert snap_compare(Dashboard(store), terminal_size=(100, 32), run_before=steps)


@with_a_fleet
def test_fleet(snap_compare, store):
    assert snap_compare(Dashboard(store), run_before=after(("down", "16 idle")))


@with_a_fleet
def test_prompt(snap_compare, store):
    assert snap_compare(Dashboard(store), run_before=after(("enter", "Call 2"), ("enter", "Time: 10:41")))
