"""What is known of all the conversations that one agent opens, and whether repairing them pays."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from typing import Literal

from agent_core.providers.blocks import digest
from agent_core.providers.requests import Request
from agent_core.proxy.repair.lines import Lines
from agent_core.proxy.repair.tool_order import Orders

Kind = Literal["markers", "tools", "key", "prompt"]

SYSTEM_CHARS = 1000
SHORT_CONVERSATION = 3  # calls
PAUSE_SECONDS = 3600  # before a repair that did not pay is tried again
LOSSES_IN_DEBT, MOST_LOSSES = 2, 5  # in a row: while nothing has been saved, and however much has
UNREAD_BETS = 2  # conversations that are cached for a next call, before any has made one
KEYLESS_MISSES = 2
_VARYING = re.compile(r"\b\w*\d\w*")


def family_id(request: Request) -> str:
    """The model, the tools in any order, and how the system prompt starts, clocks and ids aside."""
    blocks = request.prompt.blocks
    tools = sorted(block.digest.hex() for block in blocks if block.kind == "tool")
    system = next((block.text for block in blocks if block.section == "system"), "")
    start = _VARYING.sub("", system[:SYSTEM_CHARS])[: SYSTEM_CHARS // 2]
    return digest(request.api.name, str(request.model.name), start, *tools).hex()


@dataclass(slots=True)
class Family:
    id: str
    opened: int = 0  # conversations
    grew: int = 0  # those whose second call held all of the first, and could not read it
    longest: int = 0  # in calls
    reached: Counter[int] = field(default_factory=Counter)  # conversations, by the number of each call
    answered: Counter[int] = field(default_factory=Counter)  # final replies, by the number of their call
    repeats: bool = False  # a first call has held all of an earlier one
    most_own_tokens: int = 0  # of a first call, beyond what it shared with earlier ones
    orders: Orders = field(default_factory=dict)  # of the latest first call
    lines: Lines = field(default_factory=Lines)

    keyless_hits: int = 0  # of the reads that were due with no prompt_cache_key
    keyless_misses: int = 0
    needs_key: bool = False

    balance: Decimal = Decimal(0)
    losses: int = 0
    ended: dict[Kind, float] = field(default_factory=dict)  # until when

    @property
    def usually_grows(self) -> bool:
        return 2 * self.grew >= self.opened > 0

    def ends_at(self, call: int, times: int) -> bool:
        """Whether so many conversations have ended with this call, and none has gone further."""
        return self.longest <= call <= SHORT_CONVERSATION and self.answered[call] >= times

    def may_end_at(self, call: int) -> bool:
        """With no final reply to show it, since an agent may take a tool call for its answer."""
        return self.longest <= call and self.reached[call] >= UNREAD_BETS

    def allows(self, kind: Kind, now: float) -> bool:
        return now >= self.ended.get(kind, 0)

    def end(self, kinds: frozenset[Kind], until: float = inf) -> None:
        self.ended |= {kind: max(until, self.ended.get(kind, 0)) for kind in kinds}

    def note_keyless_read(self, has_missed: bool) -> None:
        self.keyless_hits += not has_missed
        self.keyless_misses += has_missed
        if not self.needs_key and self.keyless_misses >= max(KEYLESS_MISSES, self.keyless_hits):
            self.needs_key, self.losses = True, 0  # the markers get another chance with it

    @property
    def keyless_hit_rate(self) -> float:
        """With a hit and a miss added, since it rests on a few calls."""
        return (self.keyless_hits + 1) / (self.keyless_hits + self.keyless_misses + 2)

    def note_saving(self, saving: Decimal, is_loss: bool) -> None:
        self.balance += saving
        self.losses = 0 if saving > 0 else self.losses + is_loss

    def note_lost_read(self) -> None:
        """A write that repair took off was needed after all, which outweighs several that were not."""
        if self.balance < 0:
            self.losses = LOSSES_IN_DEBT

    def pause_if_not_paying(self, now: float) -> bool:
        if self.losses < (MOST_LOSSES if self.balance > 0 else LOSSES_IN_DEBT):
            return False
        self.end(frozenset({"markers", "prompt"}), now + PAUSE_SECONDS)
        self.balance, self.losses = Decimal(0), 0
        return True
