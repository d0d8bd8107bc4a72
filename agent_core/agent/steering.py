"""What the user's orders do to one of our own runs: pause it, tell it things, and break off its work."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent_core.agent.setup import Setup
from agent_core.browser.observation import BrowserLost
from agent_core.errors import SetupError
from agent_core.runs import stops
from agent_core.runs.controls import ControlReader
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import SUSPENDED_SECONDS, RunState
from agent_core.runs.stops import Stop, Stopped
from storage.database import StorageError
from storage.records import Control

EXPIRY_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


class Steering:
    is_working = True

    def __init__(self, setup: Setup, state: RunState, misses: MissTracker, controls: ControlReader) -> None:
        self.state = state
        self._setup = setup
        self._misses = misses
        self._controls = controls
        self._task: asyncio.Task[object] | None = None
        self._notes: list[str] = []
        self._was_drifting = False
        self._going = asyncio.Event()
        self._going.set()
        self._answered = asyncio.Event()
        self._is_approved = False

    def steer(self, control: Control) -> None:
        match control.kind:
            case "pause":
                self._going.clear()
            case "continue":
                self._going.set()
            case "note":
                self._notes.append(self._setup.page.secrets.mask(control.value))
                self.state.event("note", self._notes[-1])
            case "approve" | "decline":  # the first answer stands, and only for the action that it names
                approval = self.state.run.approval
                if approval and approval.id == control.value and not self._answered.is_set():
                    self._is_approved = control.kind == "approve"
                    self._answered.set()
            case unknown:
                raise SetupError(f"{unknown!r:.40} is unknown")

    def cut_short(self) -> None:
        # The run's own task finds the stop by itself, and a second cancellation would upset its tidying.
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
            self._task = None

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Inside, the run takes orders, and a stop cancels the current task."""
        self.state.raise_if_stopped()
        self._task, self._controls.runs[self.state.run.id] = asyncio.current_task(), self
        try:
            yield
        finally:
            self._task = None
            del self._controls.runs[self.state.run.id]

    def stop_after(self, error: BaseException) -> Stop:
        """Why the run ends, now that its work has raised this."""
        if isinstance(error, Stopped):
            stop = error.stop
        elif isinstance(error, asyncio.CancelledError):
            stop = stops.INTERRUPTED("its runner was cancelled")
        elif isinstance(error, BrowserLost | StorageError):
            stop = stops.FAILED(error)
        else:
            log.error("run %s failed", self.state.run.id, exc_info=error)
            stop = stops.INTERNAL_ERROR(error)
        return self.state.stop or stop

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    @property
    def will_hold(self) -> bool:
        return self.state.stop is not None or not self._going.is_set()

    async def clear_to_send(self) -> None:
        """Return once the call is in the file, the run is still this runner's, and no kill is waiting."""
        while True:
            began = time.time()
            await self.state.flush()
            await self._controls.poll()
            self.state.raise_if_stopped()
            if time.time() - began < SUSPENDED_SECONDS:  # else what was just learnt may be stale
                return

    async def wait_if_paused(self) -> None:
        """Called before each call and each action."""
        state = self.state
        state.raise_if_stopped()  # also where a library has swallowed the cancellation
        if not self._going.is_set():
            notice = state.run.notice
            state.pause(f"paused{self._expiry_words()}")
            await self._wait_minding_cache(self._going)
            state.unpause(notice)

    async def approval(self, action: str) -> bool:
        """Stand still until the user approves or declines the action. Its first line says what it is."""
        state, notice = self.state, self.state.run.notice
        state.raise_if_stopped()
        self._answered.clear()
        state.await_approval(action, self._expiry_words())
        await self._wait_minding_cache(self._answered)
        state.unpause(notice, "approved by the user" if self._is_approved else "declined by the user")
        await self.clear_to_send()  # a kill may have followed the answer
        return self._is_approved

    def react_to_drift(self) -> None:
        run, action = self.state.run, self._setup.spec.on_drift
        # A limit will stop a run that overspends, and with an answer.
        is_drifting = run.drift_kind is not None and not (action == "kill" and run.drift_kind == "spend")
        if is_drifting and not self._was_drifting:
            if action == "kill":
                self.state.request_stop(stops.DRIFT(run.drift))
            elif action == "pause":
                self._going.clear()
        self._was_drifting = is_drifting

    async def _wait_minding_cache(self, over: asyncio.Event) -> None:
        if expires_at := self.state.run.cache_expires_at:
            for at in (expires_at - EXPIRY_WARNING_SECONDS, expires_at + 1):
                with suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), at - time.time())
                    return
                self.state.warn(f"paused{self._expiry_words()}")
        await over.wait()

    def _expiry_words(self) -> str:
        previous, prices = self._misses.previous, self._setup.model.prices
        if not (expires_at := self.state.run.cache_expires_at):
            return ""
        when = time.strftime("%H:%M:%S", time.localtime(expires_at))
        words = f"; the cache {'expires' if time.time() < expires_at else 'expired'} at {when}"
        if prices and previous:
            words += f", and writing it again costs about ${prices.worst_cost(previous.tokens.prompt, 0):.3f}"
        return words
