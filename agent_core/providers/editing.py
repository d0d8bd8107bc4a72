"""Changing someone else's request. Each change gives a new body, which shares all the rest with the old."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from agent_core.providers.blocks import LIFETIMES, marker_of, parts_of, unmarked
from policies.prompt import Prompt
from policies.traits import CacheRules
from storage.records import Json

Path = tuple[str | int, ...]  # keys and indexes, from the body down
_TTLS = {seconds: ttl for ttl, seconds in LIFETIMES.items()}


class Place(NamedTuple):
    """Where in the body one block of the prompt is."""

    path: Path
    takes_marker: bool
    other_path: Path | None = None  # a marker here, too, is one on this block


class Editor:
    """The layout of one API's requests, as far as caching goes."""

    history_field = "messages"
    text_type = "text"
    has_cache_key = False

    def places_by_source(self, body: Json) -> Iterator[tuple[str, list[Place]]]:
        """A place for each leading block of a source, under the name that the prompt's reader gives it."""
        raise NotImplementedError

    def with_closing_text(self, body: Json, text: str) -> Json | None:
        """The request with a text after all the rest. None if nothing may follow its end."""
        raise NotImplementedError

    def system_texts(self, body: Json) -> Iterator[tuple[Path, str]]:
        for index, message in enumerate(body.get(self.history_field) or ()):
            if not isinstance(message, dict) or message.get("role") not in ("system", "developer"):
                return
            yield from texts_in((self.history_field, index, "content"), message.get("content"))

    def as_list(self, key: str | int, text: str) -> list[Json]:
        """What a bare string stands for, since only a part can carry a marker."""
        return [{"type": self.text_type, "text": text}]

    def places(self, body: Json, prompt: Prompt) -> list[Place | None]:
        by_source = dict(self.places_by_source(body))
        places: list[Place | None] = []
        for name, count in prompt.sources:
            known = by_source.get(name, [])[:count]
            places += [*known, *[None] * (count - len(known))]
        return places

    def updated(self, value: Any, path: Path, change: Callable[[Any], Any]) -> Any:
        if not path:
            return change(value)
        key, rest = path[0], path[1:]
        inner = value[key]
        copy = value.copy()
        copy[key] = self.updated(
            self.as_list(key, inner) if rest and isinstance(inner, str) else inner, rest, change
        )
        return copy

    def with_markers(self, body: Json, lifetimes: Mapping[Path, int], rules: CacheRules) -> Json:
        for path, lifetime in lifetimes.items():
            body = self.updated(body, path, partial(_marked, lifetime=lifetime, rules=rules))
        return body

    def without_markers(self, body: Json, paths: Sequence[Path]) -> Json:
        for path in paths:
            if has_marker(body, path):
                body = self.updated(body, path, unmarked)
        return body


def _marked(part: Json, lifetime: int, rules: CacheRules) -> Json:
    ttl = {} if lifetime == rules.lifetime else {"ttl": _TTLS[lifetime]}
    if rules.style == "lookback":
        return part | {"cache_control": {"type": "ephemeral"} | ttl}
    return part | {"prompt_cache_breakpoint": {"mode": "explicit"} | ttl}


def has_marker(value: Any, path: Path) -> bool:
    for key in path:
        if isinstance(value, str):
            return False
        value = value[key]
    return isinstance(value, dict) and marker_of(value) is not None


def part_places(path: Path, content: Any, types: Sequence[str]) -> list[Place]:
    """Parts of these types take a marker, unless they are blank."""
    return [
        Place((*path, index), part.get("type") in types and not _is_blank(part))
        for index, part in enumerate(_typed_parts(content, types))
    ]


def _typed_parts(content: Any, types: Sequence[str]) -> list[Json]:
    return [{"type": types[0], "text": content}] if isinstance(content, str) and types else parts_of(content)


def _is_blank(part: Json) -> bool:
    return "text" in part and (not part["text"] or part["text"].isspace())


def texts_in(path: Path, content: Any) -> Iterator[tuple[Path, str]]:
    if isinstance(content, str):
        yield path, content
        return
    for index, part in enumerate(content or ()):
        if isinstance(part.get("text"), str):
            yield (*path, index, "text"), part["text"]


def without_text(value: Any, path: Path) -> Any:
    """Takes a text out, and with it the part or the message that is left empty."""
    key, rest = path[0], path[1:]
    copy = value.copy()
    copy[key] = without_text(value[key], rest) if rest else None
    if not copy[key]:
        if key in ("text", "content"):
            return None
        del copy[key]
    return copy


def with_user_text(body: Json, text: str) -> Json | None:
    """For the APIs with `messages`. The last one takes it if it can, since some servers want alternation."""
    *earlier, last = body["messages"]
    part = {"type": "text", "text": text}
    if last.get("role") == "assistant":
        return None
    if last.get("role") == "user":
        return body | {"messages": [*earlier, last | {"content": [*parts_of(last["content"]), part]}]}
    return body | {"messages": [*earlier, last, {"role": "user", "content": [part]}]}
