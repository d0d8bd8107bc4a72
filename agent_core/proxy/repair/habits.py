"""What a conversation's last calls say about its next one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from agent_core.proxy.repair.family import Family, Kind
from agent_core.proxy.repair.lines import Lines
from agent_core.proxy.repair.tool_order import Orders
from policies.prompt import Prompt

HABIT = 3  # so many calls in a row
MOST_TRIES = 8  # at one turn, of which the agent may yet keep any


@dataclass(frozen=True, slots=True)
class Seen:
    """A request with the client's own markers, after any other repair."""

    prompt: Prompt
    at: float
    end: int  # its blocks, less a line that was moved to the end
    markable: Sequence[bool]
    written: int  # how many blocks the client asked to have cached
    read: int  # how many its own markers would read

    def last_markable(self, end: int) -> int:
        """The longest prefix of at most `end` blocks that a marker can close."""
        return next((index for index in range(min(end, self.end), 0, -1) if self.markable[index - 1]), 0)


@dataclass(frozen=True, slots=True)
class Step:
    """How a request differs from the one before. Lengths are in blocks."""

    shared: int
    dropped: int  # from the first block that changed to the end of the earlier request
    at_image: bool  # that block was an image
    advanced: bool  # the shared prefix is longer than at the step before
    unread: int  # steps in a row, up to this one, that dropped some of what the client had cached
    is_retry: bool  # another try at the same turn

    @classmethod
    def between(cls, old: Seen, new: Seen, earlier: Sequence["Step"]) -> "Step":
        shared = min(new.prompt.shared_blocks(old.prompt), old.end)
        dropped = old.end - shared
        at_image = bool(dropped) and old.prompt.blocks[shared].kind == "image"
        advanced = bool(earlier) and shared > earlier[-1].shared
        # Reading beyond what the two share is going on from an earlier try, whose write has paid.
        is_unread = bool(dropped) and new.read <= shared < old.written
        unread = (earlier[-1].unread if earlier else 0) + 1 if is_unread else 0
        replies = [i for i, block in enumerate(new.prompt.blocks) if block.role == "assistant"]
        return cls(shared, dropped, at_image, advanced, unread, bool(replies) and replies[-1] < shared)


@dataclass(frozen=True, slots=True)
class Habits:
    family: Family | None = None
    calls: int = 0  # that the provider took
    previous: Seen | None = None
    steps: tuple[Step, ...] = ()  # the last few
    was_short: bool = False  # the client's own markers left the last call's shared prefix unread
    kinds: frozenset[Kind] = frozenset()  # of repair, made to the last call
    was_marked: bool = False  # any call so far
    seemed_to_end: bool = False  # with the last call, as the agent's other conversations did
    orders: Orders = field(default_factory=dict)
    lines: Lines = field(default_factory=Lines)
    cache_keys: tuple[str | None, ...] = ()  # the client's last two
    kept_key: str | None = None


@dataclass(slots=True)
class HabitTracker:
    habits: Habits = field(default_factory=Habits)  # as of the latest call that the provider took


def lasting_end(seen: Seen, steps: Sequence[Step]) -> int:
    """How many leading blocks would come back, if the next call changed this one as the last ones did."""
    drops = [step for step in steps if step.dropped]
    if not drops:
        return seen.end
    last, blocks = drops[-1], seen.prompt.blocks
    if last.at_image:  # the oldest screenshot that is left goes next
        return next((i for i in range(last.shared, seen.end) if blocks[i].kind == "image"), seen.end)
    if last.advanced:  # something that follows the history, such as the page's state
        return max(steps[-1].shared, seen.end - max(step.dropped for step in drops if step.advanced))
    return last.shared


def likely_drops(steps: Sequence[Step]) -> bool:
    """Whether the next call will change something of this one."""
    drops = [bool(step.dropped) for step in steps]
    if drops and drops[-1]:
        # One edit after several calls without any is a prune, and the history will grow again.
        return len(drops) <= HABIT or any(drops[:-1])
    after_keeping = [later for earlier, later in pairwise(drops) if not earlier]
    return bool(after_keeping) and all(after_keeping)


def writes_in_vain(steps: Sequence[Step]) -> bool:
    return bool(steps) and steps[-1].unread >= (MOST_TRIES if steps[-1].is_retry else HABIT)
