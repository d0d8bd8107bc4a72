"""A request as a cache sees it: a sequence of blocks, some of them marked."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Literal

Section = Literal["settings", "tools", "system", "messages"]
Kind = Literal["settings", "tool", "text", "image", "thinking", "tool_call", "tool_result"]


@dataclass(frozen=True, slots=True)
class Block:
    digest: bytes  # of the content and its place, cache markers aside
    tokens: int  # an estimate
    section: Section
    kind: Kind
    text: str  # readable content, for showing what changed
    role: str = ""
    marker: int | None = None  # lifetime in seconds of the entry asked for at the end of this block
    group: str | None = None  # neighbours of one group are a single lookback position
    boundary: bool = False  # a message end at which an implicit breakpoint may sit
    picture: tuple[int, int, int] | None = None  # an image's width, height and length in base64
    unseen: int = 0  # tokens that it may have beyond the estimate, where the request does not show its text


@dataclass(frozen=True)
class Prompt:
    blocks: tuple[Block, ...]
    # Which part of the body gave how many blocks, in order: ("messages[3]", 2).
    sources: tuple[tuple[str, int], ...] = ()
    implicit: bool = False  # the provider adds a breakpoint of its own

    @cached_property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @cached_property
    def prefix_keys(self) -> list[bytes]:
        """For each block, a key for the whole prompt up to its end."""
        running = blake2b(digest_size=16)
        keys = []
        for block in self.blocks:
            running.update(block.digest)
            keys.append(running.digest())
        return keys

    def where(self, index: int) -> str:
        """The part of the request body that holds a block."""
        for name, count in self.sources:
            if index < count:
                return name
            index -= count
        return "the end of the prompt"

    def shared_blocks(self, other: "Prompt") -> int:
        """How many leading blocks the two prompts have in common."""
        mine, theirs = self.prefix_keys, other.prefix_keys
        return bisect(range(min(len(mine), len(theirs))), False, key=lambda i: mine[i] != theirs[i])


def text_tokens(text: str) -> int:
    """Four bytes a token: a rule of thumb that providers' counters correct wherever they are known."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return (size + 3) // 4
