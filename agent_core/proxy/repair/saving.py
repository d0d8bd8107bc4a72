"""What a call would have been billed, had it been sent the other way."""

from dataclasses import replace

from policies.cache_rules import Charge
from policies.traits import CacheRules
from storage.records import Tokens


def has_missed(due: Charge, counted: Tokens) -> bool:
    """Whether the provider read less than half of what its rules promise."""
    return 2 * counted.cache_read * _total(due) < due.read * counted.prompt


def counted_as(other: Charge, sent: Charge, counted: Tokens, rules: CacheRules, hit_rate: float) -> Tokens:
    """The other way's charge in the provider's own tokens.

    Both charges are by the cache's rules and our estimates of size. The counters say what the sent one
    really came to, so a read that the provider failed to make is taken from the other one too.
    """
    if other == sent and hit_rate == 1:
        return counted

    def in_tokens(position: int, known: int, known_tokens: int) -> int:
        """Exact at the one position whose count is known, and at the end; in proportion elsewhere."""
        if position <= known:
            return known_tokens * position // known if known else known_tokens
        rest = (position - known) / max(1, _total(other) - known)
        return known_tokens + round((counted.prompt - known_tokens) * rest)

    read = cached = 0
    if other.read or other.write or rules.style == "automatic":
        read = in_tokens(other.read, sent.read, counted.cache_read)
        cached = in_tokens(other.read + other.write, sent.read + sent.write, _cached(counted))
        if not (other.write or has_missed(sent, counted)):
            cached = read
        read = round(min(read, cached) * hit_rate)
    write = 0 if rules.style == "automatic" else cached - read
    long = write * other.write_long // other.write if other.write else 0
    uncached = counted.prompt - read - write
    return replace(counted, uncached=uncached, cache_read=read, cache_write=write, cache_write_long=long)


def _total(charge: Charge) -> int:
    return charge.uncached + charge.read + charge.write


def _cached(tokens: Tokens) -> int:
    return tokens.cache_read + tokens.cache_write
