"""Why runs stop. Code looks at a stop's reason; its words are only for people."""

from dataclasses import dataclass
from decimal import Decimal

from storage.records import ROUTINE_DONE, Run, Status


@dataclass(frozen=True, slots=True)
class StopReason:
    name: str  # stored as the run's `stop_kind`, so it never changes
    status: Status
    template: str = "{}"

    def __call__(self, detail: object = "") -> "Stop":
        return Stop(self, self.template.format(detail))

    def stopped(self, run: Run) -> bool:
        return run.stop_kind == self.name


@dataclass(frozen=True, slots=True)
class Stop:
    reason: StopReason
    words: str
    limit: Decimal | None = None  # the amount of the limit that was reached


class Stopped(Exception):
    """The run cannot go on."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.words)
        self.stop = stop


# Each limit brings a reason of its own: see `limits.py`.
ANSWERED = StopReason("answered", "answered")
REPLAYED = StopReason(ROUTINE_DONE, "answered", "replayed {}")
STEP_FAILED = StopReason("step_failed", "failed", "stopped at {}")
CLOSED = StopReason("closed", "closed")
UNPRICED = StopReason("unpriced", "limit", "a cost limit cannot be held, since {}")
KILLED = StopReason("killed", "killed", "killed by the user")
STUDY_KILLED = StopReason("study_killed", "killed", "killed by the user, with the rest of its study")
DRIFT = StopReason("drift", "killed", "drift: {}")
INTERRUPTED = StopReason("interrupted", "interrupted")
LEASE_LOST = StopReason(
    "lease_lost", "interrupted", "it was taken over or deleted while its runner was silent"
)
FAILED = StopReason("failed", "failed")  # by the provider, the browser or the database
REFUSED = StopReason("refused", "failed", "the model refused{}")
NO_USABLE_REPLY = StopReason(
    "no_usable_reply", "failed", "the model gave {} empty or unusable replies in a row"
)
INTERNAL_ERROR = StopReason(
    "internal_error", "failed", "an unexpected error in cachewatch itself: {!r}; the log has its traceback"
)
