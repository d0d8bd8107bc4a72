"""A run's browser, on the record: each action becomes a row, and a result for the model."""

from base64 import b64encode
from dataclasses import replace

from agent_core.agent import prompts
from agent_core.browser.collecting.table import RunTable
from agent_core.browser.observation import BrowserLost, Observation
from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool
from agent_core.browser.session import Session
from agent_core.routines.routine import Step
from agent_core.runs import limits
from agent_core.runs.state import RunState
from policies.history import Image, Result, ToolCall
from storage.records import Action, Json

MOST_REOPENINGS = 3


class Browsing:
    latest: Action  # that has ended

    def __init__(self, pool: BrowserPool, options: PageOptions, state: RunState, saved: Json | None) -> None:
        self.saved = saved  # the page and cookies, as of the latest `remember`
        self._pool = pool
        self._options = options
        self._state = state
        self._session: Session | None = None
        self._reopenings = 0
        self._table = RunTable(state.run.table_rows or (), state.collected, state.doing)

    async def open(self, position: int, lead: str = "") -> Result:
        """The page that the run starts or resumes on."""
        self._state.doing("opening the browser")
        action, began = self._action(position, "open", "{}"), self._clock()
        return self._finish(action, began, await self._start(lead), None)

    async def act(
        self, position: int, call: ToolCall, arguments: Json, *, last: bool, step: Step | None = None
    ) -> Result:
        """`step` is the routine's, if the call is not a model's."""
        assert self._session
        state, action = self._state, self._action(position, call.name, call.arguments)
        state.writer.save(action)
        words = str(step) if step else " ".join([call.name, *map(str, arguments.values())])
        state.doing(self._options.secrets.mask(words)[:200])
        await state.flush()  # so that, after a crash, the record shows what was under way
        began = self._clock()
        try:
            stored = step is not None and step.do == "collect"
            seen = await self._session.act(call.name, arguments, last=last, wanted=step, stored=stored)
        except BrowserLost as lost:
            await self._give_up_session(lost)
            seen = replace(await self._start(f"{prompts.UNKNOWN_OUTCOME} {prompts.REOPENED}"), is_error=True)
            seen = replace(seen, facts=(seen.facts or {}) | {"lost": True})
        return self._finish(action, began, seen, call.id)

    def note(self, **facts: object) -> None:
        """Add to the record of the latest action."""
        self.latest.facts = (self.latest.facts or {}) | facts
        self._state.writer.save(self.latest)

    async def remember(self) -> None:
        assert self._session
        self.saved = await self._session.checkpoint()

    async def close(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    async def _start(self, lead: str) -> Observation:
        while True:
            try:
                self._session = await self._pool.open(self._options, self.saved)
                self._session.collect_into(self._table)
                seen = await self._session.start()
                return _led_by(f"{lead}\n", seen) if lead else seen
            except BrowserLost as lost:
                await self._give_up_session(lost)

    async def _give_up_session(self, lost: BrowserLost) -> None:
        await self.close()
        if self._reopenings == MOST_REOPENINGS:
            raise BrowserLost(f"{lost} (gave up after reopening it {MOST_REOPENINGS} times)")
        self._reopenings += 1
        self._state.event("warning", f"{lost}; reopening it")

    def _clock(self) -> float:
        """The run's own, which stands still while an action waits for approval."""
        return float(self._state.used(limits.TIME))

    def _action(self, position: int, name: str, arguments: str) -> Action:
        run = self._state.run
        return Action(run.id, run.calls, position, name, self._options.secrets.mask(arguments))

    def _finish(self, action: Action, began: float, seen: Observation, call_id: str | None) -> Result:
        state, shot = self._state, seen.screenshot
        if seen.is_error:
            seen = _led_by(prompts.as_error(""), seen)
        action.state, action.seconds = "error" if seen.is_error else "done", self._clock() - began
        action.url, action.title, action.text = seen.url, seen.title, state.packer.put(seen.text)
        action.screenshot = state.packer.put_bytes(shot.jpeg) if shot else None
        action.collected, action.facts = seen.collected, seen.facts
        state.acted(action)
        self.latest = action
        image = Image(b64encode(shot.jpeg).decode(), shot.width, shot.height) if shot else None
        return Result(seen.text, call_id, image, seen.is_error, seen.full_text)


def _led_by(words: str, seen: Observation) -> Observation:
    return replace(seen, text=words + seen.text, full_text=seen.full_text and words + seen.full_text)
