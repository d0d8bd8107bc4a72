"""Records to table rows and back. A column is named after its field."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import is_dataclass
from decimal import Decimal
from typing import Any, TypeVar

from storage.records import Approval, Limits, Miss, Pruned, Tokens

Record = TypeVar("Record")


def _money(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)


def limits_from(values: dict[str, Any]) -> Limits:
    return Limits(
        values.get("steps"), values.get("tokens"), _money(values.get("cost")), values.get("seconds")
    )


def _miss(text: str) -> Miss:
    values = json.loads(text)
    return Miss(**values | {"wasted": _money(values["wasted"])})


_READERS: dict[str, Callable[[Any], Any]] = {
    "simulated": bool,
    "estimated": bool,
    "cost": Decimal,
    "pending_cost": Decimal,
    "no_cache_cost": Decimal,
    "wasted": Decimal,
    "repaired": bool,
    "repair_saving": Decimal,
    "repairs": json.loads,
    "worst_cost": Decimal,
    "stop_limit": Decimal,
    "models": json.loads,
    "tags": json.loads,
    "unverified": json.loads,
    "table_rows": json.loads,
    "collected": json.loads,
    "facts": json.loads,
    "spec": json.loads,
    "definition": json.loads,
    "tokens": lambda text: Tokens(**json.loads(text)),
    "limits": lambda text: limits_from(json.loads(text)),
    "pruned": lambda text: Pruned(**json.loads(text)),
    "miss": _miss,
    "approval": lambda text: Approval(**json.loads(text)),
}


def columns(kind: Any) -> tuple[str, ...]:
    return tuple(kind.__dataclass_fields__)


def from_row(kind: type[Record], row: sqlite3.Row) -> Record:
    values = {name: row[name] for name in columns(kind)}
    for name, value in values.items():
        if value is not None and name in _READERS:
            values[name] = _READERS[name](value)
    return kind(**values)


def to_row(record: object) -> tuple[Any, ...]:
    return tuple(to_cell(getattr(record, name)) for name in columns(type(record)))


def to_cell(value: Any) -> Any:
    if isinstance(value, str):
        # Pages and models can produce lone surrogates, which SQLite refuses.
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if isinstance(value, Decimal):
        return str(value)
    if is_dataclass(value):
        value = {name: getattr(value, name) for name in columns(type(value))}
    return json.dumps(value, separators=(",", ":"), default=str) if isinstance(value, dict | list) else value
