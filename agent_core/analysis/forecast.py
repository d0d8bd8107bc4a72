"""A call's tokens before the provider has counted them."""

from math import ceil

from agent_core.analysis.misses import Sent
from policies import cache_rules
from policies.prompt import Prompt, text_tokens
from policies.traits import CacheRules
from storage.records import Tokens

UNSEEN_TEXT_FACTOR = 2.0  # two bytes a token, as dense as tables of figures or Chinese
MOST_TEXT_SCALE = 4.2  # a token for every byte
MOST_IMAGE_SCALE = 40.0  # gpt-4o-mini counts a picture 33 times over
MARGIN = 1.05
TOOL_PREAMBLE = 500  # the providers add instructions of their own to a request with tools
PLAIN_SETTINGS_CHARS = 400  # longer ones hold a schema, which is billed as input
THINKING_TOKENS_A_SECOND = 100


def most_tokens(prompt: Prompt, previous: Sent | None) -> int:
    """An upper bound on a prompt's size: what was sent before has been counted, the rest is doubled."""
    shared = prompt.shared_blocks(previous.prompt) if previous else 0
    known = {block.digest for block in previous.prompt.blocks[shared:]} if previous else set()
    new = [block for block in prompt.blocks[shared:] if block.digest not in known]
    seen = prompt.tokens - sum(block.tokens for block in new)
    scale = max(1.0, previous.scale if previous else 1.0) * MARGIN
    # A higher scale than any content has is due to what the request did not show, such as a linked file.
    text_scale = min(max(scale, UNSEEN_TEXT_FACTOR), MOST_TEXT_SCALE)
    image_scale = min(scale, MOST_IMAGE_SCALE)
    unseen = sum(block.tokens * (image_scale if block.kind == "image" else text_scale) for block in new)
    settings = (block.text for block in prompt.blocks if block.kind == "settings")
    unseen += UNSEEN_TEXT_FACTOR * sum(text_tokens(text[PLAIN_SETTINGS_CHARS:]) for text in settings)
    if previous is None:
        return ceil(unseen) + TOOL_PREAMBLE
    # The previous reply comes back with its reasoning, whose size the request does not show.
    counted = previous.prompt.tokens if scale > MOST_TEXT_SCALE and seen else seen
    return ceil(counted * scale + unseen) + previous.tokens.output


def unseen_output(limit: int | None, seconds: float) -> int:
    """What a thinking model may have written, out of sight, in a call that broke off after so long."""
    likely = int(seconds * THINKING_TOKENS_A_SECOND)
    return likely if limit is None else min(likely, limit)


def likely_tokens(prompt: Prompt, previous: Sent | None, rules: CacheRules, now: float) -> Tokens:
    """The best guess, for a call whose counters never come."""
    cache = cache_rules.PromptCache(rules)
    is_reported = previous is not None and previous.tokens.cache_reported
    if previous and is_reported:
        cache.charge(previous.prompt, previous.at)
    charge = cache.charge(prompt, now)
    scale = previous.scale if previous else 1.0
    uncached, read, write, long = (
        round(count * scale) for count in (charge.uncached, charge.read, charge.write, charge.write_long)
    )
    return Tokens(uncached, read, write, 0, long, cache_reported=is_reported)
