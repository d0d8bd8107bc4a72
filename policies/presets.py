"""The policies, by name."""

import re
from dataclasses import replace

from policies import auto, budget, markers, repeats, screenshots
from policies.policy import Policy

DEFAULT_POLICY = "auto"


def _batch(most: int, fewest: int) -> Policy:
    steps = (screenshots.in_batches(most, fewest), budget.trim_in_batches(keep_screenshots=fewest))
    return Policy(f"batch-{most}:{fewest}", steps)


_ONE_SCREENSHOT = screenshots.in_batches(most=1, fewest=1)
POLICIES = (
    Policy(
        "auto",
        (repeats.as_pointers, auto.place_screenshots, budget.trim_in_batches(keep_screenshots=1)),
        compacts=True,
        choose=auto.choose,
        prompt_room=auto.room_under_tier,
    ),
    Policy("tail", (screenshots.at_tail, budget.trim_in_batches())),
    Policy("keep-all", (budget.trim_in_batches(),)),
    _batch(20, 1),
    _batch(20, 10),
    _batch(10, 1),
    _batch(3, 1),
    # The study's two controls, with their faults.
    Policy("history-only", (_ONE_SCREENSHOT, budget.trim_at_every_call), markers.at_end),
    Policy("baseline", (_ONE_SCREENSHOT, budget.trim_at_every_call), markers.none),
)
WELL_KNOWN = tuple(policy.name for policy in POLICIES)
NAMES = ", ".join(name for name in WELL_KNOWN if not name.startswith("batch-")) + " or batch-N:M (N > M >= 1)"


def policy_named(name: str, compact: bool | None = None, page_pointers: bool | None = None) -> Policy:
    """With the user's two switches, where they are set."""
    policy = next((policy for policy in POLICIES if policy.name == name), None) or _custom_batch(name)
    if compact is not None:
        policy = replace(policy, compacts=compact)
    if page_pointers is not None:
        others = tuple(step for step in policy.steps if step is not repeats.as_pointers)
        policy = replace(policy, steps=(repeats.as_pointers, *others) if page_pointers else others)
    return policy


def _custom_batch(name: str) -> Policy:
    sizes = re.fullmatch(r"batch-([0-9]{1,9}):([0-9]{1,9})", name)
    if not sizes or not int(sizes[1]) > int(sizes[2]) >= 1:
        raise ValueError(f"unknown policy {name!r}: use {NAMES}")
    return replace(_batch(int(sizes[1]), int(sizes[2])), name=name)
