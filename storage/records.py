"""What is recorded. Times are seconds since the epoch; money is US dollars, and None where unknown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

Json = dict[str, Any]
Row = dict[str, str | None]  # of a run's table: `url`, then each field
Status = Literal["running", "paused", "answered", "limit", "killed", "failed", "interrupted", "closed"]
LIVE_STATUSES: tuple[Status, ...] = ("running", "paused")
MissCause = Literal[
    "pruned",
    "history_edited",
    "system_changed",
    "tools_changed",
    "settings_changed",
    "expired",
    "unmarked",
    "too_short",
    "provider",
]
RUNNER_SILENT = "runner_silent"  # the one stop kind that is worked out on reading, and never stored
ROUTINE_DONE = "replayed"  # the one stop kind with which a run succeeds and has no answer
DriftKind = Literal["empty", "errors", "repeats", "cycle", "stale", "cache", "spend"]
CallKind = Literal["step", "compaction"]
ControlKind = Literal["kill", "pause", "continue", "limits", "note", "approve", "decline"]


def total_of(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """Unknown if any of them is."""
    given = list(amounts)
    return None if None in given else sum(filter(None, given), Decimal(0))


@dataclass(frozen=True, slots=True)
class Tokens:
    uncached: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_long: int = 0  # the part of cache_write with the long lifetime (1 h or 12 h)
    cache_reported: bool = False  # if not, the whole prompt counts as uncached

    @property
    def prompt(self) -> int:
        return self.uncached + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output

    @property
    def cache_share(self) -> float | None:
        return self.cache_read / self.prompt if self.cache_reported and self.prompt else None

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.uncached + other.uncached,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
            self.cache_write_long + other.cache_write_long,
            self.cache_reported or other.cache_reported,
        )


@dataclass(frozen=True, slots=True)
class Limits:
    """None is no limit."""

    steps: int | None = None
    tokens: int | None = None
    cost: Decimal | None = None
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Pruned:
    """What left the history just before a call. The token figures are estimates."""

    reason: str
    screenshots: int = 0
    chars: int = 0
    thinking_blocks: int = 0
    tokens_before: int = 0
    tokens_after: int = 0


@dataclass(frozen=True, slots=True)
class Miss:
    cause: MissCause
    where: str
    wasted: Decimal | None
    tokens: int  # sent before, yet not read from cache
    before: str = ""  # the first changed block, around the change
    after: str = ""
    opening: str = ""  # an id for the tools and system prompt, if it was another conversation that sent them


@dataclass(frozen=True, slots=True)
class Approval:
    """What a run waits to be allowed. An answer names the id, so that it can allow nothing else."""

    id: str
    action: str  # in words: a line that says what it is, then its values


@dataclass(slots=True)
class Run:
    """While a run goes on, only `agent_core.runs.state.RunState` changes it."""

    id: str
    task: str
    model: str
    policy: str
    created_at: float
    source: Literal["agent", "proxy"] = "agent"
    status: Status = "running"
    reason: str | None = None  # why it stopped, in words for people
    stop_kind: str | None = None  # the same for code: the name of a `StopReason`
    stop_limit: Decimal | None = None  # the amount of the limit that stopped it
    answer: str | None = None
    table_rows: list[Row] | None = None  # what `collect` has read
    simulated: bool = False
    spec: Json = field(default_factory=dict)  # all that is needed to start the run again
    limits: Limits = Limits()
    study_id: str | None = None
    study_cell: str | None = None  # which run of the study's plan this is
    runner_id: str = ""
    ended_at: float | None = None
    tags: dict[str, str] = field(default_factory=dict)

    calls: int = 0
    models: dict[str, int] = field(default_factory=dict)  # how many calls each model took
    tokens: Tokens = Tokens()
    cost: Decimal | None = Decimal(0)
    estimated: bool = False  # the cost includes an estimate
    pending_cost: Decimal | None = Decimal(0)  # of calls in flight, not yet in `cost`; None if unpriced
    no_cache_cost: Decimal | None = Decimal(0)
    wasted: Decimal = Decimal(0)
    repaired: bool = False  # the proxy had --repair
    repair_saving: Decimal | None = None  # an estimate of what repair saved, or else would have
    # What limits count: a call is at its worst case until the provider has counted it. Never unknown.
    worst_cost: Decimal = Decimal(0)
    worst_tokens: int = 0
    model_seconds: float = 0.0
    browser_seconds: float = 0.0
    active_seconds: float = 0.0  # up to `active_since`; time queued or paused does not count
    active_since: float | None = None

    activity: str = ""  # "queued", "thinking", "click e12", "retry 2 in 4 s"
    page_url: str = ""
    drift: str | None = None  # why the run looks lost
    drift_kind: DriftKind | None = None
    unverified: list[str] | None = (
        None  # codes and figures of the answer that stood on no page; None: unchecked
    )
    choice: str | None = None  # what `auto` chose, and why
    notice: str | None = None  # a standing warning
    approval: Approval | None = None
    cache_expires_at: float | None = None
    checkpoint: str | None = None  # document from which the run resumes; holds cookies

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES

    @property
    def is_idle(self) -> bool:
        """A proxied run whose agent has stopped calling. It may have finished, or it may go on."""
        return self.status == "running" and self.activity == "idle"

    @property
    def client(self) -> str | None:
        """Whose a proxied run is: the command that was watched, or else the library that made the calls."""
        return self.spec.get("command") or self.spec.get("client")

    @property
    def is_in_sandbox(self) -> bool:
        """Known to be simulated before its first call, since cachewatch itself hosts its model."""
        return self.simulated and self.spec.get("sandbox") is not None

    @property
    def can_be_killed(self) -> bool:
        """A silent runner may only be suspended, so a kill is left for it too."""
        return self.is_live or self.stop_kind == RUNNER_SILENT

    @property
    def lacks_answer(self) -> bool:
        """It has ended without one. A run that fails after a resume still holds its partial answer."""
        if self.stop_kind == ROUTINE_DONE:
            return False
        return not self.is_live and (self.answer is None or self.status not in ("answered", "limit"))

    def elapsed(self, now: float) -> float:
        return self.active_seconds + (max(0.0, now - self.active_since) if self.active_since else 0.0)


@dataclass(slots=True)
class Call:
    run_id: str
    n: int
    started_at: float
    kind: CallKind = "step"
    # rejected: the provider turned it away unbilled. failed: it broke off, and may have been billed.
    state: Literal["pending", "done", "cancelled", "failed", "rejected"] = "pending"
    tokens: Tokens = Tokens()
    cost: Decimal | None = None
    estimated: bool = False
    seconds: float = 0.0
    pruned: Pruned | None = None
    miss: Miss | None = None
    error: str | None = None
    request: str | None = None  # document: the body as it was sent
    # Document: api, words, thinking, tool_calls, stop, response (with its raw usage), prices,
    # diagnostics, and makeup (the prompt's tokens by kind of content).
    detail: str | None = None
    model: str | None = None  # None for a proxied call that was stored in format 1
    worst_cost: Decimal = Decimal(0)  # its share of the run's
    repairs: list[str] = field(default_factory=list)  # what repair changed in the request
    repair_saving: Decimal | None = None


@dataclass(slots=True)
class Action:
    run_id: str
    call: int  # 0 for the opening page
    position: int
    name: str
    arguments: str
    # An action still "started" in a run that has ended may or may not have taken effect.
    state: Literal["started", "done", "error"] = "started"
    seconds: float = 0.0
    url: str = ""
    title: str = ""
    text: str | None = None  # document: what the model was told
    screenshot: str | None = None  # blob: a JPEG
    collected: Json | None = None  # of `collect`: its `step`, and the `list_url` of the page with its list
    facts: Json | None = None  # what it acted on and what came of it, for routines; None in format 1


@dataclass(frozen=True, slots=True)
class Event:
    run_id: str
    at: float
    call: int
    kind: str  # prune, compaction, retry, drift, choice, note, limits, pause, continue, resume, warning
    text: str


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """What a proxied conversation's next request is recognised by, kept for the proxy's next start."""

    id: str
    run_id: str
    seen_at: float
    marks: str  # JSON


@dataclass(frozen=True, slots=True)
class Control:
    id: int
    run_id: str
    kind: str  # a `ControlKind`, unless another program or release wrote the row
    value: str  # a note, an approval's id, or JSON of changed limits: {"steps": 300, "cost": "7.5"}


@dataclass(slots=True)
class Study:
    id: str
    name: str
    created_at: float
    definition: Json  # the study file's settings and its reference
