"""The bill through `--repair` over the bill without a proxy, both by the emulator's own ledger.

Parts: `scripted`, `frameworks`, `peer` (browser-use) and `delay`.
"""

import asyncio
import multiprocessing
import random
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from storage.database import open_database
from tests.agent_core.proxy.repair.agents import APIS, Agent, bill, direct, proxied
from tests.agent_core.proxy.rig import PROVIDERS, before_sandbox, proxying
from tests.benchmarks import bench_proxy
from tests.benchmarks.tables import print_table
from tests.benchmarks.walk import CONTENDERS, Stub, start_other
from tests.support.command import KEYS

CALLS = 30
FRAMEWORKS_PYTHON = Path(sys.prefix, "frameworks", "bin", "python")
API_NAMES = dict(zip(APIS, ("Messages", "Responses", "Chat Completions"), strict=True))
SCRIPTED = {
    "Swaps its screenshot at each step": ("0.35", {"screenshots": 1}),
    "The same, with no markers": ("0.35", {"screenshots": 1, "marks": "none"}),
    "Keeps its last three screenshots": ("", {"screenshots": 3}),
    "No markers": ("0.25", {"marks": "none"}),
    "Shuffles its tools": ("0.25", {"shuffles_tools": True}),
    "A clock, with `--repair-prompt`": ("0.25", {"clock": 1}),
    "One-shot calls, with no markers": ("", {"restarts_every": 1, "marks": "none"}),
    "Healthy": ("1.00", {}),
    "A sliding window of five steps": ("1.00", {"window": 5}),
    "A clock and no markers, with `--repair` alone": ("1.00", {"clock": 1, "marks": "none"}),
    "No markers, and a prefix that lasts for two calls": ("1.00", {"clock": 2, "window": 2, "marks": "none"}),
}
SONNET, SOL = "anthropic:claude-sonnet-5-6", "openai:gpt-6.1-sol"
# The library, its model, what the proxy takes it for, and the ways of calling for which it has a setting.
FRAMEWORKS = (
    ("pydantic-ai", SONNET, "pydantic-ai", ("loop", "once")),
    ("pydantic-ai", SOL, "pydantic-ai", ("once",)),
    ("pydantic-ai", "openai-chat:gpt-5.6-sol", "pydantic-ai", ("once",)),
    ("LangGraph", SONNET, "LangChain", ("loop", "once")),
    ("LangGraph", SOL, None, ()),
    ("OpenAI Agents SDK", SOL, "OpenAI Agents SDK", ()),
)
SHAPES = {"loop": "One conversation", "once": "One-shot calls"}


async def scripted(folder):
    rows, errors = [], []
    for number, (name, (target, faults)) in enumerate(SCRIPTED.items()):
        cells = []
        for api in APIS:
            agent, options = Agent(api, calls=CALLS, **faults), {"repair_prompt": "--repair-prompt" in name}
            plain = await direct(agent)
            repaired = await proxied(folder / f"{api}{number}", agent, repair=True, **options)
            cells.append(f"{repaired.bill / plain.bill:.2f}")
            errors.append(abs(plain.bill - repaired.bill - repaired.saving) / plain.bill)
        rows.append((name, target, *cells))
    print_table(("Scripted agent", "Target", *API_NAMES.values()), rows)
    print_table(
        ("Runs", "The saving's largest error, of the direct bill"), [(len(errors), f"{max(errors):.1%}")]
    )


def reader(request):
    pages = sum(part.role == "tool" for part in request.parts)
    if pages == CALLS - 1 or request.parts[0].text.startswith("Ticket"):
        return Reply("It is about billing.")
    return Reply(calls=(Call("read_page", {"number": pages}),))


async def framework_rows(folder, library, model, client, settings):
    async with AsyncExitStack() as stack:
        boxes, runs = {}, []
        for shape in SHAPES:
            for way in (shape, *[f"{shape}+setting"] * (shape in settings)):
                boxes[way] = await stack.enter_async_context(Sandbox(model=reader))
                runs.append(f"{boxes[way].url}={way}")
            rig = await stack.enter_async_context(
                before_sandbox(folder / shape, {"model": reader}, repair=True)
            )
            boxes[f"{shape}+repair"] = rig.box
            runs.append(f"{rig.url}={shape}")
        # A home of its own, and no proxy settings: nothing here may reach beyond this machine.
        process = await asyncio.create_subprocess_exec(
            FRAMEWORKS_PYTHON,
            CONTENDERS / "frameworks.py",
            library,
            *model.split(":"),
            *runs,
            env=KEYS | {"HOME": str(folder)},
        )
        assert await process.wait() == 0, f"{library} failed"
        run = (await rig.runs(CALLS))[0]
        assert run.client == client, f"{library} was taken for {run.client}"
        api = (await rig.document((await rig.calls(run))[0].detail))["api"]
    assert {len(box.ledger) for box in boxes.values()} == {CALLS}, f"{library} made other calls"

    def ratio(shape, way):
        box = boxes.get(f"{shape}+{way}")
        return f"{bill(box.ledger) / bill(boxes[shape].ledger):.2f}" if box else ""

    case = library, model.partition(":")[2], API_NAMES[api]
    return [(*case, words, ratio(one, "repair"), ratio(one, "setting")) for one, words in SHAPES.items()]


async def frameworks(folder):
    rows = []
    for number, case in enumerate(FRAMEWORKS):
        rows += await framework_rows(folder / str(number), *case)
    header = ("Library", "Model", "API", "Work", "With `--repair`", "With its own setting")
    print_table(header, rows, labels=4)


async def peer(folder):
    async def walk(stub, url):
        def base_url(provider):
            return url + stub.base_url(provider).removeprefix(stub.url)

        way_in = SimpleNamespace(base_url=base_url, shop_url=stub.shop_url)
        await (await start_other("peer", way_in, SOL, 1, folder)).wait()
        assert len(stub.ledger) == CALLS, "browser-use did not finish its walk"
        return bill(stub.ledger)

    async with Stub(CALLS) as stub:
        plain = await walk(stub, stub.url)
    async with Stub(CALLS) as stub, proxying(folder, stub.url, repair=True) as rig:
        repaired = await walk(stub, rig.url)
        [run] = await rig.runs(CALLS)
        assert run.client == "browser-use"
    amounts = (f"${amount:.3f}" for amount in (plain, repaired, run.repair_saving))
    print_table(
        ("browser-use on", "Direct", "With `--repair`", "Estimated saving", "Ratio (target 0.45)"),
        [(SOL.partition(":")[2], *amounts, f"{repaired / plain:.2f}")],
    )


async def delay_row(provider, urls):
    """A history with no markers, so that every request is changed and encoded anew."""
    talks = [bench_proxy.talk_to(provider, url) for url in urls]
    turns, times = bench_proxy.history(provider, random.Random(provider)), [[] for _ in urls]
    for talk in talks:
        talk.body.pop("cache_control", None)
        if provider != "anthropic":
            talk.body |= {"model": "gpt-5.6-sol", "prompt_cache_options": {"mode": "explicit"}}
    for number in range(bench_proxy.ROUNDS):
        turns += [{"role": "assistant", "content": f"Step {number}."}, {"role": "user", "content": "Go on."}]
        for talk, seconds in zip(talks, times, strict=True):
            talk.history[:] = [{"role": "user", "content": "Begin."}, *turns]
            seconds.append((await bench_proxy.timed(talk))[1])
    for talk in talks:
        await talk.client.close()
    none, plain, repaired = (median(seconds[1:]) for seconds in times)
    added = (f"{(seconds - none) * 1000:.0f} ms" for seconds in (plain, repaired))
    return API_NAMES[talks[0].api.name], *added, f"{(repaired - none) / (plain - none):.2f}"


async def delay(folder):
    spawning = multiprocessing.get_context("spawn")
    ports = spawning.Queue()
    spawning.Process(target=bench_proxy.run_stub, args=(ports,), daemon=True).start()
    stub = f"http://127.0.0.1:{ports.get()}"
    async with (
        bench_proxy.proxy_process(stub, folder / "plain.db") as (plain, _),
        bench_proxy.proxy_process(stub, folder / "repair.db", "--repair") as (repairing, _),
    ):
        rows = [await delay_row(provider, (stub, plain, repairing)) for provider in PROVIDERS]
    async with open_database(folder / "repair.db") as record:
        [(changed,)] = await record.rows("SELECT count(*) FROM calls WHERE repairs != '[]'")
    assert changed >= len(PROVIDERS) * (bench_proxy.ROUNDS - 1), "not every request was repaired"
    print_table(("API", "The proxy adds", "With `--repair`", "Ratio (target 1.5)"), rows)


if __name__ == "__main__":
    parts = {"scripted": scripted, "frameworks": frameworks, "peer": peer, "delay": delay}
    for part in sys.argv[1:] or parts:
        with TemporaryDirectory(ignore_cleanup_errors=True) as path:
            asyncio.run(parts[part](Path(path)))
