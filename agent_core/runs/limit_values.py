"""The amounts that users give for a run's limits: their defaults, and checking them."""

import json
from dataclasses import asdict, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from agent_core.errors import SetupError
from storage.records import Limits

DEFAULT_LIMITS = Limits(steps=200, tokens=50_000_000, cost=Decimal(5), seconds=3600.0)
DEFAULT_TOTAL_COST = Decimal(25)
_LARGEST = {"steps": 1_000_000, "tokens": 10**12, "cost": 1_000_000, "seconds": 10**8}
_WORDS = {"steps": "step", "tokens": "token", "cost": "cost", "seconds": "time"}


def parse_limit(name: str, text: str) -> Any:
    """One limit's value, in the type that `Limits` has for it."""
    is_whole = name in ("steps", "tokens")
    try:
        number = Decimal(text.strip().removeprefix("$") if name == "cost" else text)
    except InvalidOperation:
        number = Decimal("nan")
    if not (number.is_finite() and 0 < number <= _LARGEST[name] and not (is_whole and number % 1)):
        kind = "a whole number" if is_whole else "a number"
        raise SetupError(
            f"the {_WORDS[name]} limit must be {kind} above 0 and at most {_LARGEST[name]:,}, not {text!r}"
        )
    return int(number) if is_whole else number if name == "cost" else float(number)


def overlaid(limits: Limits, changes: Limits) -> Limits:
    """Raises `SetupError` for a bad value. A change can never switch a limit off."""
    given = {name: value for name, value in asdict(changes).items() if value is not None}
    return replace(limits, **{name: parse_limit(name, str(value)) for name, value in given.items()})


def changed_by_control(limits: Limits, value: str) -> Limits:
    try:
        changes = Limits(**json.loads(value))
    except (ValueError, TypeError, RecursionError):
        raise SetupError(f"the order must be a JSON object with some of {', '.join(_LARGEST)}") from None
    return overlaid(limits, changes)
