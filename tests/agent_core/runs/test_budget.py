"""The daily budget, as the agent and the proxy meet it. `test_invariants.py` races processes for it."""

import asyncio
import time
from contextlib import AsyncExitStack
from decimal import Decimal

import pytest

from agent_core.agent.prompts import LAST_CALL
from agent_core.agent.setup import prepare
from agent_core.config.settings import load_config
from agent_core.errors import SetupError
from agent_core.runs.spec import RunSpec
from agent_core.study.progress import is_result
from storage import budget, upkeep
from storage.database import StorageError
from storage.writer import open_writer
from tests.agent_core.proxy.rig import BODY, REPLY, answer, proxying, stub
from tests.support.records import a_run, save_step
from tests.support.rig import LOCAL, walk

FREE = '[models."compatible:local"]\nprices = { input = 0, output = 0 }\n'
# Each call costs $1, at its worst and in fact.
DOLLAR_A_CALL = '[models."anthropic:claude-sonnet-5-6"]\nprices = { input = 0, output = 10000 }\n'
FULL_REPLY = REPLY | {"usage": {"input_tokens": 7, "output_tokens": BODY["max_tokens"]}}


@pytest.fixture(autouse=True)
def noon(monkeypatch):
    """Gives a function that moves the clock on by so many hours."""
    real, monkeypatch.skipped = time.time, budget.start_of_day(time.time()).timestamp() + 43_200 - time.time()
    monkeypatch.setattr(time, "time", lambda: real() + monkeypatch.skipped)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key")
    return lambda hours: setattr(monkeypatch, "skipped", monkeypatch.skipped + 3600 * hours)


async def spend(writer, dollars, run_id="earlier", hours_ago=0, state="done", **fields):
    run = a_run(run_id, created_at=time.time() - 3600 * hours_ago, **fields)
    save_step(writer, run, cost=Decimal(dollars), worst_cost=Decimal(dollars), state=state)
    await writer.flush()


async def in_full(request):
    await asyncio.sleep(0.02)
    return await answer(request, FULL_REPLY)


async def test_a_run_answers_with_what_it_has_and_the_next_makes_no_call(rig, paper, configure):
    configure("[budget]\ndaily = 20")
    await rig.serve(walk(500))
    await spend(rig.writer, "19.90")
    first = await rig.run(sandbox=None)
    assert (first.status, first.reason) == ("limit", "reached the daily budget of $20")
    assert first.calls > 1 and first.cost <= Decimal("0.10") and not is_result(first)
    assert LAST_CALL in str((await rig.requests(first))[-1]["messages"][-1])
    await spend(rig.writer, "0.09", "more")
    second = await rig.run(sandbox=None)
    assert (second.stop_kind, second.calls, len(rig.box.ledger)) == ("daily_budget", 0, first.calls)


async def test_the_sandbox_and_a_free_model_go_on_when_it_is_spent(rig, paper, configure):
    configure(f"[budget]\ndaily = 1\n{FREE}")
    await rig.serve(walk(1))
    await spend(rig.writer, 2)
    assert (await rig.run()).status == (await rig.run(LOCAL, sandbox=None)).status == "answered"
    assert (await budget.usage_today(rig.database)).used == 2


def test_a_model_without_prices_is_refused(configure):
    configure("[budget]\ndaily = 1")
    with pytest.raises(SetupError, match="a daily budget is set, and cannot hold"):
        prepare(RunSpec("Find it.", LOCAL, base_url="http://127.0.0.1:1/v1"), load_config())


async def test_what_counts(tmp_path, noon):
    async with open_writer(tmp_path / "runs.db") as writer:

        async def usage():
            today = await budget.usage_today(writer.database)
            return today.spent, today.in_flight

        await spend(writer, 1, "yesterday", hours_ago=12.1)
        await spend(writer, 2, "deleted", hours_ago=11.9)
        await spend(writer, 4, "demo", simulated=True, spec={"sandbox": {}})
        await spend(writer, 8, "live", status="running", state="pending")
        await upkeep.delete_runs(writer.database, ["yesterday", "deleted", "demo"])
        assert await usage() == (2, 8)
        noon(0.01)  # with no heartbeat, as after a crash
        assert await usage() == (10, 0)
        noon(11.98)
        await spend(writer, 16, "late", status="running", state="pending")
        noon(0.02)
        await writer.flush()
        assert await usage() == (0, 16)


async def test_proxies_share_it_and_outlast_a_restart(tmp_path, configure):
    configure(f"[budget]\ndaily = 5\n{DOLLAR_A_CALL}")
    async with stub(in_full) as (url, received):
        async with AsyncExitStack() as held:
            rigs = [await held.enter_async_context(proxying(tmp_path, url, load_config())) for _ in range(3)]
            replies = await asyncio.gather(*(rig.post() for rig in rigs * 4))
        assert sorted(reply.status for reply in replies) == [200] * 5 + [403] * 7
        async with proxying(tmp_path, url, load_config()) as rig:
            assert b"the daily budget of $5" in (await rig.post()).data
            assert await rig.database.rows("SELECT * FROM reservations") == []
    assert len(received) == 5


async def test_a_proxied_run_goes_on_after_midnight(tmp_path, configure, noon):
    configure(f"[budget]\ndaily = 1\n{DOLLAR_A_CALL}")
    noon(11.99)
    async with stub(in_full) as (url, _), proxying(tmp_path, url, load_config()) as rig:
        statuses = []
        for hours in (0, 0, 0.02, 0):
            noon(hours)
            statuses.append((await rig.post(path="/run/nightly/v1/messages")).status)
        assert statuses == [200, 403, 200, 403]


async def test_the_proxy_sends_nothing_that_it_cannot_count(tmp_path, configure, monkeypatch):
    async def locked(*_):
        raise StorageError("the database is locked")

    configure("[budget]\ndaily = 5")
    async with stub() as (url, received), proxying(tmp_path, url, load_config()) as rig:
        unpriced = await rig.post(BODY | {"model": "unheard-of"}, "/run/other/v1/messages")
        monkeypatch.setattr(budget, "reserve", locked)
        unchecked = await rig.post(path="/run/third/v1/messages")
        assert (unpriced.status, unchecked.status, received) == (403, 503, [])


async def test_a_batch_is_refused_since_it_could_spend_any_amount(tmp_path, configure):
    configure("[budget]\ndaily = 20")
    async with stub() as (url, received), proxying(tmp_path, url, load_config()) as rig:
        response = await rig.post(path="/v1/messages/batches")
    assert response.status == 403 and b"the daily budget of $20" in response.data and not received


async def test_the_command_runs_once_a_day_for_all_processes(tmp_path, configure, noon, monkeypatch):
    log = tmp_path / "warnings.txt"
    monkeypatch.setenv("LOG", str(log))
    command = "echo $CACHEWATCH_SPENT_USD of $CACHEWATCH_BUDGET_USD >> $LOG"
    configure(f"[budget]\ndaily = 9\nwarn_at = 2\non_warning = '{command}'\n{DOLLAR_A_CALL}")
    async with stub(in_full) as (url, _):
        for hours, calls, lines in ((0, 1, 0), (0, 1, 1), (0, 1, 1), (24, 2, 2)):
            noon(hours)
            async with proxying(tmp_path, url, load_config()) as rig:
                for _ in range(calls):
                    await rig.post()
            assert (log.read_text() if log.exists() else "") == "2.0000 of 9\n" * lines
    assert "$2.00 of the daily budget of $9 is spent" in rig.said


async def test_a_stop_below_the_level_warns_and_a_failing_command_is_reported(tmp_path, configure):
    configure(f"[budget]\ndaily = 0.60\non_warning = 'echo no route >&2; exit 3'\n{DOLLAR_A_CALL}")
    async with stub() as (url, _), proxying(tmp_path, url, load_config()) as rig:
        assert (await rig.post()).status == 403
    assert rig.said[-2:] == [
        "$0.00 of the daily budget of $0.60 is spent, and it has stopped a run",
        "the command in budget.on_warning exited with status 3: no route",
    ]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("daily = -1", "budget.daily"),
        ("daily = nan", "budget.daily"),
        ("daily = true", "budget.daily"),
        ("dayly = 20", "did you mean 'daily'"),
        ("warn_at = 5", "'budget.daily' is missing"),
        ("daily = 20\nwarn_at = 80", "warn_at is in dollars"),
    ],
)
def test_a_bad_budget_is_refused(configure, table, words):
    configure(f"[budget]\n{table}")
    with pytest.raises(SetupError, match=words):
        load_config()
