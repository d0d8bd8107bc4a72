"""The circumstances in which a policy is applied, and the size of a history under them."""

from dataclasses import dataclass

from policies.history import History, Reply, Turn
from policies.prompt import text_tokens
from policies.traits import Traits

DEFAULT_BUDGET = 480_000
TEXT_SHARE = 0.8  # of the room in a prompt; the rest is for screenshots and thinking
DENSE_CHARS_PER_TOKEN = 3
SEALED_CHARS_PER_TOKEN = 6  # thinking travels encrypted, in base64
CALL_FRAME_TOKENS = 16  # a tool call's id and name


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

    def tokens(self, history: History) -> int:
        rider = self.traits.image.tokens(history.rider.width, history.rider.height) if history.rider else 0
        turns = sum(self.image_tokens(turn) + written_tokens(turn) for turn in history.turns)
        return round((self.fixed_tokens + turns + rider) * self.token_scale)

    def image_tokens(self, turn: Turn) -> int:
        return sum(self.traits.image.tokens(image.width, image.height) for image in turn.images)


def written_tokens(turn: Turn) -> int:
    told = sum(text_tokens(result.text) for result in turn.results)
    return told + (reply_tokens(turn.reply) if turn.reply else 0)


def reply_tokens(reply: Reply) -> int:
    calls = sum(text_tokens(call.arguments) + CALL_FRAME_TOKENS for call in reply.calls)
    thinking = sum(len(part.json) // SEALED_CHARS_PER_TOKEN for part in reply.parts if part.is_thinking)
    return text_tokens(reply.text) + calls + thinking


def budget_within(prompt_tokens: int, fixed_tokens: int) -> int:
    """The largest history budget whose text safely fits a prompt of this many tokens."""
    return max(0, int((prompt_tokens - fixed_tokens) * TEXT_SHARE * DENSE_CHARS_PER_TOKEN))
