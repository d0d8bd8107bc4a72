"""Records for the dashboard to show, and ways to drive it."""

import asyncio
from contextlib import asynccontextmanager
from decimal import Decimal
from functools import cache, partial
from io import BytesIO

from PIL import Image, ImageDraw
from textual.pilot import Pilot
from textual.widgets import Input

from storage import controls
from storage.database import open_database
from storage.records import Action, Call, Event, Limits, Miss, Pruned, Run, Tokens
from tui.dashboard.app import Dashboard
from tui.dashboard.store import RunStore

PATIENCE_SECONDS = 60
NOW = 1_798_200_000.0
TASK = "Collect the title, price and stock of the first 32 books in the shop."
LIMITS = Limits(steps=100, tokens=10_000_000, cost=Decimal(5), seconds=1800)
MAKEUP = {"tools": 1100, "system": 600, "text": 21_000, "images": 9000, "thinking": 0, "tool_calls": 400}


@cache
def jpeg():
    image = Image.new("RGB", (1280, 800), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 1279, 127), fill="navy")
    pen.rectangle((128, 256, 511, 639), fill="orange")
    image.save(data := BytesIO(), "JPEG")
    return data.getvalue()


def price(tokens):
    millionths = (
        tokens.uncached * 3 + tokens.cache_read * 0.3 + tokens.cache_write * 3.75 + tokens.output * 15
    )
    return Decimal(round(millionths)) / 1_000_000


def make_call(run, n, started_at):
    """A call as the run's policy would bill it."""
    size, miss, pruned = 2000 + 1500 * n, None, None
    if run.policy.startswith("batch"):
        size -= 19_000 * ((n - 1) // 20)
    tokens = Tokens(4, size - 1500 if n > 1 else 0, 1500 if n > 1 else size, 90, cache_reported=True)
    if n > 1 and run.policy == "baseline":
        tokens = Tokens(size - 1700, 1700, 0, 90, cache_reported=True)
        miss = Miss("unmarked", "messages[1]", Decimal(size - 3200) * Decimal("0.0000027"), size - 3200)
    elif n > 1 and (run.policy == "history-only" or (run.policy.startswith("batch") and n % 20 == 1)):
        tokens = Tokens(4, 1700, size - 1700, 90, cache_reported=True)
        wasted = Decimal(size - 3200) * Decimal("0.00000345")
        miss = Miss("pruned", "messages[2]", wasted, size - 3200, "(image 1280x800)", "[screenshot removed]")
        pruned = Pruned("screenshot batch", 19, 0, 0, size + 19_000, size)
    return Call(run.id, n, started_at, "step", "done", tokens, price(tokens), False, 1.4, pruned, miss)


def add_call(writer, run, call=None):
    call = call or make_call(run, run.calls + 1, run.created_at + 2 * run.calls)
    run.calls = call.n
    run.tokens += call.tokens
    run.cost += call.cost
    run.no_cache_cost += price(Tokens(call.tokens.prompt, output=call.tokens.output))
    run.wasted += call.miss.wasted if call.miss else 0
    run.model_seconds += 1.4
    run.browser_seconds += 0.5
    run.active_seconds += 2
    writer.save(call)
    writer.save(run)
    return call


def add_run(writer, run_id, policy="batch-20:1", calls=3, *, content=False, age=0, **fields):
    defaults = {
        "task": TASK,
        "model": "anthropic:claude-sonnet-5-6",
        "limits": LIMITS,
        "activity": "click e12",
        "page_url": "http://shop.example/books/17",
        "created_at": NOW - 2 * calls - age,
    }
    run = Run(run_id, policy=policy, **defaults | fields)
    writer.save(run)
    for _ in range(calls):
        call = add_call(writer, run)
        if content:
            add_content(writer, call, f"Reading book {call.n}.", f'[e12] link "Book {call.n}"\nPrice: £51.77')
    return run


def add_content(writer, call, words, page, title="Books"):
    packer = writer.packer(call.run_id)
    call.detail = packer.put({"words": words, "makeup": MAKEUP})
    writer.save(call)
    text, picture = packer.put(page), packer.put_bytes(jpeg())
    url = f"http://shop.example/books/{call.n}"
    writer.save(
        Action(call.run_id, call.n, 0, "click", '{"ref":"e12"}', "done", 0.5, url, title, text, picture)
    )
    if call.pruned:
        writer.save(Event(call.run_id, call.started_at, call.n, "prune", "19 screenshots went"))


def add_four(writer):
    """Like the demo: two controls, a run that keeps its cache, and one that drifts."""
    add_run(writer, "aaaa1111", "baseline", 30, age=30, simulated=True)
    add_run(writer, "bbbb2222", "history-only", 30, age=20, simulated=True, activity="thinking")
    add_run(writer, "cccc3333", "batch-20:1", 33, age=10, simulated=True, content=True)
    choice = "tail: this model does not bind thinking"
    drift = "the same click 6 times in a row"
    add_run(writer, "dddd4444", "auto", 28, simulated=True, drift=drift, choice=choice)


@asynccontextmanager
async def dashboard(writer, *keys, size=(120, 36), read_only=False, run_ids=(), study_id=None, clock=None):
    await writer.flush()
    async with open_database(writer.database.path, read_only=read_only) as database:
        store = RunStore(database, clock or (lambda: NOW))
        await store.open(run_ids, study_id)
        app = Dashboard(store)
        # A toast stays until the next `press`, so that a slow machine cannot miss it.
        notify = app.notify
        app.notify = lambda message, **options: notify(message, **options | {"timeout": 3600})
        async with app.run_test(size=size, notifications=True) as pilot:
            pilot.press = partial(_press_in_turn, pilot)
            await pilot.press(*keys)
            yield pilot


async def _press_in_turn(pilot, *keys):
    """Textual takes a key as handled once the process uses little CPU, as a starved process always does."""
    for key in keys:
        await Pilot.press(pilot, key)
        while pilot.app.return_code is None:
            nodes = [pilot.app, *pilot.app.screen.walk_children(with_self=True)]
            is_quiet = not any(node.message_queue_size for node in nodes)
            await pilot._wait_for_screen()
            if is_quiet:
                break


def screen_text(app):
    """What a person would see."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def until(condition, explain=lambda: "the condition never held"):
    deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
    while not condition():
        assert asyncio.get_running_loop().time() < deadline, explain()
        await asyncio.sleep(0.02)


async def sees(pilot, *wanted, without=()):
    def is_shown():
        text = screen_text(pilot.app)
        return all(part in text for part in wanted) and not any(part in text for part in without)

    await until(is_shown, lambda: f"wanted {wanted}, without {without}:\n{screen_text(pilot.app)}")
    return screen_text(pilot.app)


async def press(pilot, *keys, then=(), without=()):
    """Press keys, and wait for the screen to hold one text or several, and to lack others."""
    pilot.app.clear_notifications()
    await pilot.press(*keys)
    return await sees(pilot, *([then] if isinstance(then, str) else then), without=without)


async def paste(pilot, text):
    """Replace the focused field's text, much faster than typing it."""
    await until(lambda: isinstance(pilot.app.focused, Input))
    pilot.app.focused.value = text
    await pilot.pause()


async def orders(writer, at_least=0):
    """The controls that a runner would find, as (run, kind, value)."""
    run_ids = [row["id"] for row in await writer.database.rows("SELECT id FROM runs")]
    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(found := await controls.waiting(writer.database, writer.runner_id, run_ids)) < at_least:
            await asyncio.sleep(0.02)
    return [(control.run_id, control.kind, control.value) for control in found]
