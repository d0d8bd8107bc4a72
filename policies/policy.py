"""A policy is a list of steps, each from a history to a history, and a rule for the cache markers."""

from collections.abc import Callable
from dataclasses import dataclass

from policies import markers
from policies.conditions import Conditions, budget_within
from policies.history import History
from policies.traits import CacheRules, Traits

# A step that removes something says why with `History.because`. Turns that it leaves alone stay the same
# objects, which is how an edit is told from an append.
Step = Callable[[History, Conditions], History]
PlaceMarkers = Callable[[History, CacheRules, int | None], frozenset[int]]


@dataclass(frozen=True, slots=True)
class Choice:
    """What an adaptive policy settled on for one call."""

    why: str
    at_tail: bool = False  # the screenshot is sent after the last marker
    implicit: bool = False  # the provider is asked to place a marker of its own


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    steps: tuple[Step, ...]
    place_markers: PlaceMarkers = markers.with_anchors
    compacts: bool = False  # the model is asked for a summary before old text has to be trimmed
    choose: Callable[[Conditions], Choice | None] = lambda _: None
    prompt_room: Callable[[Traits], int] = lambda traits: traits.prompt_room

    def fitted_budget(self, wanted: int, traits: Traits, fixed_tokens: int) -> int:
        return min(wanted, budget_within(self.prompt_room(traits), fixed_tokens))
