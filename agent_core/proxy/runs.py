"""A proxied run, and the conversations in it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from agent_core.analysis.misses import Sent
from agent_core.providers.registry import PromptReader
from agent_core.providers.responses.chains import Chain
from agent_core.proxy.allowance import WorstCase
from agent_core.proxy.matching import Trail
from agent_core.proxy.refusal import Refusal
from agent_core.runs.recorder import Recorder
from policies.prompt import Prompt
from storage.records import Run, Status

TASK_CHARS = 2000
_TAGGED_TASK = re.compile(r"<(user_request|task)>(.+?)</\1>", re.DOTALL)
_NO_PROMPT = Prompt(())
_BYTES_PER_CHAR = 4  # of a prompt's text, with its hashes and its copies

Cut = Callable[[Refusal], None]


@dataclass(eq=False)
class Conversation:
    """Calls that each continue the one before. A run holds one, and any that are named for it or quote it."""

    owner: "ProxiedRun"
    trail: Trail
    chain: Chain = field(default_factory=Chain)
    links: set[str] = field(default_factory=set)  # ids by which a request can continue it at the provider
    reader: PromptReader | None = None  # kept only for a chain, whose earlier items it then skips
    previous: Sent | None = None  # the latest call that the provider counted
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
        self.chain, self.chain_bytes, self.reader, self.previous = Chain(), 0, None, None
        self.keep(_NO_PROMPT)
        self.trail.forget_text()


class ProxiedRun:
    def __init__(self, recorder: Recorder, name: str | None) -> None:
        self.recorder, self.name = recorder, name
        self.calls: dict[Cut, WorstCase] = {}  # in flight
        self.waiting = 0  # calls for which the limits have no room until those in flight are settled
        self.refusal: Refusal | None = None  # once it is killed or at a limit
        self.answer: str | None = None
        self.seen_at = time.time()
        recorder.start_clock()

    @property
    def run(self) -> Run:
        return self.recorder.run

    def stop(self, status: Status, reason: str) -> Refusal:
        """End the run for good. Calls in flight go on until they are cut."""
        way_out = f"; a new run needs another name than {self.name!r}" if self.name else ""
        self.refusal = Refusal(403, status, f"run {self.run.id} was stopped: {reason}{way_out}")
        self.seen_at = time.time()
        self._end(status, reason)
        return self.refusal

    def cut_calls(self, refusal: Refusal) -> None:
        for cut in self.calls:
            cut(refusal)

    def close(self, reason: str) -> None:
        # The wait for a call that never came is no part of the run's time.
        self.run.active_seconds, self.run.active_since = self.run.elapsed(self.seen_at), None
        self._end("closed", reason)

    def reopen(self) -> None:
        run = self.run
        run.status, run.reason, run.ended_at, run.answer = "running", None, None, None
        self.recorder.start_clock()
        self.recorder.event("resume", "the conversation went on")

    def _end(self, status: Status, reason: str) -> None:
        self.recorder.end(status, reason, self.answer)
        # An ended run can be deleted, and the packer must not count on blobs that went with it.
        self.recorder.packer = self.recorder.writer.packer(self.run.id)


def task_of(prompt: Prompt) -> str:
    """The first thing that the user's side says, or the part of it that is tagged as the task."""
    texts = (block.text for block in prompt.blocks if block.role == "user" and block.kind == "text")
    text = next((text for text in texts if text.strip()), "(no text)")
    tagged = _TAGGED_TASK.search(text[: 10 * TASK_CHARS])
    return (tagged[2] if tagged else text).strip()[:TASK_CHARS]
