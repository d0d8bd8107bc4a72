"""`{{NAME}}` in a routine's strings. It is filled after the file is parsed, so a value is only ever text."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

from agent_core.browser.secrets import NAME
from storage.records import Json

_PLACEHOLDER = re.compile(r"\{\{\{\{|\{\{\s*(" + NAME + r")\s*\}\}")
_FIXED = ("do", "role", "fields", "optional", "path", "columns")
_ADDRESSES = ("url", "links")

Change = Callable[[str, bool], str]
"""Takes a string, and whether it is an address."""


def changed(step: Json, change: Change) -> Json:
    """The step with each string changed that may hold a placeholder."""

    def visit(key: str, value: Any) -> Any:
        if key in _FIXED:
            return value
        if isinstance(value, dict):
            return changed(value, change)
        if isinstance(value, list):
            return [visit(key, item) for item in value]
        return change(value, key in _ADDRESSES) if isinstance(value, str) else value

    return {key: visit(key, value) for key, value in step.items()}


def names_in(text: str) -> list[str]:
    return [name for name in _PLACEHOLDER.findall(text) if name]


def filled(text: str, values: Mapping[str, str], is_address: bool = False) -> str:
    """A name with no value is a secret's, and stays. A value is escaped within an address."""

    def value(hit: re.Match[str]) -> str:
        if not hit[1]:
            return "{{"
        if hit[1] not in values:
            return placeholder(hit[1])
        return quote(values[hit[1]], safe="") if is_address and hit.start() else values[hit[1]]

    return _PLACEHOLDER.sub(value, text)


def escaped(text: str, secrets: Collection[str]) -> str:
    """Text that `filled` gives back as it is."""
    pattern = r"\{\{(" + NAME + r")\}\}|\{\{"
    return re.sub(pattern, lambda hit: hit[0] if hit[1] in secrets else "{{" + hit[0], text)


def placeholder(name: str) -> str:
    return "{{" + name + "}}"
