"""A run's conversation: immutable, and the same for every provider.

Turns outlive many calls, so each works out its sizes once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from policies.prompt import text_tokens

SEALED_CHARS_PER_TOKEN = 6  # thinking travels encrypted, in base64
CALL_FRAME_TOKENS = 16  # a tool call's id and name


@dataclass(frozen=True, slots=True)
class Image:
    base64: str  # a JPEG
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON text as the model wrote it, since key order is part of the cached prefix


@dataclass(frozen=True, slots=True)
class Part:
    """One piece of a reply in the provider's own JSON, to be sent back as it came."""

    json: str
    is_thinking: bool = False
    text: str = ""  # of thinking: what can be read of it


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def tokens(self) -> int:
        calls = sum(text_tokens(call.arguments) + CALL_FRAME_TOKENS for call in self.calls)
        thinking = sum(len(part.json) // SEALED_CHARS_PER_TOKEN for part in self.parts if part.is_thinking)
        return text_tokens(self.text) + calls + thinking


@dataclass(frozen=True, slots=True)
class Result:
    """Something the model is told: the outcome of a tool call if it has a `call_id`, else user text."""

    text: str
    call_id: str | None = None
    image: Image | None = None
    is_error: bool = False
    # The result with its whole page, where `text` may give only what changed. None if it shows no page.
    full_text: str | None = None
    # Only "page" results are ever trimmed; a summary is replaced by the next summary.
    kind: Literal["page", "trimmed", "instruction", "summary"] = "page"


@dataclass(frozen=True)
class Turn:
    """A reply and the results of its tool calls. The task, the first page and notes have no reply."""

    reply: Reply | None
    results: tuple[Result, ...]

    @classmethod
    def instruction(cls, text: str) -> "Turn":
        return cls(None, (Result(text, kind="instruction"),))

    @cached_property
    def images(self) -> list[Image]:
        return [result.image for result in self.results if result.image]

    @cached_property
    def chars(self) -> int:
        """What the history budget counts: message text and tool calls."""
        said = 0
        if self.reply:
            said = len(self.reply.text) + sum(
                len(call.name) + len(call.arguments) for call in self.reply.calls
            )
        return said + sum(len(result.text) for result in self.results)

    @cached_property
    def written_tokens(self) -> int:
        """An estimate for all but its images."""
        return sum(text_tokens(result.text) for result in self.results) + (
            self.reply.tokens if self.reply else 0
        )

    @cached_property
    def thinking_blocks(self) -> int:
        return sum(part.is_thinking for part in self.reply.parts) if self.reply else 0

    @cached_property
    def is_permanent(self) -> bool:
        return self.reply is None and all(
            result.kind in ("instruction", "summary") for result in self.results
        )


@dataclass(frozen=True)
class History:
    turns: tuple[Turn, ...]
    tail_image: Image | None = None  # a screenshot sent after the last cache marker, outside the turns
    reasons: tuple[str, ...] = ()  # why a policy's steps pruned it, while a request is being planned

    @classmethod
    def begin(cls, task: str) -> "History":
        return cls((Turn.instruction(task),))

    def add(self, turn: Turn) -> "History":
        return replace(self, turns=(*self.turns, turn))

    def because(self, reason: str) -> "History":
        return replace(self, reasons=(*self.reasons, reason))

    @cached_property
    def chars(self) -> int:
        return sum(turn.chars for turn in self.turns)

    @cached_property
    def images(self) -> list[Image]:
        return [image for turn in self.turns for image in turn.images]

    @cached_property
    def written_tokens(self) -> int:
        return sum(turn.written_tokens for turn in self.turns)

    @cached_property
    def thinking_blocks(self) -> int:
        return sum(turn.thinking_blocks for turn in self.turns)

    @cached_property
    def newest_step(self) -> int:
        """Index of the first turn that the model has yet to see: its latest reply, or the start."""
        return next((i for i in range(len(self.turns) - 1, -1, -1) if self.turns[i].reply), 0)
