"""Model names, and what the providers document about each family of models."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from policies.traits import CacheRules, ImageRule, Traits

CLAUDE_IMAGES = ImageRule(patch=28)
GPT_IMAGES = ImageRule(patch=32, multiplier=1.2)
UNKNOWN_WINDOW = 128_000
CLAUDE_NAME = re.compile("claude")
GPT_NAME = re.compile(r"^(gpt-\d|o\d|chatgpt)")


@dataclass(frozen=True, slots=True)
class ModelName:
    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


@dataclass(frozen=True, slots=True)
class Provider:
    prefix: str  # of its models' names, and its id in genai-prices
    traits: Callable[[str], Traits]  # of the model with that name
    # Matches the names of its own models. None for a server that anyone can run, which has no address or
    # prices of its own and may need no key.
    own_models: re.Pattern[str] | None = None

    @property
    def is_hosted(self) -> bool:
        return self.own_models is not None


def is_gpt(name: str) -> bool:
    return bool(GPT_NAME.match(name.rpartition("/")[2]))  # a gateway writes openai/gpt-6.1-sol


def traits_by_name(name: str) -> Traits:
    """A model keeps its maker's cache rules when a gateway serves it."""
    if CLAUDE_NAME.search(name):
        return claude_traits(name)
    if is_gpt(name):
        return gpt_traits(name)
    return Traits(CacheRules("automatic"), GPT_IMAGES, UNKNOWN_WINDOW, write_rate=1.0)


def _version(pattern: str, name: str) -> tuple[int, int]:
    found = re.search(pattern, name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def claude_traits(name: str) -> Traits:
    version = _version(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d)(?!\d))?(?!\d)", name)
    is_top_line = "fable" in name or "mythos" in name
    is_long = version >= (4, 6)
    return Traits(
        cache=CacheRules("lookback", _claude_minimum(name, version), lifetime=300),
        image=CLAUDE_IMAGES,
        window=1_000_000 if is_long else 200_000,
        max_images=600 if is_long else 100,
        thinks=version >= (4, 6),
        binds_thinking=version >= ((5, 1) if is_top_line else (5, 5)),
    )


def _claude_minimum(name: str, version: tuple[int, int]) -> int:
    if version >= (5, 0):
        return 1024 if "sonnet" in name and version == (5, 0) else 512
    if "haiku" in name:
        return 4096
    return {(4, 5): 4096, (4, 6): 4096, (4, 7): 2048}.get(version, 1024) if "opus" in name else 1024


def gpt_traits(name: str) -> Traits:
    version = _version(r"gpt-(\d)(?!\d)(?:\.(\d+))?", name)  # Azure writes 3.5 as gpt-35
    has_breakpoints = version >= (5, 6)
    return Traits(
        cache=(
            CacheRules("breakpoints", 1024, lifetime=1800)
            if has_breakpoints
            else CacheRules("automatic", 1024, granularity=128)
        ),
        image=GPT_IMAGES,
        # These take 922,000 tokens of input, whatever the output allowance.
        window=922_000 if version >= (5, 5) else UNKNOWN_WINDOW,
        longest_reply=_longest_gpt_reply(name, version),
        max_images=1500,
        max_body_bytes=512_000_000,
        thinks=version >= (5, 0),
        forgets_at_user_turn=(5, 0) <= version < (5, 6),
        write_rate=1.25 if has_breakpoints else 1.0,
    )


def _longest_gpt_reply(name: str, version: tuple[int, int]) -> int | None:
    if "gpt-4o" in name or (version >= (5, 0) and "-chat" in name):
        return 16_384
    return 128_000 if version >= (5, 0) else 32_768 if version == (4, 1) else None
