"""A proxied run, and the conversations in it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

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
from storage.records import Control, Run

TASK_CHARS = 2000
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
    chain: Chain = field(default_factory=Chain)
    links: set[str] = field(default_factory=set)  # ids by which a request can continue it at the provider
    reader: PromptReader | None = None  # kept only for a chain, whose earlier items it then skips
    misses: MissTracker = field(default_factory=MissTracker)
    drift: DriftTracker = field(default_factory=DriftTracker)
    repair: HabitTracker = field(default_factory=HabitTracker)
    prompt: Prompt = _NO_PROMPT  # of the latest request
    calls_out: int = 0
    prompt_bytes: int = 0  # about how much it keeps in memory
    chain_bytes: int = 0
    seen_at: float = 0.0

    @property
    def size(self) -> int:
        return self.prompt_bytes + self.chain_bytes

    def keep(self, prompt: Prompt) -> None:
        self.prompt = prompt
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
        self.refusal: Refusal | None = None  # once it is killed or at a limit
        self.drifting: Conversation | None = None  # the one that raised the run's flag
        self.answer: str | None = None
        self.seen_at = time.time()
        self._say = say
        state.start_clock()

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
            way_out = f"; a new run needs another name than {self.name!r}" if self.name else ""
            words = f"run {self.run.id} was stopped: {stop.words}{way_out}"
            self.refusal, self.seen_at = Refusal(403, stop.reason.status, words), time.time()
            self.state.end(stop, self.answer)
            self._say(f"run {self.run.id} stopped: {stop.words}")
        return self.refusal

    def cut_short(self) -> None:
        if self.state.stop and self.run.is_live:
            refusal = self.stop(self.state.stop)
            for cut in self.calls:
                cut(refusal)

    def close(self, reason: str) -> None:
        if self.run.is_live:
            self.state.stop_clock(self.seen_at)  # the wait for a call that never came is no part of its time
            self.state.end(stops.CLOSED(reason), self.answer)
            self._say(f"run {self.run.id} closed: {reason}")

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


def task_of(prompt: Prompt) -> str:
    """The first thing that the user's side says, or the part of it that is tagged as the task."""
    texts = (block.text for block in prompt.blocks if block.role == "user" and block.kind == "text")
    text = next((text for text in texts if text.strip()), "(no text)")
    tagged = _TAGGED_TASK.search(text[: 10 * TASK_CHARS])
    return (tagged[2] if tagged else text).strip()[:TASK_CHARS]
