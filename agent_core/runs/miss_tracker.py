"""Each call of one conversation, held against the one before it."""

import time
from dataclasses import dataclass

from agent_core.analysis.misses import Sent, find_miss
from agent_core.models.catalogue import Model
from storage.records import Miss


@dataclass(slots=True)
class MissTracker:
    previous: Sent | None = None  # the latest call that the provider counted
    counted_at: float = 0.0
    was_pruned: bool = False  # since then

    def observe(self, sent: Sent, model: Model) -> Miss | None:
        miss = None
        # A call that began before the previous one was answered had nothing of it to read.
        if self.previous and self.counted_at <= sent.at:
            miss = find_miss(self.previous, sent, model, pruned=self.was_pruned)
        self.previous, self.counted_at, self.was_pruned = sent, time.time(), False
        return miss
