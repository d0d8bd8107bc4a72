"""Telling a tool call that a model wrote as text from an answer that is JSON, or that mentions a tool."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from storage.records import Json

Tools = Mapping[str, Set[str]]  # each tool's argument names

# What the chat templates of open models put before a call, followed by the start of one.
_MARKUP = re.compile(
    r"(?:<\|?(?:tools?|tool_calls?|tool_use|function_calls?|python_tag)\|?>|\[TOOL_(?:CALLS|REQUEST)\]|"
    r"```tool_(?:code|call)|functools(?=\[))\s*(?:```\w*\s*)?(?:[{\[<]|[\w.:]+\s*[({\[<]|\w+\s*$)|"
    r"<function(?:=| name=)|<invoke name=|<.tool.calls?.(?:section.)?begin.>|to=functions\.",
)
_NAME_KEYS = ("tool", "tool_name", "function", "action", "name", "type")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "action_input", "tool_input")
_REMARK_KEYS = {"thought", "reasoning", "id"}
_OBJECT_START = re.compile(r"(?:\[\s*)?\{\s*[\"']")
_BROKEN_OBJECT = re.compile(r"""\{\s*["'](?:name|tool)["']\s*:\s*["'](\w+)["']\s*,\s*["'](\w+)["']\s*:""")
_PREFIX = r"(?<![\w.])(?:functions\.|default_api\.|browser\.)?"
_ANNOUNCEMENT = re.compile(r"[:.!]$|\b(?:I will|I'll|I need to|I should|Let me|Let's)\b", re.IGNORECASE)
_DECORATION = " \t\r\n`*>-[],;"
MOST_OBJECTS = 200  # bounds the work on a long answer


def is_written_call(text: str, tool_specs: Sequence[Json]) -> bool:
    tools = {spec["name"]: set(spec["parameters"].get("properties", ())) for spec in tool_specs}
    return _has_markup(text, tools) or any(_stands_apart(text, *span) for span in _calls(text, tools))


def _stands_apart(text: str, start: int, end: int) -> bool:
    """On lines of its own, or announced as the last words. Elsewhere in a sentence it is only mentioned."""
    before, after = text[:start].rpartition("\n")[2], text[end:]
    if not after.strip(_DECORATION + "."):
        is_announced = _ANNOUNCEMENT.search(before.rstrip(_DECORATION))
        return bool(is_announced) or not before.strip(_DECORATION)
    return not before.strip(_DECORATION) and not after.partition("\n")[0].strip(_DECORATION)


def _has_markup(text: str, tools: Tools) -> bool:
    names = "|".join(map(re.escape, tools))
    for found in _MARKUP.finditer(text):
        opens_line = not text[: found.start()].rpartition("\n")[2].strip()
        if opens_line or re.search(rf"\b(?:{names})\b", text[found.start() : found.end() + 60]):
            return True
    other_forms = rf"^Action: *(?:{names})\s*\nAction Input:|^(?:{names}) \[?e\d+\]?\Z"
    return bool(re.search(other_forms, text.strip(), re.MULTILINE))


def _calls(text: str, tools: Tools) -> Iterator[tuple[int, int]]:
    """Where each call in Python's or JSON's notation starts and ends."""
    names = "|".join(map(re.escape, tools))
    for found in re.finditer(rf"{_PREFIX}({names})(?:\((.*)\)|:?\s*(\{{.*\}}))", text):
        if _are_arguments(found[3] or found[2], found[1], tools):
            yield found.span()
    for found in re.finditer(rf"^{_PREFIX}({names})\(\s*(\w+\s*=|\{{)(?s:.*)\)\s*(?:```\s*)?\Z", text, re.M):
        if _are_arguments(text[found.start(2) :], found[1], tools):  # over several lines
            yield found.span()
    yield from _json_calls(text, tools)


def _are_arguments(written: str, name: str, tools: Tools) -> bool:
    """`read(part=2)` is our tool; `read(size=-1)` and `read(fd, buf)` are someone's documentation."""
    written = written.strip()
    if keyword := re.match(r"""(\w+)\s*[=:](?!/)|\{\s*["']?(\w+)""", written):
        return (keyword[1] or keyword[2]) in tools[name]
    if written in ("", "{}"):
        return not tools[name]
    is_target = re.match(r"""["'\[]?(?:(?:f\d+)*e\d+\b|https?://)""", written)
    return bool(is_target) or (written[0] in "\"'" and len(tools[name]) == 1)


def _json_calls(text: str, tools: Tools) -> Iterator[tuple[int, int]]:
    decoder, end = json.JSONDecoder(strict=False), 0
    for _ in range(MOST_OBJECTS):
        if not (found := _OBJECT_START.search(text, end)):
            return
        try:
            value, end = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            end = found.end()
            broken = _BROKEN_OBJECT.match(text, text.index("{", found.start()))
            if broken and broken[1] in tools and broken[2] in {*_ARGUMENT_KEYS, *tools[broken[1]]}:
                yield found.start(), len(text)
        else:
            if _is_call(value, tools):
                yield found.start(), end


def _is_call(value: Any, tools: Tools) -> bool:
    if isinstance(value, list):
        return bool(value) and _is_call(value[0], tools)
    if not isinstance(value, dict):
        return False
    if value.keys() == {"name", "arguments"} and isinstance(value["arguments"], dict):
        return True  # of a tool that the model made up, too
    for key in _NAME_KEYS:
        if isinstance(name := value.get(key), str) and (name := name.removeprefix("functions.")) in tools:
            rest = value.keys() - {*_NAME_KEYS, *_REMARK_KEYS}
            if rest & {*_ARGUMENT_KEYS} or (rest <= tools[name] and (rest or key not in ("name", "type"))):
                return True
    for name in value.keys() & tools.keys():
        if len(value) == 1 and isinstance(value[name], dict) and value[name].keys() <= tools[name]:
            return True
    return any(
        _is_call(value.get(key), tools)
        for key in ("function", "function_call", "tool_call", "tool_calls", "action")
    )
