"""A proxied run, and the conversations in it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex

from agent_core.errors import SetupError
from agent_core.providers.chains import Chain
from agent_core.providers.reading import PromptReader
from agent_core.proxy.matching import Matcher
from agent_core.proxy.refusal import Refusal
from agent_core.proxy.repair.habits import HabitTracker
from agent_core.runs import limits, stops
from agent_core.runs.drift import DriftTracker
from agent_core.runs.ledger import Ledger
from agent_core.runs.miss_tracker import MissTracker
from agent_core.runs.state import RunState
from agent_core.runs.stops import Stop
from policies.prompt import Prompt
from storage.budget import start_of_day
from storage.records import Call, Control, Limits, Run

TASK_CHARS = 2000
# Seconds of quiet after which a run reads as idle: its agent may have finished, and nothing would tell us.
IDLE_AFTER_ANSWER = 3.0
IDLE_AFTER_TOOL_CALL = 10.0
_TAGGED_TASK = re.compile(r"<(user_request|task)>(.+?)</\1>", re.DOTALL)
_NO_PROMPT = Prompt(())
_BYTES_PER_CHAR = 4  # of a prompt's text, with its hashes and its copies

Cut = Callable[[Refusal], None]
Say = Callable[[str], None]


@dataclass(eq=False)
class Conversation:
    """Calls that each continue the one before. A run holds one, and any that are named for it or quote it."""

    owner: "ProxiedRun"
    matcher: Matcher
    id: str = field(default_factory=lambda: token_hex(8))
    chain: Chain = field(default_factory=Chain)
    # The ids by which a request can continue it at the provider, oldest first.
    links: dict[str, None] = field(default_factory=dict)
    reader: PromptReader | None = None  # kept only for a chain, whose earlier items it then skips
    misses: MissTracker = field(default_factory=MissTracker)
    drift: DriftTracker = field(default_factory=DriftTracker)
    repair: HabitTracker = field(default_factory=HabitTracker)
    prompt: Prompt = _NO_PROMPT  # of the latest request
    instructions: tuple[str, ...] = ()  # of that request
    request_key: bytes = b""  # of that request, as the client wrote it
    calls_out: int = 0
    prompt_bytes: int = 0  # about how much it keeps in memory
    chain_bytes: int = 0
    seen_at: float = 0.0

    @property
    def size(self) -> int:
        return self.prompt_bytes + self.chain_bytes

    def keep(self, prompt: Prompt) -> None:
        self.prompt, self.instructions = prompt, instructions_of(prompt)
        self.prompt_bytes = _BYTES_PER_CHAR * sum(len(block.text) for block in prompt.blocks)

    def forget_content(self) -> None:
        """Hashes are enough to refuse what continues a stopped run."""
        self.chain, self.chain_bytes, self.reader = Chain(), 0, None
        self.misses, self.drift, self.repair = MissTracker(), DriftTracker(), HabitTracker()
        self.keep(_NO_PROMPT)
        self.matcher.forget_text()


class ProxiedRun:
    def __init__(self, state: RunState, ledger: Ledger, name: str | None, say: Say) -> None:
        self.state, self.ledger, self.name = state, ledger, name
        self.calls: set[Cut] = set()  # in flight
        self.waiting = 0  # calls for which the limits have no room until those in flight are settled
        self.background = 0  # calls that go on at the provider
        self.awaits_tool = False  # the last reply asked for one
        self.carried_over: Limits | None = None  # from an earlier proxy, with these limits, until it goes on
        self.refusal: Refusal | None = None  # once it is killed or at a limit
        self.drifting: Conversation | None = None  # the one that raised the run's flag
        self.answer: str | None = None
        self.seen_at = time.time()
        self._say = say

    @property
    def run(self) -> Run:
        return self.state.run

    @property
    def is_working(self) -> bool:
        return bool(self.calls)

    def steer(self, control: Control) -> None:
        raise SetupError(f"a proxied run takes no {control.kind:.40}: only kill and limits")

    def stop(self, stop: Stop) -> Refusal:
        """End the run for good. Calls in flight go on until they are cut."""
        if self.refusal is None:
            self.state.note_failure(None)
            self.state.end(stop, self.answer)
            self.refusal, self.seen_at = self.refusal_for(stop), time.time()
            self._say(f"run {self.run.id} stopped: {stop.words}")
        return self.refusal

    def refusal_for(self, stop: Stop) -> Refusal:
        way_out = f"; a new run needs another name than {self.name!r}" if self.name else ""
        return Refusal(403, stop.reason.status, f"run {self.run.id} was stopped: {stop.words}{way_out}")

    def note_outcome(self, call: Call) -> None:
        if self.run.is_live and call.state in ("done", "failed", "rejected"):
            self.state.note_failure(None if call.state == "done" else f"its last call failed: {call.error}")

    def show_waiting(self) -> None:
        if self.run.is_live and not self.calls:
            self.state.doing("waiting for a background call" if self.background else "waiting for the agent")

    def note_quiet(self, seconds: float) -> None:
        least = IDLE_AFTER_TOOL_CALL if self.awaits_tool or self.background else IDLE_AFTER_ANSWER
        if self.run.is_live and not self.run.is_idle and seconds > least:
            self.state.doing("idle")

    def cut_short(self) -> None:
        if self.state.stop and self.run.is_live:
            refusal = self.stop(self.state.stop)
            for cut in self.calls:
                cut(refusal)

    def close(self, reason: str) -> None:
        if self.run.is_live:
            self.state.stop_clock(self.seen_at)  # the wait for a call that never came is no part of its time
            stop = stops.FAILED(self.run.reason) if self.run.reason else stops.CLOSED(reason)
            self.state.note_failure(None)
            self.state.end(stop, self.answer)
            self._say(f"run {self.run.id} {self.run.status}: {stop.words}")

    def waited_for_a_new_day(self, now: float) -> bool:
        """The daily budget is the one limit whose stop lapses."""
        return (
            limits.DAILY.reason.stopped(self.run)
            and (self.run.ended_at or now) < start_of_day(now).timestamp()
        )

    def reopen(self) -> None:
        self.refusal = None
        self.state.reopen("the conversation went on", keep_answer=False)
        self.state.start_clock()


def instructions_of(prompt: Prompt) -> tuple[str, ...]:
    return tuple(block.text for block in prompt.blocks if block.section in ("tools", "system"))


def task_of(prompt: Prompt) -> str:
    """The first thing that the user's side says, or the part of it that is tagged as the task."""
    texts = (block.text for block in prompt.blocks if block.role == "user" and block.kind == "text")
    text = next((text for text in texts if text.strip()), "(no text)")
    tagged = _TAGGED_TASK.search(text[: 10 * TASK_CHARS])
    return (tagged[2] if tagged else text).strip()[:TASK_CHARS]
