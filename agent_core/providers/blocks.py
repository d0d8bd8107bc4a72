"""Pieces shared by the readers of requests."""

import json
import re
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from io import BytesIO
from typing import Any

from policies.history import SEALED_CHARS_PER_TOKEN
from policies.prompt import Block, Kind, Prompt, Section, text_tokens
from policies.traits import ImageRule
from storage.records import Json

MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200}
ASSUMED_IMAGE_SIZE = (1280, 800)  # of an image that is linked, not sent
FILE_CHARS_PER_TOKEN = 40  # a rough guess, which the provider's counters replace
LARGE_FILE_TOKENS = 100_000
LARGE_IMAGE_TOKENS = 5000
_USUAL_HEADER_CHARS, _HEADER_CHARS = 2048, 65_536
_BASE64 = re.compile(r"(?<=[\",])[A-Za-z0-9+/]{1000,}=*")


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def digest(*pieces: str) -> bytes:
    running = sha256()
    for piece in pieces:
        running.update(piece.encode("utf-8", "surrogatepass"))
        running.update(b"\0")
    return running.digest()[:16]


def section_hashes(prompt: Prompt) -> dict[str, str]:
    """Enough to tell which part of a request changed between calls, without its content."""
    sections: dict[str, list[str]] = {}
    for block in prompt.blocks:
        sections.setdefault(block.section, []).append(block.digest.hex())
    return {section: digest(*digests).hex() for section, digests in sections.items()}


def unmarked(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in MARKER_KEYS}


def marker_of(part: Json) -> int | None:
    if (control := part.get("cache_control")) is not None:
        return LIFETIMES.get(control.get("ttl"), LIFETIMES["5m"])
    if (point := part.get("prompt_cache_breakpoint")) is not None:
        return LIFETIMES.get(point.get("ttl"), LIFETIMES["30m"])
    return None


def parts_of(content: Any) -> list[Json]:
    """Content may be a bare string, which stands for one text part."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def text_block(
    text: str, section: Section, kind: Kind, role: str, *, owner: str = "", marker: int | None = None
) -> Block:
    return Block(digest(role, kind, owner, text), text_tokens(text), section, kind, text, role, marker)


def json_block(part: Json, section: Section, kind: Kind, role: str = "") -> Block:
    return text_block(compact(unmarked(part)), section, kind, role, marker=marker_of(part))


def file_block(part: Json, kind: Kind, role: str) -> Block:
    """A PDF, a sound or a generated picture is not billed by the length of its base64."""
    text = compact(unmarked(part))
    shown = _BASE64.sub("…", text)
    tokens = text_tokens(shown) + (len(text) - len(shown)) // FILE_CHARS_PER_TOKEN
    block = Block(digest(role, kind, "", text), tokens, "messages", kind, shown, role, marker_of(part))
    return replace(block, unseen=_unseen_tokens(part, len(text) - len(shown)))


def _unseen_tokens(part: Json, base64_chars: int) -> int:
    """A compressed file can hold far more text than its size suggests, and a linked one any amount."""
    holders = (one for one in (part, part.get("file"), part.get("source")) if isinstance(one, dict))
    is_linked = any(
        one.get("file_id") or one.get("file_url") or one.get("type") in ("url", "item_reference")
        for one in holders
    )
    if not is_linked:
        return min(base64_chars, LARGE_FILE_TOKENS)
    is_picture = part.get("type") in ("input_image", "computer_screenshot")
    return LARGE_IMAGE_TOKENS if is_picture else LARGE_FILE_TOKENS


def thinking_block(part: Json, readable: str, sealed: str) -> Block:
    """The reasoning travels sealed, so its size is judged from the seal's length."""
    tokens = max(text_tokens(readable), len(sealed) // SEALED_CHARS_PER_TOKEN)
    return Block(digest(compact(unmarked(part))), tokens, "messages", "thinking", readable, "assistant")


def image_block(source: str, rule: ImageRule, role: str, marker: int | None) -> Block:
    width, height = image_size(source) or ASSUMED_IMAGE_SIZE
    tokens = rule.tokens(width, height)
    text, picture = f"(image {width}x{height})", (width, height, len(source))
    return Block(digest(role, source), tokens, "messages", "image", text, role, marker, picture=picture)


def image_size(source: str) -> tuple[int, int] | None:
    """From base64 or a data URL; None if it holds no readable image."""
    start = source.find(",", 0, 100) + 1
    if source.startswith("UklGR", start):  # Pillow opens only a whole WebP file
        return _size_in(source[start:])
    usual_header = source[start : start + _USUAL_HEADER_CHARS]
    return _remembered_size_in(usual_header) or _size_in(source[start : start + _HEADER_CHARS])


@lru_cache(maxsize=1024)
def _remembered_size_in(header: str) -> tuple[int, int] | None:
    """A proxied agent sends the same screenshots again with every call."""
    return _size_in(header)


def _size_in(encoded: str) -> tuple[int, int] | None:
    from PIL import Image

    try:
        return Image.open(BytesIO(b64decode(encoded))).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def settings_blocks(body: Json, *keys: str) -> list[Block]:
    """Settings take no tokens, but a change to one loses everything cached after it."""
    text = compact({key: body[key] for key in keys if body.get(key) is not None})
    return [Block(digest(text), 0, "settings", "settings", text)]


def close(blocks: list[Block], *, group: str | None = None, marker: int | None = None) -> list[Block]:
    """End a message that the user's side sent: a marker on the whole goes to its last block."""
    if group:
        blocks = [replace(block, group=group) for block in blocks]
    if blocks:
        blocks[-1] = replace(blocks[-1], boundary=True, marker=marker or blocks[-1].marker)
    return blocks


def numbered(name: str, groups: Iterable[list[Block]]) -> list[tuple[str, list[Block]]]:
    return [(f"{name}[{index}]", blocks) for index, blocks in enumerate(groups)]


def tool_sources(body: Json) -> list[tuple[str, list[Block]]]:
    return numbered("tools", ([json_block(tool, "tools", "tool")] for tool in body.get("tools") or ()))


def join(sources: list[tuple[str, list[Block]]], *, implicit: bool = False) -> Prompt:
    blocks = [block for _, group in sources for block in group]
    # System and developer messages are the system prompt only while nothing else has come before them.
    for index, block in enumerate(blocks):
        if block.section == "messages":
            if block.role not in ("system", "developer"):
                break
            blocks[index] = replace(block, section="system", group="system")
    return Prompt(tuple(blocks), tuple((name, len(group)) for name, group in sources), implicit)
