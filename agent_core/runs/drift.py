"""Noticing a run that is going nowhere, from its requests and replies alone."""

from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile

from policies.history import Reply
from policies.prompt import Prompt
from policies.repeats import AS_BEFORE
from storage.records import Call, DriftKind, Run

REPEATS = 4
LONGEST_CYCLE = 6
STALE_STEPS = 8
ERROR_STREAK = 4
EMPTY_STREAK = 3
COLLAPSE_CALLS = 3
HEALTHY_SHARE, COLLAPSED_SHARE = 0.6, 0.25
SPEND_CALLS = 5  # the rate of spending is taken over this many calls, and projected as far


@dataclass(frozen=True, slots=True)
class Drift:
    kind: DriftKind
    sign: str
    quote: str = ""  # from the model, so not for a record that keeps no content

    @property
    def words(self) -> str:
        return f"{self.sign}: {self.quote}" if self.quote else self.sign


@dataclass(frozen=True, slots=True)
class _Step:
    actions: tuple[tuple[str, str], ...]
    is_empty: bool
    saw_error: bool
    saw_news: bool
    cache_share: float | None
    cost: Decimal


class DriftTracker:
    """One for each conversation."""

    def __init__(self) -> None:
        self._steps: deque[_Step] = deque(maxlen=2 * LONGEST_CYCLE)
        self._lines_seen: set[int] = set()
        self._share_before_collapse: float | None = None

    def observe(self, run: Run, call: Call, prompt: Prompt, reply: Reply, saw_error: bool) -> Drift | None:
        """Take in a settled call; give the reason why the run now looks lost, if it does."""
        told = newest_results(prompt)
        lines = {hash(line) for text in told if not text.endswith(AS_BEFORE) for line in text.splitlines()}
        self._steps.append(
            _Step(
                actions=tuple((tool.name, tool.arguments) for tool in reply.calls),
                is_empty=not reply.calls and not reply.text.strip(),
                saw_error=saw_error,
                saw_news=not lines <= self._lines_seen,
                cache_share=call.tokens.cache_share,
                cost=call.cost or Decimal(0),
            )
        )
        self._lines_seen |= lines
        steps = list(self._steps)
        collapse = self._collapse(steps)
        return _stuck(steps) or collapse or _overspending(run, steps)

    def _collapse(self, steps: list[_Step]) -> Drift | None:
        shares = [step.cache_share for step in steps if step.cache_share is not None][-COLLAPSE_CALLS - 1 :]
        if len(shares) <= COLLAPSE_CALLS or max(shares[1:]) >= COLLAPSED_SHARE:
            self._share_before_collapse = None
        elif shares[0] >= HEALTHY_SHARE:
            self._share_before_collapse = shares[0]
        if self._share_before_collapse is None:
            return None
        return Drift("cache", f"cache share fell from {self._share_before_collapse:.0%} to {shares[-1]:.0%}")


def newest_results(prompt: Prompt) -> list[str]:
    """What the model was told since it last spoke."""
    newest = takewhile(lambda block: block.role != "assistant", reversed(prompt.blocks))
    return [block.text for block in newest if block.section == "messages" and block.kind != "image"]


def _stuck(steps: list[_Step]) -> Drift | None:
    newest_first = steps[::-1]
    if len(list(takewhile(lambda step: step.is_empty, newest_first))) >= EMPTY_STREAK:
        return Drift("empty", "gives empty replies")
    if len(list(takewhile(lambda step: step.saw_error, newest_first))) >= ERROR_STREAK:
        return Drift("errors", "one error after another")

    # Doing the same thing again is honest work as long as it brings something new.
    stale = len(list(takewhile(lambda step: not step.saw_news, newest_first)))
    actions = [step.actions for step in newest_first]
    for period in range(1, LONGEST_CYCLE + 1):
        span = max(REPEATS, 2 * period)
        if stale >= span - 1 and len(actions) >= span and actions[period:span] == actions[: span - period]:
            if period == 1 and actions[0]:
                return Drift("repeats", "repeats the same action", " ".join(actions[0][-1])[:60])
            if period == 1:
                return Drift("repeats", "repeats itself")
            return Drift("cycle", f"goes round in a cycle of {period} steps")
    return Drift("stale", f"nothing new in the last {STALE_STEPS} steps") if stale >= STALE_STEPS else None


def _overspending(run: Run, steps: list[_Step]) -> Drift | None:
    limits = run.limits
    if limits.cost is None or len(steps) < SPEND_CALLS:
        return None
    ends_first = limits.steps is not None and limits.steps - run.calls <= SPEND_CALLS
    ahead = sum(step.cost for step in steps[-SPEND_CALLS:]) * 2
    if ends_first or run.worst_cost + ahead <= limits.cost:
        return None
    return Drift("spend", f"spend is heading past the ${limits.cost:f} limit")
