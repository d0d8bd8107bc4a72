"""From token counts to dollars."""

from dataclasses import asdict, astuple, dataclass, replace
from decimal import Decimal

from storage.records import Json, Tokens

MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars a million tokens. A cache rate replaces the input rate; it is not added to it."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    cache_write_long: Decimal

    @classmethod
    def of(
        cls,
        plain: Decimal,
        output: Decimal,
        read: Decimal | None,
        write: Decimal | None,
        long: Decimal | None,
    ) -> "Rates":
        """Where a cache rate is not given, the next simpler one applies."""
        write = plain if write is None else write
        return cls(plain, output, plain if read is None else read, write, write if long is None else long)

    def times(self, factor: Decimal) -> "Rates":
        return Rates(*(rate * factor for rate in astuple(self)))


@dataclass(frozen=True, slots=True)
class Prices:
    source: str
    base: Rates
    tiers: tuple[tuple[int, Rates], ...] = ()  # a prompt above so many tokens reprices the whole call

    def rates(self, prompt_tokens: int) -> Rates:
        return next((rates for above, rates in reversed(self.tiers) if prompt_tokens > above), self.base)

    def times(self, factor: Decimal) -> "Prices":
        tiers = tuple((above, rates.times(factor)) for above, rates in self.tiers)
        return replace(self, base=self.base.times(factor), tiers=tiers)

    def cost(self, tokens: Tokens) -> Decimal:
        rates = self.rates(tokens.prompt)
        return (
            tokens.uncached * rates.input
            + tokens.cache_read * rates.cache_read
            + (tokens.cache_write - tokens.cache_write_long) * rates.cache_write
            + tokens.cache_write_long * rates.cache_write_long
            + tokens.output * rates.output
        ) / MILLION

    def cost_without_cache(self, tokens: Tokens) -> Decimal:
        return self.cost(Tokens(uncached=tokens.prompt, output=tokens.output))

    def worst_cost(self, prompt_tokens: int, output_tokens: int) -> Decimal:
        """If nothing is read from cache, and all is written to it."""
        rates = self.rates(prompt_tokens)
        return (prompt_tokens * max(rates.input, rates.cache_write) + output_tokens * rates.output) / MILLION

    def as_json(self, prompt_tokens: int) -> Json:
        return {name: str(rate) for name, rate in asdict(self.rates(prompt_tokens)).items()} | {
            "source": self.source
        }


def usd(amount: Decimal | None) -> float | None:
    """An amount as JSON has it."""
    return None if amount is None else float(amount)
