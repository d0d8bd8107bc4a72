"""What must hold whatever the provider, the user and the machine do.

1. No limit is passed, or switched off.
2. A kill always lands, and a runner that has lost a run makes no call for it.
3. No billed call is unrecorded.
"""

import json
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache, wraps
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from agent_core.agent.setup import prepare
from agent_core.config.settings import Budget, Config
from agent_core.errors import SetupError
from agent_core.runs.spec import RunSpec
from storage import queries
from storage.budget import start_of_day
from storage.database import StorageError
from storage.records import Limits, Run
from storage.rows import from_row
from tests.agent_core.runs.simulation import FLAT_CHARGE, REPLIES, Process
from tests.support.paper import PaperPool
from tests.support.rig import LOCAL, SONNET

COSTS = st.sampled_from([Decimal("1.5"), Decimal("0.4"), Decimal("0.1")])
DAILY = st.sampled_from([Decimal("0.6"), None, Decimal("1.5")])
LIMITS = st.builds(Limits, st.sampled_from([8, 4, 2]), st.sampled_from([10**6, 40_000, 9000]), COSTS)
ROUNDS = st.lists(st.lists(st.sampled_from(REPLIES), min_size=3, max_size=3), min_size=1, max_size=3)
TALLY = Counter()  # over all examples, for the soak to report
PICK = st.integers(0, 11)
MALFORMED = [
    "nonsense",
    "[1]",
    "null",
    '{"cost": null}',
    '{"cost": 0}',
    '{"cost": "NaN"}',
    '{"x": 1}',
    b"\xff",
]


@cache
def setup_for(model):
    spec = RunSpec("Find it.", model, base_url="http://127.0.0.1:1/v1", screenshots="off", sandbox={})
    setup = prepare(spec, Config())
    return replace(setup, spec=replace(spec, sandbox=None)) if model == SONNET else setup  # for the budget


def only_if(condition):
    """In place of a precondition, which must not depend on the outcome of a race, as a run's state does."""

    def decorate(step):
        @wraps(step)
        def guarded(self, *given, **drawn):
            if condition(self):
                step(self, *given, **drawn)

        return guarded

    return decorate


class Runners(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path, self.patch = Path(mkdtemp(), "runs.db"), pytest.MonkeyPatch()
        real, pool, self.midnight = time.time, PaperPool(), start_of_day(time.time()).timestamp()
        self.skipped, self.daily = self.midnight - real() + 1, None
        pool.page_chars = 400
        self.patch.setattr(time, "time", lambda: real() + self.skipped)
        self.patch.setattr("agent_core.agent.runner.BrowserPool", pool)
        self.patch.setattr("agent_core.agent.caller.FIRST_WAIT_SECONDS", 0)
        self.processes, self.sent, self.violations, self.file = [], [], [], None
        # What the user has asked for, by run.
        self.limits, self.owners, self.killed, self.faulted = {}, {}, set(), set()

    def teardown(self):
        for process in self.processes:
            process.end(crash=False)
        if self.file:
            self.file.close()
        self.patch.undo()
        shutil.rmtree(self.path.parent)
        TALLY.update({"runs": len(self.limits), "faulted runs": len(self.faulted), "calls": len(self.sent)})

    def stored(self):
        return {row["id"]: from_row(Run, row) for row in self.file.execute("SELECT * FROM runs")}

    def billed(self, run_id):
        return [call for call in self.sent if call.run_id == run_id and call.cost]

    def on_send(self, call):
        """An assertion here would only fail the run, so violations are kept for the invariant."""
        self.sent.append(call)
        limits, billed, run = self.limits[call.run_id], self.billed(call.run_id), self.stored()[call.run_id]
        together = [other for other in self.sent if other.process is call.process]
        # A server with no prices can be held to a limit only once it has stated a charge.
        is_priced = run.model == SONNET or any(other.is_counted for other in billed)
        all_priced = all(other.cost != FLAT_CHARGE for other in together)
        [(rows,)] = self.file.execute(
            "SELECT count(*) FROM calls WHERE run_id = ? AND state != 'rejected'", [run.id]
        )
        today = sum(other.cost for other in self.sent if other.cost != FLAT_CHARGE)
        is_first_day = time.time() < self.midnight + 23 * 3600
        checks = {
            "a call after a kill": call.run_id not in self.killed,
            "a call without the lease": self.owners[call.run_id] is call.process,
            "an unrecorded call": rows >= len(billed),
            "the step limit": len(billed) <= limits.steps,
            "the token limit": sum(other.tokens.total for other in billed) <= limits.tokens,
            "the cost limit": not is_priced or sum(other.cost for other in billed) <= limits.cost,
            "the total": not all_priced or sum(other.cost for other in together) <= call.process.total_cost,
            "the daily budget": not (self.daily and is_first_day) or today <= self.daily,
        }
        self.violations += [name for name, holds in checks.items() if not holds]

    def awake(self):
        return [process for process in self.processes if not process.is_suspended]

    def waiting_calls(self):
        return [call for call in self.sent if not call.reply.done() and call.process in self.processes]

    def settle(self):
        for process in self.awake():
            process.settle(self.sent)

    def fault(self, name, run_ids):
        TALLY[name] += 1
        self.faulted |= set(run_ids)

    def live_in(self, process):
        return [run.id for _, run in process.runs.values() if run.is_live]

    def live(self):
        return [
            run_id
            for process in self.processes
            for run_id in self.live_in(process)
            if self.owners[run_id] is process
        ]

    def an_awake_process(self, total):
        if not self.awake():
            setups = [setup_for(SONNET), setup_for(LOCAL)]
            self.processes.append(Process(self.path, setups, 3 * total, self.on_send, self.patch))
        return self.awake()[-1]

    def order(self, pick, kind, value=""):
        live = self.live()
        run_id = live[pick % len(live)]
        self.file.execute(
            "INSERT INTO controls (run_id, kind, value) VALUES (?, ?, ?)", (run_id, kind, value)
        )
        return run_id

    @initialize(total=COSTS, limits=LIMITS, rounds=ROUNDS, daily=DAILY)
    def begin(self, total, limits, rounds, daily):
        self.daily, config = daily, Config(budget=daily and Budget(daily=daily))
        self.patch.setattr("agent_core.agent.runner.load_config", lambda: config)
        self.an_awake_process(total)
        self.file = sqlite3.connect(self.path, isolation_level=None, timeout=30)
        self.file.row_factory = sqlite3.Row
        self.start([(SONNET, limits), (SONNET, limits), (LOCAL, limits)], total, rounds)

    @rule(
        runs=st.lists(st.tuples(st.sampled_from([SONNET, SONNET, LOCAL]), LIMITS), min_size=2, max_size=4),
        total=COSTS,
        rounds=ROUNDS,
    )
    @only_if(lambda self: len(self.live()) < 3)
    def start(self, runs, total, rounds):
        process = self.an_awake_process(total)

        async def all_at_once():
            for model, limits in runs:
                run = process.start(replace(setup_for(model), limits=replace(limits, seconds=3600.0)))
                self.limits[run.id], self.owners[run.id] = limits, process

        process.do(all_at_once())
        self.settle()
        self.reply(rounds)

    @rule(rounds=ROUNDS)
    @only_if(lambda self: self.waiting_calls())
    def reply(self, rounds):
        for kinds in rounds:
            for call, kind in zip(self.waiting_calls(), kinds, strict=False):
                call.reply.set_result(kind)
                if kind not in ("click", "long", "finish"):
                    self.fault(kind, [call.run_id])
            self.settle()

    @rule(pick=PICK)
    @only_if(lambda self: self.live())
    def kill(self, pick):
        self.killed.add(run_id := self.order(pick, "kill"))
        self.fault("kill", [run_id])
        self.settle()

    @rule(pick=PICK, kind=st.sampled_from(["pause", "continue", "continue", "note"]))
    @only_if(lambda self: self.live())
    def steer(self, pick, kind):
        self.order(pick, kind, "Hurry.")
        self.settle()

    @rule(pick=PICK, limits=LIMITS)
    @only_if(lambda self: self.live())
    def change_limits(self, pick, limits):
        value = json.dumps({"steps": limits.steps, "tokens": limits.tokens, "cost": str(limits.cost)})
        self.limits[self.order(pick, "limits", value)] = limits
        self.settle()

    @rule(
        pick=PICK, kind=st.sampled_from(["limits", "limits", "unheard-of"]), value=st.sampled_from(MALFORMED)
    )
    @only_if(lambda self: self.live())
    def malformed_order(self, pick, kind, value):
        self.fault("malformed order", [self.order(pick, kind, value)])
        self.settle()

    @rule(turns=st.integers(0, 40), seconds=st.sampled_from([4, 11, 7200]), crash=st.booleans())
    @only_if(lambda self: self.awake())
    def suspend_or_crash(self, turns, seconds, crash):
        """At any point between a reply and the next call."""
        process = self.awake()[0]
        self.fault("crash" if crash else "suspension", self.live_in(process))
        for call in [call for call in self.waiting_calls() if call.process is process][:1]:
            call.reply.set_result("click")
        process.turn(turns)
        process.is_suspended = True
        if crash:
            self.processes.remove(process)
            process.end(crash=True)
        self.skipped += seconds
        self.settle()

    @rule()
    @only_if(lambda self: len(self.awake()) < len(self.processes))
    def wake(self):
        next(process for process in self.processes if process.is_suspended).is_suspended = False
        self.settle()

    @rule(pick=PICK, limits=LIMITS, total=COSTS)
    @only_if(lambda self: self.limits)
    def resume(self, pick, limits, total):
        process = self.an_awake_process(total)
        runs = process.do(queries.search_runs(process.writer.database))
        if not (stopped := [run for run in runs if not run.is_live and run.status != "answered"]):
            return
        run = stopped[pick % len(stopped)]

        async def resuming():
            await process.resume(run, setup_for(run.model), limits)
            self.limits[run.id], self.owners[run.id] = limits, process
            self.killed.discard(run.id)
            TALLY["resume"] += 1

        with suppress(SetupError, StorageError):  # it has no room, or nothing to resume from
            process.do(resuming())
        self.settle()

    @invariant()
    def nothing_forbidden_was_sent(self):
        assert not self.violations

    @invariant()
    def the_record_is_true(self):
        for run in self.stored().values() if self.file else ():
            owner, billed = self.owners[run.id], self.billed(run.id)
            assert None not in (run.limits.steps, run.limits.tokens, run.limits.cost, run.limits.seconds)
            assert run.stop_kind not in ("internal_error", "time_limit"), run.reason
            assert run.worst_tokens >= sum(call.tokens.total for call in billed)
            assert run.model == LOCAL or run.worst_cost >= sum(call.cost for call in billed)
            if owner in self.awake():
                assert not (run.is_live and run.id in self.killed)
                exact = self.file.execute(
                    "SELECT cost FROM calls WHERE run_id = ? AND state = 'done' AND NOT estimated", [run.id]
                )
                assert Counter(Decimal(cost) for (cost,) in exact) <= Counter(call.cost for call in billed)


def explore(examples, number):
    options = settings(
        max_examples=examples,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(Runners), settings=options)


def test_no_limit_kill_or_record_fails():
    explore(15, 1)
