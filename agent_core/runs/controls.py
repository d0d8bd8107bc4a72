"""Following the orders that users leave in the database, for the agent's runs and the proxy's alike."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Protocol

from agent_core.errors import SetupError
from agent_core.runs import limits, stops
from agent_core.runs.limit_values import changed_by_control
from agent_core.runs.state import RunState
from storage import controls
from storage.database import Database, StorageError, open_database
from storage.records import Control
from storage.writer import Writer

POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class Controlled(Protocol):
    state: RunState

    @property
    def is_working(self) -> bool:
        """Whether there is anything for the time limit to cut short."""

    def cut_short(self) -> None:
        """Break off whatever is under way: `state.stop` says why."""

    def steer(self, control: Control) -> None:
        """Follow an order other than `kill` and `limits`, or raise `SetupError`."""


class ControlReader:
    def __init__(self, writer: Writer, database: Database) -> None:
        self.runs: dict[str, Controlled] = {}  # those that take orders now
        self._writer = writer
        self._database = database
        self._followed: set[int] = set()
        self._polling = asyncio.Lock()

    async def poll(self) -> None:
        """Also called just before each call, so that a runner that wakes finds a kill before it spends."""
        for control in await self._new_controls():
            if (target := self.runs.get(control.run_id)) and control.id not in self._followed:
                self._followed.add(control.id)
                _follow(target, control)
        for target in list(self.runs.values()):
            _enforce(target)

    async def _new_controls(self) -> list[Control]:
        with suppress(StorageError):  # the writer meets the same fault, and reports it
            async with self._polling:
                if self._database.is_detached and not self._writer.database.is_detached:
                    await self._database.reattach()
                    self._followed.clear()
                return await controls.waiting(self._database, self._writer.runner_id, self.runs)
        return []


def _follow(target: Controlled, control: Control) -> None:
    state = target.state
    try:
        if control.kind == "kill":
            state.request_stop(stops.KILLED())
        elif control.kind == "limits":
            state.set_limits(changed_by_control(state.run.limits, control.value))
        else:
            target.steer(control)
    except SetupError as error:
        what = "the limits were not changed" if control.kind == "limits" else "an order was not followed"
        state.event("warning", f"{what}: {error}")
    except Exception:  # one order must not hold up the next, nor fail the run that happened to poll
        log.exception("run %s: an order could not be followed", control.run_id)
        state.event("warning", "an order was not followed: the log says why")


def _enforce(target: Controlled) -> None:
    state, seconds = target.state, target.state.run.limits.seconds
    worked = state.used(limits.TIME)  # also with no limit, so that a suspension shows as a gap
    state.check_record()
    if target.is_working and seconds is not None and worked >= seconds:
        state.request_stop(limits.TIME.stop(seconds))
    if state.stop:
        target.cut_short()


async def repeat(chore: Callable[[], Awaitable[None]]) -> None:
    """A background task that outlives its own faults, and logs each."""
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await chore()
        except Exception:
            log.exception("a background task failed, and goes on")


@asynccontextmanager
async def follow_controls(writer: Writer) -> AsyncIterator[ControlReader]:
    # A connection of its own, since on the writer's a locked database would hold up every query.
    async with open_database(writer.database.path, read_only=True) as database:
        reader = ControlReader(writer, database)
        task = asyncio.create_task(repeat(reader.poll))
        try:
            yield reader
        finally:
            task.cancel()
            await asyncio.wait([task])
