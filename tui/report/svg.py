"""The geometry of the HTML report's charts. The template draws them."""

from dataclasses import dataclass
from math import floor, log10

from agent_core.study.comparison import ConditionResult
from storage.records import Call
from tui.text import cache_share, count, dollars

MOST_BARS = 125
HEIGHT = 100


@dataclass(frozen=True, slots=True)
class Bar:
    x: int
    width: int
    layers: list[tuple[str, float, float]]  # kind, top, height
    is_pruned: bool
    words: str


@dataclass(frozen=True, slots=True)
class CallScale:
    """One for all of a model's charts, so that they can be compared by eye."""

    calls: int
    tokens: float

    @classmethod
    def of(cls, outcomes: list[ConditionResult]) -> "CallScale":
        calls = [call for outcome in outcomes if outcome.typical for call in outcome.typical.calls]
        largest = max((call.tokens.prompt for call in calls), default=0)
        return cls(max((call.n for call in calls), default=1), round_up(largest))

    def bars(self, calls: list[Call]) -> list[Bar]:
        """Where calls share a bar, the one that paid most is drawn, so that no miss is hidden."""
        each = -(-self.calls // MOST_BARS)
        groups = (calls[start : start + each] for start in range(0, len(calls), each))
        return [self._bar(group) for group in groups]

    def _bar(self, group: list[Call]) -> Bar:
        call = max(group, key=lambda call: call.tokens.prompt - call.tokens.cache_read)
        tokens, top, layers = call.tokens, float(HEIGHT), []
        for kind, size in (
            ("read", tokens.cache_read),
            ("write", tokens.cache_write),
            ("new", tokens.uncached),
        ):
            if height := round(HEIGHT * size / self.tokens, 1):
                top -= height
                layers.append((kind, round(top, 1), height))
        prompt = f"{count(tokens.prompt)} tokens, {cache_share(tokens)} cached"
        words = f"Call {call.n}: {prompt}, {dollars(call.cost)}"
        miss = f", miss: {call.miss.cause.replace('_', ' ')}" if call.miss else ""
        return Bar(group[0].n - 1, len(group), layers, any(call.pruned for call in group), words + miss)


def round_up(value: float) -> float:
    """A round number for the end of an axis."""
    if value <= 0:
        return 1.0
    unit = 10.0 ** floor(log10(value))
    return next(step * unit for step in (1, 1.2, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value)


def cost_axis(outcomes: list[ConditionResult]) -> float:
    return round_up(max((cost for outcome in outcomes for cost in outcome.values("cost_usd")), default=0))
