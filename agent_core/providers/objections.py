"""Reading, from a server's objection to a request, what it would take instead. No two word it alike."""

import re
from collections.abc import Collection, Iterator

from storage.records import Json

_REFUSES = re.compile(
    r"(not|n't)\W+(\w+\W+){0,2}(support|permit|allow|accept|recogni|expect|valid|available|known|specified)"
    r"|unsupported|unknown|unrecogni|unexpected|\bextra\b|extraneous|additional ?propert|forbid|disallow"
    r"|cannot|\binvalid\b|deprecated|instead|\bonly\b",
    re.I,
)
_DEMANDS = re.compile(r"passed back|\bmissing\b|(is|are|its|field) required|\bsignature\b", re.I)
_TOO_MUCH = re.compile(r"too (large|big|high)|range|at most|less than|greater than|maximum|exceed|[<>]=? ?\d")
_IMAGE = r"(?:images?|image_url|vision|multi-?modal)"
_NO_IMAGES = re.compile(
    rf"\b{_IMAGE}\b[^.]{{0,40}}(not (currently |yet )?(supported|allowed|enabled)|only supported|unsupported)"
    rf"|(not|n't|no endpoints found that) (currently )?(support|accept)[^.]{{0,30}}\b{_IMAGE}\b"
    rf"|not an? {_IMAGE} model|(unknown|unsupported|invalid) (variant|(content |part )*type)\W+{_IMAGE}\b"
    r"|data required for image input|at most 0 image|\.content\W* must be a string",
    re.I,
)
_BAD_IMAGE = re.compile(r"image (format|size|type|dimensions)|media.?type|mime", re.I)
# Where fields of the wire format nest. Not `input` or `parameters`, whose keys are a model's or a tool's.
_NESTED = ("content", "output", "tool_calls", "system", "tools", "prompt_cache_options")


def refused_field(objection: str, sent: Collection[str]) -> str | None:
    """The first of these fields that the server names as one that it does not take."""
    if not sent or _DEMANDS.search(objection) or not _REFUSES.search(objection):
        return None
    names = "|".join(map(re.escape, sent))
    # Of a path such as prompt_cache_options.comparison_response_id, the end is what was refused.
    found = re.search(rf"(?<![\w-])({names})(?![\w-]|\.({names})\b)", objection)
    return found[1] if found else None


def refuses_images(objection: str) -> bool:
    return bool(_NO_IMAGES.search(objection)) and not _BAD_IMAGE.search(objection)


def demands(objection: str, name: str) -> bool:
    return name in objection and bool(_DEMANDS.search(objection))


def is_about_output_size(objection: str) -> bool:
    return bool(re.search(r"max_\w*tokens|maxOutputTokens", objection) and _TOO_MUCH.search(objection))


def lower_output_limit(objection: str, asked: int) -> int | None:
    """The most that the model can write, if the server says that the request asked for more."""
    if not is_about_output_size(objection):
        return None
    numbers = (int(digits) for digits in re.findall(r"(?<![\w.-])\d{4,7}(?![\w-])", objection))
    most = max((number for number in numbers if number < asked), default=None)
    # Google gives the end of its range as exclusive.
    return most - 1 if most and "exclusive" in objection else most


def field_names(value: Json) -> Iterator[str]:
    for name, inner in value.items():
        yield name
        for part in (inner if isinstance(inner, list) else [inner]) if name in _NESTED else ():
            yield from field_names(part) if isinstance(part, dict) else ()


def without(value: Json, names: Collection[str]) -> Json:
    def cleaned(inner: object) -> object:
        if isinstance(inner, list):
            return list(map(cleaned, inner))
        return without(inner, names) if isinstance(inner, dict) else inner

    kept = ((name, inner) for name, inner in value.items() if name not in names)
    return {name: cleaned(inner) if name in _NESTED else inner for name, inner in kept}
