"""What a policy needs to know about a model."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

CacheStyle = Literal["lookback", "breakpoints", "automatic"]


@dataclass(frozen=True, slots=True)
class CacheRules:
    # lookback: Anthropic. breakpoints: gpt-5.6 and later. automatic: any prefix, with no markers.
    style: CacheStyle
    minimum: int = 0  # shorter prefixes are not cached
    lifetime: int = 300  # seconds, of the default kind of entry
    granularity: int = 1  # reads are rounded down to a multiple of this


@dataclass(frozen=True, slots=True)
class ImageRule:
    """An image costs a token a square patch, times a multiplier."""

    patch: int
    multiplier: float = 1.0

    def tokens(self, width: int, height: int) -> int:
        return ceil(round(ceil(width / self.patch) * ceil(height / self.patch) * self.multiplier, 6))


@dataclass(frozen=True, slots=True)
class Traits:
    cache: CacheRules
    image: ImageRule
    window: int  # tokens of prompt and output together
    max_output: int = 16_384
    longest_reply: int | None = None  # what the provider allows a request with no output limit, if known
    max_images: int = 100
    max_body_bytes: int = 32_000_000
    thinks: bool = False
    binds_thinking: bool = False  # an edit to the history invalidates every later thinking block
    forgets_at_user_turn: bool = False  # thinking from before the latest user message is not shown to it
    read_rate: float = 0.1  # price of a cached token, as a multiple of the input price
    write_rate: float = 1.25
    tier: int | None = None  # a prompt of more tokens than this is billed at dearer rates

    @property
    def output_allowance(self) -> int:
        return min(self.max_output, self.window // 4)

    @property
    def prompt_room(self) -> int:
        return self.window - self.output_allowance
