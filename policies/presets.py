"""The policies, by name."""

import re
from dataclasses import dataclass
from typing import Literal

DEFAULT_POLICY = "auto"
NAMES = "auto, tail, keep-all, batch-N:M (N > M >= 1), history-only or baseline"
WELL_KNOWN = (
    "auto",
    "tail",
    "keep-all",
    "batch-20:1",
    "batch-20:10",
    "batch-10:1",
    "batch-3:1",
    "history-only",
    "baseline",
)


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    screenshots: Literal["batch", "all", "tail", "auto"]
    most: int = 1  # in batches: hold up to this many screenshots,
    fewest: int = 1  # then cut to this many
    markers: Literal["none", "tail", "anchors"] = "anchors"
    trims_every_call: bool = False

    def compacts(self, wanted: bool | None) -> bool:
        """Unless the user says otherwise, only `auto` does: the fixed policies stay as the study had them."""
        return self.screenshots == "auto" if wanted is None else wanted


_FIXED = (
    # The study's two controls, with their faults.
    Policy("baseline", "batch", markers="none", trims_every_call=True),
    Policy("history-only", "batch", markers="tail", trims_every_call=True),
    Policy("keep-all", "all"),
    Policy("tail", "tail"),
    Policy("auto", "auto"),
)


def policy_named(name: str) -> Policy:
    for policy in _FIXED:
        if policy.name == name:
            return policy
    batch = re.fullmatch(r"batch-([0-9]{1,9}):([0-9]{1,9})", name)
    if batch and int(batch[1]) > int(batch[2]) >= 1:
        return Policy(name, "batch", int(batch[1]), int(batch[2]))
    raise ValueError(f"unknown policy {name!r}: use {NAMES}")
