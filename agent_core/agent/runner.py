"""Several runs in one process, sharing a browser, a writer, their clients and a cost cap."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from agent_core.agent import resuming
from agent_core.agent.caller import GaveUp
from agent_core.agent.checkpoints import Checkpoint
from agent_core.agent.loop import Agent, Ending, Shared
from agent_core.agent.setup import Setup
from agent_core.agent.steering import Steering
from agent_core.browser.observation import BrowserLost
from agent_core.browser.pool import BrowserPool
from agent_core.providers.client import Account, Client
from agent_core.runs.limits import DEFAULT_TOTAL_COST, LimitReached, Purse
from agent_core.runs.recorder import Recorder, new_id
from agent_core.runs.spec import Capacity
from storage import controls
from storage.database import StorageError
from storage.records import Limits, Run, Status
from storage.writer import Writer

POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Started:
    run: Run  # kept up to date as the run goes on
    done: asyncio.Task[None]


class Runner:
    def __init__(
        self, writer: Writer, pool: BrowserPool, clients: dict[Account, Client], capacity: Capacity
    ) -> None:
        self.purse = Purse(capacity.total_cost or DEFAULT_TOTAL_COST)
        self.is_interrupted = False
        self._writer = writer
        self._pool = pool
        self._clients = clients
        self._cap_is_default = capacity.total_cost is None
        self._slots = asyncio.Semaphore(capacity.concurrency)
        self._live: dict[str, Steering] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, setup: Setup, study_id: str | None = None, study_cell: str | None = None) -> Started:
        """Put a run on the record. It waits its turn if as many as the concurrency are under way."""
        spec = setup.spec
        run = Run(new_id(), spec.task, spec.model, spec.policy, time.time(), spec=spec.to_json())
        run.limits, run.simulated = setup.limits, spec.sandbox is not None
        run.study_id, run.study_cell = study_id, study_cell
        return self._launch(setup, Recorder(self._writer, run), None)

    async def resume(self, run: Run, setup: Setup, changes: Limits) -> Started:
        resumed = await resuming.take_over(self._writer, run, setup, changes)
        return self._launch(setup, resumed.recorder, resumed.checkpoint)

    def stop(self, run_id: str, status: Status, reason: str) -> None:
        if run_id in self._live:
            self._live[run_id].stop(status, reason)

    def interrupt(self, reason: str) -> None:
        self.is_interrupted = True
        for steering in self._live.values():
            steering.stop("interrupted", reason)

    async def wait(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _launch(self, setup: Setup, recorder: Recorder, saved: Checkpoint | None) -> Started:
        run = recorder.run
        steering = Steering(setup, recorder)
        self._make_room_for(steering)
        shared = Shared(self._pool, self._clients[setup.account], self.purse)
        task = asyncio.create_task(
            self._see_through(Agent(setup, recorder, steering, shared, saved), recorder)
        )
        self._live[run.id] = steering
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        recorder.doing("queued")
        if self.is_interrupted:
            steering.stop("interrupted", "the runner was stopping")
        return Started(run, task)

    def _make_room_for(self, steering: Steering) -> None:
        """The default cap must not undercut what the user has allowed one run."""
        if self._cap_is_default and self.purse.cap:
            self.purse.cap = max(self.purse.cap, steering.cost_limit)

    async def _see_through(self, agent: Agent, recorder: Recorder) -> None:
        """The ending is recorded first, and the browser tidied after, so that a kill shows at once."""
        steering = self._live[recorder.run.id]
        async with AsyncExitStack() as held:
            try:
                with steering.stoppable():
                    await held.enter_async_context(self._slots)
                    held.push_async_callback(agent.close)
                    ending = await self._work(agent, recorder)
            except asyncio.CancelledError:
                ending = Ending(*steering.stopped or ("interrupted", "its runner was cancelled"))
            del self._live[recorder.run.id]
            recorder.end(ending.status, ending.reason, ending.answer)

    async def _work(self, agent: Agent, recorder: Recorder) -> Ending:
        recorder.start_clock()
        self.purse.sharers += 1
        try:
            return await agent.work()
        except LimitReached as limit:
            return Ending("limit", f"reached {limit}")
        except (GaveUp, BrowserLost, StorageError) as error:
            return Ending("failed", str(error))
        except Exception as error:  # one run's fault must not end the others
            return Ending("failed", f"an unexpected error: {error!r}")
        finally:
            self.purse.sharers -= 1

    async def _follow_controls(self) -> None:
        database, runner_id, seen = self._writer.database, self._writer.runner_id, 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for steering in self._live.values():
                steering.check_time()
            with suppress(StorageError):  # the writer reports a failing database
                for control in await controls.waiting(database, runner_id, seen):
                    seen = control.id
                    if control.run_id in self._live:
                        self._live[control.run_id].obey(control)
                        self._make_room_for(self._live[control.run_id])
                for run_id in await controls.taken_over(database, runner_id, list(self._live)):
                    if run_id in self._live:
                        self._live[run_id].stop("interrupted", "another runner has resumed it")


@asynccontextmanager
async def open_runner(writer: Writer, setups: Sequence[Setup], capacity: Capacity) -> AsyncIterator[Runner]:
    """Ready to start any of these setups. Leaving it interrupts the runs that are still live."""
    accounts = {setup.account for setup in setups}
    async with AsyncExitStack() as held:
        # Importing an SDK takes as long as starting the browser, so the two go side by side.
        importing = asyncio.create_task(asyncio.to_thread(lambda: {key: Client(key) for key in accounts}))
        pool = await held.enter_async_context(BrowserPool(capacity.headed, capacity.browser_urls))
        clients = await importing
        for client in clients.values():
            held.push_async_callback(client.aclose)
        runner = Runner(writer, pool, clients, capacity)
        held.callback(asyncio.create_task(runner._follow_controls()).cancel)
        try:
            yield runner
        finally:
            runner.interrupt("its runner was stopped")
            await runner.wait()
