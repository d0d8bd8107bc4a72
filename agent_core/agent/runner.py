"""Several runs in one process, sharing a browser, a writer, their clients and a cost cap."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from agent_core.agent import resuming
from agent_core.agent.checkpoints import Checkpoint, CheckpointKeeper
from agent_core.agent.loop import Agent, Ending, Shared
from agent_core.agent.mcp_servers import Server, ServerCommand, open_servers
from agent_core.agent.setup import Setup
from agent_core.agent.steering import Steering
from agent_core.browser.pool import BrowserPool
from agent_core.config.settings import load_config
from agent_core.providers.client import Account, Client
from agent_core.runs import stops
from agent_core.runs.budget import DailyBudget
from agent_core.runs.controls import ControlReader, follow_controls
from agent_core.runs.ledger import Ledger
from agent_core.runs.limit_values import DEFAULT_TOTAL_COST, overlaid
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.oversight import oversee
from agent_core.runs.spec import Capacity
from agent_core.runs.state import RunState, new_id
from agent_core.runs.worst_case import TotalCap
from storage.records import Limits, Run
from storage.writer import Writer


@dataclass(frozen=True, slots=True)
class Started:
    state: RunState
    done: asyncio.Task[None]

    @property
    def run(self) -> Run:
        """Kept up to date as the run goes on."""
        return self.state.run


class Runner:
    def __init__(
        self,
        writer: Writer,
        controls: ControlReader,
        pool: BrowserPool,
        clients: dict[Account, Client],
        servers: dict[ServerCommand, Server],
        capacity: Capacity,
        daily: DailyBudget | None,
        compares: bool,
    ) -> None:
        self.total = TotalCap(
            capacity.total_cost or DEFAULT_TOTAL_COST, daily, is_default=capacity.total_cost is None
        )
        self.is_interrupted = False
        self._writer = writer
        self._controls = controls
        self._pool = pool
        self._clients = clients
        self._servers = servers
        self._compares = compares
        self._slots = asyncio.Semaphore(capacity.concurrency)
        self._live: dict[asyncio.Task[None], Steering] = {}

    def start(self, setup: Setup, study_id: str | None = None, study_cell: str | None = None) -> Started:
        """Put a run on the record. It waits its turn if as many as the concurrency are under way."""
        state = self._new_run(setup, study_id, study_cell)
        return self._launch(setup, state, Ledger(state), MissTracker(), None)

    async def follow(self, earlier: Run, setup: Setup) -> Started:
        """Start a run whose task is a further question, on the history of one that has ended."""
        start, previous = await resuming.follow_on(self._writer, earlier, setup)
        state = self._new_run(setup)
        state.cache_expires(earlier.cache_expires_at)
        if earlier.table_rows:  # the history speaks of these rows, and the model may add to them
            state.collected(earlier.table_rows)
        state.event("follow", f"goes on from run {earlier.id}")
        CheckpointKeeper(state).save(start)  # at once, or a resume would lack the history
        return self._launch(setup, state, Ledger(state), MissTracker(previous), start)

    def _new_run(self, setup: Setup, study_id: str | None = None, study_cell: str | None = None) -> RunState:
        spec = setup.spec
        run = Run(
            new_id(),
            spec.task,
            spec.model,
            spec.policy,
            time.time(),
            simulated=spec.sandbox is not None,
            spec=spec.to_json(),
            limits=setup.limits,
            study_id=study_id,
            study_cell=study_cell,
            tags=spec.tags,
        )
        return RunState(self._writer, run, self.total)

    async def resume(self, run: Run, setup: Setup, changes: Limits) -> Started:
        limits, ended_as = overlaid(run.limits, changes), run.status
        resumed = await resuming.take_over(self._writer, run, setup, limits)
        state = RunState(self._writer, run, self.total)
        state.reopen(f"resumed; it had ended as {ended_as}", keep_answer=True)
        state.set_limits(limits)
        ledger = Ledger(state)
        ledger.take_over(resumed.calls, setup.model)
        return self._launch(setup, state, ledger, MissTracker(resumed.previous), resumed.checkpoint)

    def interrupt(self, reason: str) -> None:
        self.is_interrupted = True
        for steering in self._live.values():
            steering.state.request_stop(stops.INTERRUPTED(reason))
            steering.cut_short()

    async def wait(self) -> None:
        while self._live:
            await asyncio.wait(self._live)

    def _launch(
        self, setup: Setup, state: RunState, ledger: Ledger, misses: MissTracker, saved: Checkpoint | None
    ) -> Started:
        steering = Steering(setup, state, misses, self._controls)
        is_compared = self._compares or state.run.study_id is not None
        tools = setup.tools.named(self._servers)
        shared = Shared(self._pool, self._clients.get(setup.account), tools, cache=not is_compared)
        agent = Agent(setup, steering, ledger, shared, saved, misses)
        task = asyncio.create_task(self._run_to_end(agent, steering))
        self._live[task] = steering
        task.add_done_callback(self._live.pop)
        state.doing("queued")
        if self.is_interrupted:
            state.request_stop(stops.INTERRUPTED("the runner was stopping"))
        return Started(state, task)

    async def _run_to_end(self, agent: Agent, steering: Steering) -> None:
        """The ending is recorded first, and the browser tidied after, so that a kill shows at once."""
        state = steering.state
        async with AsyncExitStack() as held:
            try:
                with steering.stoppable():
                    await held.enter_async_context(self._slots)
                    held.push_async_callback(agent.close)
                    ending = await self._work(agent, state)
            except (Exception, asyncio.CancelledError) as error:  # one run's fault must not end the others
                ending = Ending(steering.stop_after(error))
            state.end(ending.stop, ending.answer)

    async def _work(self, agent: Agent, state: RunState) -> Ending:
        state.start_clock()
        self.total.sharers += 1
        try:
            return await agent.work()
        finally:
            self.total.sharers -= 1


@asynccontextmanager
async def open_runner(writer: Writer, setups: Sequence[Setup], capacity: Capacity) -> AsyncIterator[Runner]:
    """Ready to start any of these setups. Leaving it interrupts the runs that are still live."""
    accounts = {setup.account for setup in setups if setup.spec.has_model}
    async with AsyncExitStack() as held:
        daily = await held.enter_async_context(oversee(writer, load_config()))
        # Importing an SDK takes as long as starting the browser, so the two go side by side.
        importing = asyncio.create_task(asyncio.to_thread(lambda: {key: Client(key) for key in accounts}))
        pool = await held.enter_async_context(BrowserPool(capacity.headed, capacity.browser_urls))
        clients = await importing
        for client in clients.values():
            held.push_async_callback(client.aclose)
        commands = [command for setup in setups for command in setup.tools.commands]
        servers = await held.enter_async_context(open_servers(commands))
        for setup in setups:
            setup.tools.named(servers)  # too many are refused before any run is on the record
        controls = await held.enter_async_context(follow_controls(writer))
        specs = [setup.spec for setup in setups]
        policies = {(spec.policy, spec.history_budget, spec.page_pointers) for spec in specs}
        runner = Runner(writer, controls, pool, clients, servers, capacity, daily, compares=len(policies) > 1)
        try:
            yield runner
        finally:
            runner.interrupt("its runner was stopped")
            await runner.wait()
