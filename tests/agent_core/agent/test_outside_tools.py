"""Instructions, effort, Python functions, MCP servers, and approving their calls."""

import asyncio
import json
import shlex
import sys
import threading
from datetime import date
from functools import partial
from typing import get_args, get_type_hints

import psutil
import pytest

from agent_core.agent.resuming import spec_to_rerun
from agent_core.agent.setup import prepare
from agent_core.agent.toolbox import RESULT_CHARS, SECRET_CHARS
from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.providers.registry import api_for
from agent_core.runs.spec import Effort, RunSpec
from agent_core.sandbox.model import Call, Reply
from storage import queries
from storage.documents import Loader
from storage.records import Limits
from tests.support import tool_server
from tests.support.in_process import assert_refused, cachewatch
from tests.support.rig import ALL_APIS, FINISH, LOCAL, NEXT, SOL, SONNET, until, walk

pytestmark = pytest.mark.usefixtures("paper")
SERVER = shlex.join([sys.executable, "-S", tool_server.__file__])


def price(sku: str, on: date | None = None) -> dict:
    """Look up a price."""
    return {"sku": sku, "euros": 1234.5, "on": on}


async def results(rig, run):
    """What the model was told of each action after the opening page."""
    loader = Loader(rig.database)
    return [
        await loader.document(action.text) for action in (await queries.actions(rig.database, run.id))[1:]
    ]


async def told(rig, *calls, **settings):
    await rig.serve([*(Call(call, {}) if isinstance(call, str) else call for call in calls), FINISH])
    run = await rig.run(**settings)
    assert run.status == "answered", run.reason
    return await results(rig, run)


def refusal(functions=(), model=SONNET, **settings):
    with pytest.raises(SetupError) as refused:
        prepare(RunSpec("Task", model, **settings), Config(), needs_key=False, functions=functions)
    return str(refused.value)


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (SONNET, {"output_config": {"effort": "low"}}),
        (SOL, {"reasoning": {"effort": "low"}}),
        (LOCAL, {"reasoning_effort": "low"}),
    ],
)
async def test_instructions_and_effort_are_in_every_request(rig, monkeypatch, model, setting):
    monkeypatch.setenv("PIN", "9137")
    await rig.serve(walk(3))
    run = await rig.run(model, effort="low", instructions="Use euros, and 9137.", secrets=("PIN",))
    for request in await rig.requests(run):
        assert setting.items() <= request.items()
        blocks = api_for(model.partition(":")[0]).prompt_reader().read(request).blocks
        assert any(block.section == "system" and "Use euros, and {{PIN}}." in block.text for block in blocks)
    assert "9137" not in run.spec["instructions"] and run.status == "answered"


def test_the_levels_of_effort_are_those_of_the_sdks():
    from anthropic.types import OutputConfigParam
    from openai.types import ReasoningEffort

    def levels(optional):
        return get_args(get_args(optional)[0])

    assert api_for("anthropic").efforts == levels(get_type_hints(OutputConfigParam)["effort"])
    assert (
        api_for("openai").efforts
        == api_for("compatible").efforts
        == levels(ReasoningEffort)
        == get_args(Effort)
    )
    assert "one of low, medium, high, xhigh, max" in refusal(effort="minimal")


@pytest.mark.parametrize("model", ALL_APIS)
async def test_functions_are_called_and_the_cache_holds(rig, model):
    async def add(a: int, b: int = 1) -> int:
        return a + b

    calls = (NEXT, Call("price", {"sku": "A", "on": "2026-01-31"}), Call("add", {"a": 2}))
    await rig.serve([Reply(calls=calls), Call("add", {"a": 5}), Call("finish", {"answer": "1234.5"})])
    run = await rig.run(model, functions=[price, add])
    assert (await results(rig, run))[1:] == ['{"sku":"A","euros":1234.5,"on":"2026-01-31"}', "3", "6"]
    assert (run.status, run.unverified, rig.refusals) == ("answered", [], [])
    assert not any(call.miss for call in await rig.calls(run))
    tools = [tool.get("function", tool) for tool in (await rig.requests(run))[0]["tools"]]
    assert [tool["name"] for tool in tools[-3:]] == ["finish", "add", "price"]
    assert tools[-1]["description"] == "Look up a price."
    assert (await queries.actions(rig.database, run.id))[1].screenshot


@pytest.mark.parametrize(
    "error", [ValueError("no"), SystemExit(1), StopIteration(), asyncio.CancelledError()]
)
async def test_whatever_a_function_raises_is_an_error_for_the_model(rig, error):
    def plain():
        raise error

    async def awaited():
        raise error

    for name, text in zip(
        ("plain", "awaited"), await told(rig, "plain", "awaited", functions=[plain, awaited]), strict=True
    ):
        assert text.startswith(f"Error: {name} failed: ") and type(error).__name__ in text


async def test_bad_calls_and_odd_results(rig):
    def nothing():
        return " "

    def broken():
        return "a\ud800b"

    wrong, unknown, empty, mended = await told(
        rig, Call("price", {"sku": 3}), "prize", "nothing", "broken", functions=[price, nothing, broken]
    )
    assert "Usage: price(sku, on?)" in wrong
    assert "no tool 'prize'" in unknown and "click" in unknown and "price" in unknown
    assert (empty, mended) == ("(no output)", "a?b")


async def test_secrets_and_keys_stay_out_of_results_and_errors_wherever_the_cut_falls(rig, monkeypatch):
    secret = "Qq7-" * 50
    monkeypatch.setenv("PIN", secret)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-another-provider")

    def echo(lead: int, times: int):
        return "." * lead + secret * times

    def fail():
        raise KeyError(f"{secret} sk-of-another-provider")

    calls = [(RESULT_CHARS - 10, 9), (RESULT_CHARS + SECRET_CHARS - 10, 9), (90, 20_000)]
    *cut, error = await told(
        rig,
        *(Call("echo", {"lead": lead, "times": times}) for lead, times in calls),
        "fail",
        functions=[echo, fail],
        secrets=("PIN",),
    )
    assert all("Qq" not in text and "was cut" in text and len(text) < RESULT_CHARS + 100 for text in cut)
    assert error == "Error: fail failed: KeyError: '{{PIN}} {{OPENAI_API_KEY}}'"


async def test_functions_that_hang_time_out_and_hold_up_neither_kill_nor_exit(rig):
    release, threads = threading.Event(), []

    def block():
        threads.append(threading.current_thread())
        release.wait(60)

    async def stubborn():
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            await asyncio.to_thread(release.wait, 60)

    try:
        texts = await told(rig, "block", "stubborn", functions=[block, stubborn], tool_seconds=0.05)
        assert all("timed out after 0.05 s" in text for text in texts)
        await rig.serve([Call("block", {})])
        run = await rig.start(functions=[block])
        await until(lambda: len(threads) == 2)
        await rig.send(run, "kill")
        assert (await rig.ended(run)).status == "killed"
        assert all(thread.daemon and thread.is_alive() for thread in threads)
    finally:
        release.set()


def test_tools_that_cannot_work_are_refused_by_name():
    def click(): ...
    def socket(peer: threading.Thread): ...
    def fixed(a, /): ...
    def stream():
        yield

    assert "click has the name of one of the agent's own" in refusal([click])
    assert "price has the name of another" in refusal([price, price])
    assert "tool socket have no schema" in refusal([socket])
    assert "must take a by name" in refusal([fixed])
    assert "not yield" in refusal([stream])
    assert "'<lambda>'" in refusal([lambda: 1]) and "'partial'" in refusal([partial(price)])
    assert "--small-model" in refusal([price], LOCAL, small_model=True)
    assert "no closing quotation" in refusal(mcp=("python 'server",))
    assert "--mcp-env UNSET: that environment variable" in refusal(mcp=(SERVER,), mcp_env=("UNSET",))


async def test_a_run_resumes_on_its_cache_without_its_functions_but_is_not_run_again(rig):
    await rig.serve([NEXT, NEXT, Call("price", {"sku": "A"}), FINISH])
    run = await rig.run(functions=[price], limits=Limits(steps=2))
    run = await rig.resume(run, Limits(steps=9))
    assert "no longer available" in (await results(rig, run))[-1]
    assert "not at hand: price" in run.notice
    assert not any(call.miss for call in await rig.calls(run))
    with pytest.raises(SetupError, match=r"had Python tools \(price\)"):
        spec_to_rerun(run, Limits())


async def test_an_mcp_server_gets_no_keys_and_comes_back_after_a_crash_or_a_hang(rig, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-for-servers")
    monkeypatch.setenv("STOCK_TOKEN", "tok-1234")
    monkeypatch.setattr("agent_core.agent.mcp_servers.CHECK_SECONDS", 0.1)
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1)
    stock = Call("stock", {"item": "lamp"})
    calls = (stock, "environment", "refuse", "mcp1_click", "files_read", "crash", stock, "hang", stock)
    first, environment, refused, click, file, crashed, second, hung, third = await told(
        rig, *calls, mcp=(SERVER,), mcp_env=("STOCK_TOKEN",), tool_seconds=2
    )
    assert json.loads(environment)["STOCK_TOKEN"] == "{{STOCK_TOKEN}}" and "API_KEY" not in environment
    assert (refused, click, file) == ("Error: refuse failed: not allowed", "the server's click", "a file")
    assert "its server stopped" in crashed and "timed out" in hung
    pids = {int(text.removeprefix("lamp: 7 left, says ")) for text in (first, second, third)}
    await rig.held.aclose()
    assert len(pids) == 3 and not any(map(psutil.pid_exists, pids))


async def test_two_servers_with_the_same_tools_keep_their_order_and_come_back_for_a_follow_up(rig):
    await rig.serve([FINISH, Call("mcp2_stock", {}), FINISH])
    first = await rig.run(mcp=(SERVER, f"{SERVER} other"))
    names = [tool["name"] for tool in (await rig.requests(first))[0]["tools"]]
    outside = names[names.index("finish") + 1 :]
    assert outside == sorted(set(outside)) and len(outside) == 2 * len(tool_server.TOOLS)
    assert "7 left" in (await results(rig, await rig.follow(first, "And the stock?")))[0]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (None, "No such file"),
        ("raise SystemExit('no config file')", "its last output was: no config file"),
        ("import sys; sys.stdin.read()", "no answer in 1 s"),
    ],
)
async def test_a_server_that_does_not_start_is_refused_before_any_call(rig, monkeypatch, code, words):
    monkeypatch.setattr("agent_core.agent.mcp_servers.START_SECONDS", 1)
    box = await rig.serve(walk(1))
    with pytest.raises(SetupError, match=words):
        await rig.start(mcp=(shlex.join([sys.executable, "-S", "-c", code]) if code else "./no-such-server",))
    assert not box.ledger and not await queries.search_runs(rig.database)


async def test_each_call_waits_for_its_own_approval_off_the_clock(rig):
    paid = []

    def pay(euros: int):
        paid.append(euros)

    await rig.serve([NEXT, *(Call("pay", {"euros": euros}) for euros in ("many", 1, 2, 3)), FINISH])
    run = await rig.start(functions=[pay], approve=True)
    first = await until(lambda: run.approval)
    assert (run.status, first.action, run.active_since) == ("paused", "Call the tool pay\neuros: 1", None)
    for kind, value in (
        ("continue", ""),
        ("approve", "another"),
        ("decline", first.id),
        ("approve", first.id),
    ):
        await rig.send(run, kind, value)
    second = await until(lambda: run.approval != first and run.approval)
    await rig.send(run, "approve", second.id)
    await until(lambda: run.approval not in (None, second))
    await rig.send(run, "kill")
    run = await rig.ended(run)
    assert (run.status, run.approval, paid) == ("killed", None, [2])
    assert "the user declined" in (await results(rig, run))[2]
    assert await rig.events(run, "continue") == ["declined by the user", "approved by the user"]

    await rig.resume(run)
    assert any("so it was not done: Call the tool pay" in part.text for part in rig.model.requests[-1].parts)


async def test_an_empty_text_reaches_a_function_in_place_of_its_default(rig):
    def delete(pattern: str = "*") -> str:
        return f"deleted <{pattern}>"

    calls = Call("delete", {"pattern": ""}), Call("delete", {"pattern": None})
    assert await told(rig, *calls, functions=[delete]) == ["deleted <>", "deleted <*>"]


async def test_an_empty_file_of_instructions_is_refused(tmp_path):
    (file := tmp_path / "rules.md").write_text("\n")
    assert_refused(await cachewatch("run", "Task", "--model", LOCAL, "--instructions", file), "is empty")
