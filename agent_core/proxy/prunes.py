"""Working out, from two requests, what an agent removed from its history in between."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from policies.prompt import Block, Prompt
from storage.records import Pruned

LEAST_CHARS = 100  # a message that is shorter by less was edited, not trimmed
REASON = "by the agent"


def infer_prune(old: Prompt, new: Prompt) -> Pruned | None:
    if new.shared_blocks(old) == len(old.blocks):
        return None
    before, history = _lasting(old), [block for block in new.blocks if block.section == "messages"]
    if not any(block.role == "assistant" for block in (*before, *history)):
        return None  # one message that is rewritten for each step has no history to prune
    after = _carried_over(before, history)
    screenshots, thinking = (
        max(0, _count(before, kind) - _count(after, kind)) for kind in ("image", "thinking")
    )
    chars = max(0, _chars(before) - _chars(after))
    lost_whole_texts = len(before) - len(after) > screenshots + thinking
    if chars < LEAST_CHARS and not lost_whole_texts:
        chars = 0
    if not (screenshots or thinking or chars):
        return None
    freed = sum(block.tokens for block in before) - sum(block.tokens for block in after)
    return Pruned(REASON, screenshots, chars, thinking, new.tokens + max(0, freed), new.tokens)


def _lasting(prompt: Prompt) -> list[Block]:
    """The history, less what rides after its last cache marker in the newest turn: that is meant to go."""
    history = [block for block in prompt.blocks if block.section == "messages"]
    marked = [index for index, block in enumerate(history) if block.marker]
    if not marked or prompt.implicit or any(block.role == "assistant" for block in history[marked[-1] + 1 :]):
        return history
    return history[: marked[-1] + 1]


def _carried_over(before: Sequence[Block], history: Sequence[Block]) -> Sequence[Block]:
    """The new history up to the turn that it adds. Images recur by chance, so they are no landmark."""
    if _has_new_turn(before, history):
        history = history[: _newest_turn(history)]
    left = Counter(block.digest for block in before if block.kind != "image")
    end = 0
    for index, block in enumerate(history):
        if left[block.digest] > 0:
            left[block.digest] -= 1
            end = index + 1
    turns = (index for index in range(end, len(history)) if history[index].role == "assistant")
    return history[: next(turns, len(history))]


def _has_new_turn(before: Sequence[Block], history: Sequence[Block]) -> bool:
    """A reply such as "ok" comes again and again, so that it was there before does not make it old."""
    start = _newest_turn(history)
    old, new = (
        [block.digest for block in turn] for turn in (before[_newest_turn(before) :], history[start:])
    )
    if new[: len(old)] == old:
        return False
    return new[:1] != old[:1] or any(block.digest == new[0] for block in history[:start])


def _newest_turn(history: Sequence[Block]) -> int:
    """Where the model's last turn starts, or the end if there is none."""
    roles = pairwise(("", *(block.role for block in history)))
    starts = (index for index, (earlier, role) in enumerate(roles) if earlier != role == "assistant")
    return max(starts, default=len(history))


def _count(blocks: Sequence[Block], kind: str) -> int:
    return sum(block.kind == kind for block in blocks)


def _chars(blocks: Sequence[Block]) -> int:
    return sum(len(block.text) for block in blocks if block.kind not in ("image", "thinking"))
