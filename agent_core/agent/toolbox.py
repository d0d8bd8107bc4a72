"""A run's outside tools, on the record: whatever a tool does, the model gets a result of bounded size."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping

from agent_core.agent import prompts
from agent_core.agent.outside_tools import OutsideTool, built_in_names
from agent_core.agent.setup import Setup
from agent_core.browser.secrets import Secrets
from agent_core.runs.state import RunState
from agent_core.tools import BadCall, ToolFailed
from policies.history import Result, ToolCall
from storage.records import Action, Json

RESULT_CHARS = 20_000
SECRET_CHARS = 20_000  # the longest that a secret can be, once it is escaped
NOT_AT_HAND = "this tool is no longer available. Go on without it, and say so if the answer needs it."
NO_OUTPUT = "(no output)"  # the APIs refuse an empty text


class Toolbox:
    def __init__(
        self,
        setup: Setup,
        state: RunState,
        approval: Callable[[str], Awaitable[bool]] | None,
        at_hand: Mapping[str, OutsideTool],
        offered: list[Json],
    ) -> None:
        """`offered` is what the run began with. For the cache's sake, it stays even if not at hand."""
        self._spec, self._secrets = setup.spec, setup.tools.secrets
        self._state = state
        self._approval = approval
        self._at_hand = at_hand
        self._offered = [tool["name"] for tool in offered]
        has_any = self._spec.functions or self._spec.mcp
        self._names = set(self._offered) - built_in_names() if has_any else set()

    def warn_of_missing(self) -> None:
        if missing := sorted(self._names - self._at_hand.keys()):
            self._state.warn(f"calls to these tools will fail, as they are not at hand: {', '.join(missing)}")

    def takes(self, call: ToolCall) -> bool:
        """Also a name that no tool has, since the browser would list only its own."""
        return bool(self._names) and call.name not in built_in_names()

    async def act(self, position: int, call: ToolCall, arguments: Json) -> Result:
        state, run = self._state, self._state.run
        action = Action(run.id, run.calls, position, call.name, self._secrets.mask(call.arguments))
        action.url = run.page_url
        try:
            text, action.state = await self._call(action, arguments), "done"
        except (BadCall, ToolFailed) as error:
            text, action.state = prompts.as_error(str(error)), "error"
        text = await asyncio.to_thread(_masked_and_cut, text, self._secrets)
        action.text = state.packer.put(text)
        state.writer.save(action)
        return Result(text, call.id, is_error=action.state == "error")

    async def _call(self, action: Action, arguments: Json) -> str:
        state = self._state
        tool, checked = self._checked(action.name, arguments)
        if self._approval and not await self._approval(self._described(action.name, arguments)):
            raise ToolFailed(prompts.DECLINED)
        state.writer.save(action)
        state.doing(f"{action.name} {action.arguments}"[:200])
        await state.flush()  # so that, after a crash, the record shows what was under way
        began = time.monotonic()
        try:
            return await _within(self._spec.tool_seconds, tool, checked)
        except ToolFailed as error:
            raise ToolFailed(f"{action.name} failed: {error}") from None
        finally:
            action.seconds = time.monotonic() - began

    def _checked(self, name: str, arguments: Json) -> tuple[OutsideTool, Json]:
        if name not in self._names:
            raise BadCall(f"There is no tool {name!r:.60}. Use: {', '.join(self._offered)}.")
        if name not in self._at_hand:
            raise BadCall(NOT_AT_HAND)
        try:
            return self._at_hand[name], self._at_hand[name].check(arguments)
        except BadCall:
            raise
        except Exception as error:  # from a validator of the user's
            raise ToolFailed.of(error) from error

    def _described(self, name: str, arguments: Json) -> str:
        lines = (f"{_json(key)[1:-1]}: {_json(value)}" for key, value in arguments.items())
        return self._secrets.mask("\n".join([f"Call the tool {name}", *lines]))


def _json(value: object) -> str:
    """On one line, so that no value can pass for another argument."""
    return json.dumps(value, ensure_ascii=False)


async def _within(seconds: float, tool: OutsideTool, arguments: Json) -> str:
    """In a task of its own, so that a tool that ignores its cancellation cannot hold the run."""
    task = asyncio.create_task(tool.call(arguments))
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        is_late = task.cancel()
    if is_late:
        raise ToolFailed(f"it timed out after {seconds:g} s, so it may or may not have taken effect.")
    try:
        return task.result()
    except ToolFailed:
        raise
    except (Exception, asyncio.CancelledError) as error:
        raise ToolFailed.of(error) from error


def _masked_and_cut(text: str, secrets: Secrets) -> str:
    """Masking is slow, so only the start is masked. Its end, which may hold half a secret, is dropped."""
    start = text[: RESULT_CHARS + SECRET_CHARS]
    masked = secrets.mask(start).encode(errors="replace").decode()  # the APIs refuse a lone surrogate
    if len(start) == len(text) and len(masked) <= RESULT_CHARS:
        return masked if masked.strip() else NO_OUTPUT
    kept = masked if len(start) == len(text) else masked[:-SECRET_CHARS]
    return f"{kept[:RESULT_CHARS]}\n[The result was cut here: it has {len(text):,} characters.]"
