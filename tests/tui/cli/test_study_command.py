"""Whole studies on a paper browser. The sandbox's ledger is the provider's view of them."""

import asyncio
import json
from decimal import Decimal

import pytest

from agent_core.agent import runner
from agent_core.providers.lookup import parse_model
from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from storage import controls, queries, studies
from storage.database import open_database
from tests.support.in_process import assert_refused, cachewatch
from tests.support.paper import PaperPool
from tests.support.rig import HOSTED, LOCAL, NEXT, SOL, until
from tui.cli import running


class Bench:
    """Its model turns pages until `steps` calls are made, then answers. `hang_after` runs, pages hang."""

    def __init__(self, folder):
        self.file, self.db, self.facts = folder / "prices.toml", folder / "runs.db", folder / "facts.csv"
        self.facts.write_text("Title,Price\nDune,51.77\nEmma,3\n")
        self.steps, self.hang_after, self.answers = 2, None, 0

    def reply(self, request):
        if self.answers == self.hang_after:
            return Reply(calls=(Call("click", {"ref": "hang"}),))
        if sum(part.call is not None for part in request.parts) + 1 < self.steps:
            return Reply(calls=(NEXT,))
        self.answers += 1
        return Reply("- Dune: £51.77\n- Emma: £4")

    def write(self, models=(SOL,), **changes):
        settings = {
            "task": "Find the prices.",
            "url": self.box.shop_url,
            "reference": self.facts.name,
            "policies": ["baseline", "keep-all"],
            "repeats": 2,
            "concurrency": 1,
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in (settings | changes).items() if value]
        for model in models:
            base_url = self.box.base_url(parse_model(model).provider)
            lines += "[[models]]", f'name = "{model}"', f'base_url = "{base_url}"'
        self.file.write_text("\n".join(lines))

    async def study(self, *options):
        done = await cachewatch("study", self.file, "--json", "--db", self.db, *options)
        done.runs = [json.loads(line) for line in done.out.splitlines() if line.startswith("{")]
        return done

    async def stored(self):
        async with open_database(self.db) as database:
            return await queries.search_runs(database, descending=False)


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "BrowserPool", PaperPool())
    monkeypatch.setattr(running, "on_stop_signal", lambda _: None)  # the command runs in a thread
    for key in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(key, "unused")
    bench = Bench(tmp_path)
    async with Sandbox(model=bench.reply) as bench.box:
        bench.write()
        yield bench


def ids(done):
    return {run["id"] for run in done.runs}


async def test_the_plan_comes_first_and_costs_nothing(bench):
    bench.write(max_cost=2, max_total_cost=7)
    done = await bench.study("--plan")
    assert (done.status, bench.box.ledger, bench.db.exists()) == (0, [], False)
    assert "4 in 2 conditions" in done.out
    assert "at most $7.00 (4 × $2.00 a run; total cap $7.00)" in done.out
    bench.write(polices=["tail"])
    assert_refused(await bench.study(), "did you mean 'policies'")


async def test_the_plan_checks_the_sandboxs_values(bench):
    bench.write(models=(), url=None)
    bench.file.write_text(f'{bench.file.read_text()}\n[[models]]\nname = "{SOL}"\n[sandbox]\nbooks = 5000')
    assert_refused(await bench.study("--plan"), "prices.toml: The sandbox's books cannot be 5000")


async def test_the_plan_needs_no_key_and_the_study_does(bench, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    done = await bench.study("--plan")
    assert (done.status, "at most $20.00 (" in done.out, "set OPENAI_API_KEY" in done.out) == (0, True, True)
    assert_refused(await bench.study(), "OPENAI_API_KEY is not set")


async def test_a_study_is_run_once_and_can_grow(bench):
    first = await bench.study()
    assert (first.status, [run["score"] for run in first.runs]) == (0, [{"found": 3, "total": 4}] * 4)
    assert first.err.index("at most $20.00") < first.err.index("[1/4]")

    bench.facts.write_text("Title,Price\nDune,51.77\nEmma,4\n")
    again = await bench.study()
    assert (again.status, ids(again), len(bench.box.ledger)) == (0, ids(first), 8)
    assert {run["score"]["found"] for run in again.runs} == {4}

    bench.write(policies=["baseline", "keep-all", "auto"])
    grown = await bench.study()
    assert (len(grown.runs), len(bench.box.ledger)) == (6, 12)
    assert ids(first) < ids(grown)


async def test_other_settings_or_fresh_start_a_new_study(bench):
    bench.write(repeats=1, policies=["tail"])
    first, fresh = await bench.study(), await bench.study("--fresh")
    assert ids(await bench.study()) == ids(fresh) != ids(first)
    bench.write(repeats=1, policies=["tail"], max_steps=9)
    assert "New study" in (await bench.study("--plan")).out


async def test_no_run_reads_what_another_cached(bench):
    bench.write((*HOSTED, LOCAL), policies=["keep-all"], repeats=3)
    await bench.study()
    first_calls, second_calls = bench.box.ledger[::2], bench.box.ledger[1::2]
    assert [entry.tokens.cache_read for entry in first_calls] == [0] * 9
    assert all(entry.tokens.cache_read > 1000 for entry in second_calls)


async def test_a_failed_run_ends_alone_and_is_repeated_only_on_request(bench):
    bench.box.inject("quota", after=1)
    first = await bench.study()
    assert (first.status, sorted(run["status"] for run in first.runs)) == (1, ["answered"] * 3 + ["failed"])
    again = await bench.study()
    assert (ids(again), "1 failed or killed, which --retry" in again.err) == (ids(first), True)
    retried = await bench.study("--retry")
    assert (retried.status, len(ids(retried) - ids(first))) == (0, 1)


async def test_a_run_that_never_got_a_reply_is_no_result(bench):
    bench.box.inject("quota")
    assert [run["counted"] for run in (await bench.study()).runs].count(False) == 1
    assert (await bench.study()).status == 0


async def test_the_total_cap_counts_what_was_spent_before(bench):
    bench.steps = 6
    bench.write(max_total_cost=0.15, repeats=4)
    stopped = await bench.study()
    calls = len(bench.box.ledger)
    assert stopped.status == 1
    assert Decimal("0.1") < sum(run.cost for run in await bench.stored()) <= Decimal("0.15")
    assert [run["counted"] for run in stopped.runs if run["status"] == "limit"].count(True) == 0

    assert "the total cap of $0.150 is reached" in (await bench.study()).err
    assert len(bench.box.ledger) == calls
    await bench.study("--max-total-cost", "0.25")
    assert Decimal("0.15") < sum(run.cost for run in await bench.stored()) <= Decimal("0.25")
    assert (await bench.study("--max-total-cost", "5")).status == 0


async def test_a_running_study_is_not_run_twice_and_stops_when_all_are_killed(bench):
    bench.hang_after = 1
    running_now = asyncio.create_task(bench.study())
    await until(lambda: len(bench.box.ledger) == 3)
    async with open_database(bench.db) as database:
        [study] = await queries.studies(database)
        with pytest.raises(queries.StorageError, match="running in another process"):
            await studies.claim(database, study, "another")
        for run in reversed(await queries.live_runs(database)):
            await controls.send(database, run.id, "kill")
    assert ((await running_now).status, len(bench.box.ledger)) == (1, 3)

    bench.hang_after = None
    assert (await bench.study()).status == 0
    assert sorted(run.status for run in await bench.stored()) == ["answered"] * 4 + ["killed"]


async def test_the_shop_can_be_served_to_the_users_own_models(bench):
    bench.write(url=None, repeats=1, policies=["tail"], **{"sandbox.shop_only": True})
    done = await bench.study()
    [run] = await bench.stored()
    assert (done.status, len(bench.box.ledger), "no real money" in done.err) == (0, 2, False)
    assert run.spec["url"] not in (None, bench.box.shop_url)


async def test_a_run_that_is_killed_alone_is_a_result(bench):
    bench.hang_after = 3
    running_now = asyncio.create_task(bench.study())
    await until(lambda: len(bench.box.ledger) == 7)
    async with open_database(bench.db) as database:
        await controls.send(database, (await queries.live_runs(database))[-1].id, "kill")
    assert [run["counted"] for run in (await running_now).runs] == [True] * 4
