"""The user's hand on a run: pausing it, telling it things, changing its limits and stopping it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal

from agent_core.agent.setup import Setup
from agent_core.errors import SetupError
from agent_core.runs import limits
from agent_core.runs.drift import OVERSPENDING
from agent_core.runs.recorder import Recorder
from storage.records import Control, Status

EXPIRY_WARNING_SECONDS = 60
KILLED = "killed by the user"


class Steering:
    def __init__(self, setup: Setup, recorder: Recorder) -> None:
        self.stopped: tuple[Status, str] | None = None
        self._setup = setup
        self._recorder = recorder
        self._task: asyncio.Task[object] | None = None
        self._notes: list[str] = []
        self._was_drifting = False
        self._going = asyncio.Event()
        self._going.set()

    def obey(self, control: Control) -> None:
        match control.kind:
            case "kill":
                self.stop("killed", KILLED)
            case "pause":
                self._going.clear()
            case "continue":
                self._going.set()
            case "note":
                self._notes.append(self._setup.page.secrets.mask(control.value))
                self._recorder.event("note", self._notes[-1])
            case "limits":
                self._change_limits(control.value)

    def stop(self, status: Status, reason: str) -> None:
        if self.stopped is None:
            self.stopped = status, reason
            if self._task:
                self._task.cancel()

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Inside, `stop` cancels the current task."""
        if self.stopped:
            raise asyncio.CancelledError
        self._task = asyncio.current_task()
        try:
            yield
        finally:
            self._task = None

    @property
    def cost_limit(self) -> Decimal:
        return self._recorder.run.limits.cost or Decimal(0)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def check_time(self) -> None:
        run = self._recorder.run
        if run.limits.seconds is not None and run.elapsed(time.time()) > run.limits.seconds:
            self.stop("limit", f"reached {limits.describe(run.limits, 'seconds')}")

    @property
    def will_hold(self) -> bool:
        return self.stopped is not None or not self._going.is_set()

    async def gate(self) -> None:
        """Called before each call and each action: the only places where a run stands still."""
        if self.stopped:  # also where a library has swallowed the cancellation
            raise asyncio.CancelledError
        if self._going.is_set():
            return
        recorder, run = self._recorder, self._recorder.run
        recorder.stop_clock()
        run.status, standing_notice = "paused", run.notice
        recorder.event("pause", f"paused{self._expiry_words()}")
        recorder.doing("paused")
        await self._wait_minding_cache()
        run.status, run.notice = "running", standing_notice
        recorder.start_clock()
        recorder.event("continue", "continued")
        recorder.doing("")

    def react_to_drift(self) -> None:
        drift, action = self._recorder.run.drift, self._setup.spec.on_drift
        if action == "kill" and drift and drift.startswith(OVERSPENDING):
            drift = None  # the limit will stop it, and with an answer
        if drift and not self._was_drifting:
            if action == "kill":
                self.stop("killed", f"drift: {drift}")
            elif action == "pause":
                self._going.clear()
        self._was_drifting = drift is not None

    async def _wait_minding_cache(self) -> None:
        if expires_at := self._recorder.run.cache_expires_at:
            for at in (expires_at - EXPIRY_WARNING_SECONDS, expires_at + 1):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._going.wait(), at - time.time())
                    return
                self._recorder.warn(f"paused{self._expiry_words()}")
        await self._going.wait()

    def _expiry_words(self) -> str:
        recorder, prices = self._recorder, self._setup.model.prices
        if not (expires_at := recorder.run.cache_expires_at):
            return ""
        when = time.strftime("%H:%M:%S", time.localtime(expires_at))
        words = f"; the cache {'expires' if time.time() < expires_at else 'expired'} at {when}"
        if prices and recorder.previous:
            rewrite = prices.worst_cost(recorder.previous.tokens.prompt, 0)
            words += f", and writing it again costs about ${rewrite:.3f}"
        return words

    def _change_limits(self, value: str) -> None:
        recorder, run = self._recorder, self._recorder.run
        try:
            changed = limits.changed_by_control(run.limits, value)
        except SetupError as error:
            recorder.event("warning", f"the limits were not changed: {error}")
            return
        if changes := limits.differences(run.limits, changed):
            run.limits = changed
            recorder.event("limits", f"now under {changes}")
            recorder.save()
