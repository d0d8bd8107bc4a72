"""Doing a routine's steps, on the record, and telling a model that takes over how far they got."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_core.agent import prompts
from agent_core.agent.browsing import Browsing
from agent_core.agent.steering import Steering
from agent_core.browser.collecting.buttons import ends_list
from agent_core.routines.parameters import fixed_addresses
from agent_core.routines.routine import Step
from agent_core.routines.specs import routine_of, steps_of
from agent_core.runs import stops
from agent_core.runs.spec import RunSpec
from agent_core.runs.stops import Stop
from policies.history import Result, ToolCall, Turn
from storage.records import Json, Row

MOST_REPEATS = 500


class StepFailed(Exception):
    pass


class Player:
    def __init__(self, spec: RunSpec, browsing: Browsing, steering: Steering, opened: Result) -> None:
        """`opened` is the start page."""
        self._spec = spec
        self._steps = steps_of(spec)
        self._browsing = browsing
        self._steering = steering
        self._state = steering.state
        self._latest = opened
        self._tables: dict[int, Result] = {}  # the latest of each collect step
        self._status = 0

    async def play(self) -> tuple[Turn, Stop | None]:
        """What a model is told of it, and how the run ends unless a model is to go on."""
        done, where, failure = 0, "the start page", None
        self._warn_of_fixed_addresses()
        try:
            self._check(0)
            for step in self._steps:
                where = f"step {done + 1} of {len(self._steps)} ({step})"
                self._state.event("step", where.removeprefix("step "))
                await self._do(step, done)
                done += 1
        except StepFailed as error:
            failure = f"{where}: {error}"
        self._warn_of_null_rows()
        steps = [self._in_words(step) for step in self._steps]
        account = Result(prompts.replayed(steps[:done], steps[done:], failure))
        return Turn(None, (account, *self._tables.values(), self._page())), self._stop(failure)

    def _warn_of_fixed_addresses(self) -> None:
        assert self._spec.routine
        routine, values = routine_of(self._spec), self._spec.routine["values"]
        for number, names in fixed_addresses(routine).items():
            if others := ", ".join(
                name for name in names if values.get(name) != routine.parameters.get(name)
            ):
                self._state.warn(f"step {number} opens a fixed address, which does not change with {others}")

    def _warn_of_null_rows(self) -> None:
        """With no model, nobody reads what `collect` says of the pages that failed."""
        rows = self._state.run.table_rows or []
        if unread := [row["url"] for row in rows if not _has_a_cell(row)]:
            count = f"{len(unread):,} of the table's {len(rows):,} rows"
            self._state.warn(f"no cell could be read in {count}, the first for {unread[0]}")
        read = [row for row in rows if _has_a_cell(row)]
        for name, nulls in Counter(name for row in read for name in row if row[name] is None).items():
            if nulls > len(read) / 2:
                self._state.warn(
                    f"{name} is null in {nulls:,} of {len(read):,} rows: its place may have changed"
                )

    def _stop(self, failure: str | None) -> Stop | None:
        assert self._spec.routine
        if failure is None:
            is_asked = self._spec.has_model and self._spec.routine["answers"]
            count = len(self._steps)
            return None if is_asked else stops.REPLAYED(f"{count:,} step{'s' * (count != 1)}")
        if not self._spec.has_model:
            return stops.STEP_FAILED(failure)
        self._state.warn(f"the model takes over at {failure}")
        return None

    async def _do(self, step: Step, index: int) -> None:
        if step.do == "collect":
            await self._collect(step, index)
        elif step.repeat:
            await self._repeat(step)
        else:
            await self._act(step.do, step.arguments, step)
        self._check(index + 1)
        self._browsing.note(played=index)

    async def _collect(self, step: Step, index: int) -> None:
        arguments = step.arguments
        if step.corrects:
            listed = {row["url"] for row in self._state.run.table_rows or ()}
            arguments["links"] = [link for link in step.addresses if link in listed]
            if not arguments["links"]:
                await self._act("read", {}, None)
                return
        elif not (step.addresses or "list" in arguments):
            arguments["links"] = [""]  # as a link, that is the page itself

        more = None

        async def read_page() -> None:
            nonlocal more
            await self._act("collect", arguments, step)
            self._check_error()
            self._tables[index] = replace(self._latest, call_id=None, image=None)
            more = (self._browsing.latest.collected or {}).get("more")

        await read_page()
        if step.next:
            await self._repeat(Step(do="click", on=step.next), read_page)
        if more and not step.partial:
            raise StepFailed(f"the list goes on behind {more!r:.100}, which the routine does not press")

    async def _repeat(self, step: Step, after_each: Callable[[], Awaitable[None]] | None = None) -> None:
        """A button may be gone or disabled only while more loads, so each turn waits for it."""
        pressed = None
        for turn in range(MOST_REPEATS):
            before = self._facts.get("text")
            await self._act(step.do, step.arguments, step)
            # A list has not ended while its page still has a button of that name.
            if self._facts.get("missing") and not (after_each and self._facts.get("again")):
                if pressed and not ends_list(pressed):
                    raise StepFailed(f"the button now says {pressed}, so the list may go on")
                if not turn:
                    self._state.warn(f"{step.on} is missing or disabled, so the list is taken to be whole")
                await self._act("read", {}, None)
                return
            self._check_error()
            pressed = self._facts.get("again") is False and self._facts.get("pressed")  # under a new name
            is_still_there = step.do == "click" and self._facts.get("again") is not False
            if self._facts.get("text") == before:  # more may be on its way
                await self._act("wait", {"seconds": 1}, None)
            if self._facts.get("text") == before:
                if is_still_there:
                    raise StepFailed("it is still there, but brings nothing more")
                return
            if after_each:
                await after_each()
        raise StepFailed(f"the list had not ended after {MOST_REPEATS} times")

    async def _act(self, tool: str, arguments: Json, step: Step | None) -> None:
        await self._steering.wait_if_paused()
        shown = {key: value for key, value in step.to_json().items() if key != "do"} if step else arguments
        call = ToolCall("", tool, json.dumps(shown, ensure_ascii=False))
        position = self._browsing.latest.position + 1
        self._latest = await self._browsing.act(position, call, arguments, last=True, step=step)

    def _check(self, following: int) -> None:
        """An error page may be what the routine was saved on, if the next step finds its element there."""
        step = self._steps[following] if following < len(self._steps) else None
        before, self._status = self._status, self._facts.get("status", self._status)
        self._check_error()
        is_expected = (step and step.on) or (following and self._steps[following - 1].may_fail)
        if self._status >= 400 and self._status != before and not is_expected:
            raise StepFailed(f"the server answered with HTTP status {self._status}")
        if step is None and (question := self._facts.get("asking")) is not None:
            raise StepFailed(f"the page asks {question!r:.300}, which the routine does not expect")

    def _check_error(self) -> None:
        if self._latest.is_error:
            raise StepFailed(self._latest.text.partition("\n")[0].removeprefix(prompts.as_error("")))

    def _page(self) -> Result:
        """Whole, since the model has seen none of it."""
        latest = self._latest
        return replace(latest, text=latest.full_text or latest.text, call_id=None, is_error=False)

    @property
    def _facts(self) -> Json:
        return self._browsing.latest.facts or {}

    @staticmethod
    def _in_words(step: Step) -> str:
        if step.do == "collect":
            return f"collect {', '.join(step.arguments.get('fields', ()))}"
        details = {key: value for key, value in step.to_json().items() if key not in ("do", "on", "focus")}
        return f"{step} {json.dumps(details, ensure_ascii=False)}" if details else str(step)


def _has_a_cell(row: Row) -> bool:
    return any(row[name] for name in row if name != "url")
