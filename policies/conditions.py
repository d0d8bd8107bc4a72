"""The circumstances in which a policy is applied, and the size of a history under them."""

from collections.abc import Iterable
from dataclasses import dataclass

from policies.history import History, Image
from policies.traits import Traits

DEFAULT_BUDGET = 480_000
TEXT_SHARE = 0.8  # of the room in a prompt; the rest is for screenshots and thinking
DENSE_CHARS_PER_TOKEN = 3


@dataclass(frozen=True, slots=True)
class Conditions:
    traits: Traits
    budget: int = DEFAULT_BUDGET  # characters of message text and tool calls
    fixed_tokens: int = 0  # system prompt and tools
    token_scale: float = 1.0  # the provider's count of the last prompt, over our estimate of it
    screenshot_every_step: bool = True
    calls_made: int = 0
    calls_left: int | None = None
    cache_is_cold: bool = False
    hits: tuple[bool, ...] = ()  # whether the provider delivered each cache read that was due
    markers_write: bool = True  # False once the counters show that the server stores nothing at our markers

    def tokens(self, history: History) -> int:
        images = self.image_tokens([*history.images, *filter(None, [history.tail_image])])
        return round((self.fixed_tokens + history.written_tokens + images) * self.token_scale)

    def image_tokens(self, images: Iterable[Image]) -> int:
        return sum(self.traits.image.tokens(image.width, image.height) for image in images)


def budget_within(prompt_tokens: int, fixed_tokens: int) -> int:
    """The largest history budget whose text safely fits a prompt of this many tokens."""
    return max(0, int((prompt_tokens - fixed_tokens) * TEXT_SHARE * DENSE_CHARS_PER_TOKEN))
