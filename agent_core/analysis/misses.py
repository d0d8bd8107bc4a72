"""Why a call read less from cache than the call before it should have left there."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import dropwhile, takewhile
from operator import eq

from agent_core.models.catalogue import Model
from agent_core.models.pricing import MILLION, Prices
from agent_core.providers.blocks import digest
from policies import cache_rules
from policies.prompt import Block, Prompt
from policies.traits import CacheRules
from storage.records import Miss, MissCause, Tokens

TOLERANCE = 200  # tokens: message framing, and the providers' rounding
EXCERPT_CHARS = 120
_CAUSE_BY_SECTION: dict[str, MissCause] = {
    "tools": "tools_changed",
    "system": "system_changed",
    "settings": "settings_changed",
}


@dataclass(frozen=True, slots=True)
class Sent:
    """A call as it went out and as it was counted."""

    prompt: Prompt
    tokens: Tokens
    at: float
    used_hosted_tools: bool = False  # then its counters add up several passes over the prompt

    @property
    def scale(self) -> float:
        """The provider's count over our estimate."""
        return 1.0 if self.used_hosted_tools else self.tokens.prompt / max(1, self.prompt.tokens)

    def lifetime(self, rules: CacheRules) -> int:
        written = cache_rules.writes(self.prompt, rules)
        return written[max(written)] if written else rules.lifetime


def find_miss(previous: Sent, current: Sent, model: Model, pruned: bool) -> Miss | None:
    if not current.tokens.cache_reported:
        return None
    rules = model.traits.cache
    old, new = previous.prompt, current.prompt
    shared = new.shared_blocks(old)
    history_end = _cached_history_end(old, rules)
    lasting = max(shared, history_end or len(old.blocks))

    passing = _tokens(old.blocks[lasting:]) * previous.scale  # such as a screenshot at the tail
    due = previous.tokens.prompt - passing
    if previous.used_hosted_tools:
        due = min(due, _tokens(old.blocks[:lasting]))
    elif lasting == history_end and previous.tokens.cache_write:
        due, passing = previous.tokens.cache_read + previous.tokens.cache_write, 0
    if shared < lasting:
        due = min(due, current.tokens.prompt - _new_tokens(old, new, shared) * current.scale)
    lost = round(min(due, current.tokens.prompt)) - current.tokens.cache_read
    if lost <= TOLERANCE + rules.granularity + passing:
        return None

    def miss(cause: MissCause, where: str, before: str = "", after: str = "") -> Miss:
        return Miss(cause, where, _wasted(lost, current.tokens, model.prices), lost, before, after)

    gap, lifetime = current.at - previous.at, previous.lifetime(rules)
    if gap > lifetime:
        return miss("expired", f"{gap:,.0f} s after the previous call; the entry lasts {lifetime:,} s")
    changed = [prompt.blocks[shared] for prompt in (old, new) if shared < min(lasting, len(prompt.blocks))]
    was_added, was_removed = has_extra_block(new, old), has_extra_block(old, new)
    before, after = ([block.text for block in changed] + ["", ""])[:2]
    excerpts = _excerpts("" if was_added else before, "" if was_removed else after)
    for section, cause in _CAUSE_BY_SECTION.items():
        if any(block.section == section for block in changed):
            holder = old if changed[0].section == section else new
            return miss(cause, holder.where(shared), *excerpts)
    if due < rules.minimum:
        return miss("too_short", f"{due:,.0f} tokens; the minimum is {rules.minimum:,}")
    cached = previous.tokens.cache_read + previous.tokens.cache_write
    is_repeat = shared == len(old.blocks) == len(new.blocks)
    if is_repeat and not history_end and cached - current.tokens.cache_read > TOLERANCE:
        lost = cached - current.tokens.cache_read
        return miss("provider", "the prefix was unchanged")
    if not history_end:
        return miss("unmarked", "the history has no cache marker", *(excerpts if changed else ()))
    if changed:
        where = (new if was_added else old).where(shared)
        return miss("pruned" if pruned else "history_edited", where, *excerpts)
    if _tokens(old.blocks[history_end:lasting]) > TOLERANCE:
        return miss("unmarked", f"no cache marker after {old.where(history_end - 1)}")
    if history_end - 1 not in cache_rules.lookups(new, rules):
        return miss("unmarked", f"no marker of this request reaches back to {old.where(history_end - 1)}")
    if previous.used_hosted_tools and current.tokens.cache_read > due / 2:
        return None  # what was due is only our estimate
    return miss("provider", "the prefix was unchanged")


def has_extra_block(prompt: Prompt, other: Prompt) -> bool:
    """Whether the two first differ where one goes on with a message that the other has ended."""
    shared = prompt.shared_blocks(other)
    return shared > 0 and prompt.where(shared) == other.where(shared - 1) != other.where(shared)


def shared_miss(sent: Sent, blocks: int, within_reach: int, model: Model) -> Miss | None:
    """For a first call whose leading blocks another has sent, of which its markers reach so many tokens."""
    shared, counted = _tokens(sent.prompt.blocks[:blocks]), sent.tokens
    lost = round(shared * sent.scale) - counted.cache_read
    if shared < model.traits.cache.minimum or min(lost, shared - within_reach) <= TOLERANCE:
        return None
    where = "the opening that it shares with earlier calls has no cache marker"
    return Miss(
        "unmarked", where, _wasted(lost, counted, model.prices), lost, opening=opening_id(sent.prompt)
    )


def opening_id(prompt: Prompt) -> str:
    """The same for requests with the same model, tools and system prompt."""
    return digest(*(block.digest.hex() for block in prompt.blocks if block.section != "messages")).hex()


def _cached_history_end(prompt: Prompt, rules: CacheRules) -> int:
    """How many blocks the request asked to have cached; 0 if none of them is history."""
    end = max(cache_rules.writes(prompt, rules), default=-1) + 1
    if rules.style == "automatic" and end > 1 and prompt.blocks[-1].kind == "image":
        end -= 1  # nothing is lost if a closing screenshot is gone next time
    return end if end and prompt.blocks[end - 1].section == "messages" else 0


def _new_tokens(old: Prompt, new: Prompt, shared: int) -> float:
    """What no cache could have held. An agent with no turns rewrites one message, keeping only its ends."""
    rest = new.blocks[shared:]
    if not rest or rest[0].section != "messages" or any(block.role == "assistant" for block in new.blocks):
        return _tokens(_appended(old, new))
    before, after = old.blocks[shared].text, rest[0].text
    same = shared_length(before, after) + shared_length(before[::-1], after[::-1])
    kept = 0 if rest[0].kind == "image" else min(1, same / max(1, len(after)))
    known = {block.digest for block in old.blocks if block.kind != "image"}
    return rest[0].tokens * (1 - kept) + sum(block.tokens for block in rest[1:] if block.digest not in known)


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items are the same in both."""
    return sum(takewhile(bool, map(eq, one, other)))


def _appended(old: Prompt, new: Prompt) -> tuple[Block, ...]:
    """The messages after the last block that both prompts hold. Images recur by chance: they set no mark."""
    known = {block.digest for block in old.blocks}
    held = (
        index
        for index, block in enumerate(new.blocks)
        if block.section != "messages" or (block.digest in known and block.kind != "image")
    )
    return tuple(dropwhile(lambda block: block.digest in known, new.blocks[max(held, default=-1) + 1 :]))


def _tokens(blocks: tuple[Block, ...]) -> int:
    return sum(block.tokens for block in blocks)


def _wasted(lost: int, tokens: Tokens, prices: Prices | None) -> Decimal | None:
    if prices is None:
        return None
    rates = prices.rates(tokens.prompt)
    long = min(lost, tokens.cache_write_long)
    short = min(lost, tokens.cache_write) - long
    paid = long * rates.cache_write_long + short * rates.cache_write + (lost - long - short) * rates.input
    return (paid - lost * rates.cache_read) / MILLION


def _excerpts(before: str, after: str) -> tuple[str, str]:
    start = max(0, shared_length(before, after) - EXCERPT_CHARS // 3)
    lead = "…" if start else ""
    return lead + before[start : start + EXCERPT_CHARS], lead + after[start : start + EXCERPT_CHARS]
