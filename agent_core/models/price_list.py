"""What genai-prices lists for a model."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from agent_core.models.families import Provider
from agent_core.models.pricing import Prices, Rates

# Newer than genai-prices 0.4.0, and priced as their predecessors.
PRICED_AS = {"claude-opus-5-6": "claude-opus-5-5", "claude-sonnet-5-6": "claude-sonnet-5-5"}
# Long-lived writes, as a multiple of the input price. genai-prices has none for OpenAI's 12 hours.
LONG_WRITE = {"lookback": Decimal(2), "breakpoints": Decimal("2.5"), "automatic": Decimal(1)}
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
_FEES = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok")


@dataclass(frozen=True, slots=True)
class Listing:
    prices: Prices | None = None
    window: int | None = None
    search_price: Decimal | None = None
    has_fees: bool = False  # it is also billed for something that `prices` leaves out


def listing(provider: Provider, name: str, base_url: str | None, variant: Any) -> Listing:
    from genai_prices import Usage, calc_price

    # A compatible server is priced only if its address is a known host's: anyone can serve any model name.
    seller: dict[str, Any] = (
        {"provider_id": provider.prefix} if provider.is_hosted else {"provider_api_url": base_url or ""}
    )
    try:
        found = calc_price(Usage(), _listed_name(name), price_context=variant, **seller)
    except LookupError:
        return Listing()
    searches = _tiered(getattr(found.model_price, "web_searches_kcount", None), 0)
    return Listing(
        _prices(found.model_price, LONG_WRITE[provider.traits(name).cache.style]),
        found.model.context_window,
        searches / 1000 if searches else None,
        any(getattr(found.model_price, fee, None) for fee in _FEES),
    )


def listed_names(provider_id: str) -> list[str]:
    from genai_prices.data_snapshot import get_snapshot

    providers = (provider for provider in get_snapshot().providers if provider.id == provider_id)
    return [*PRICED_AS, *(model.id for provider in providers for model in provider.models)]


def _listed_name(name: str) -> str:
    maker, slash, bare = name.rpartition("/")  # a gateway writes anthropic/claude-sonnet-5.6
    older = PRICED_AS.get(bare.replace(".", "-"))
    return f"{maker}{slash}{older.replace('5-5', '5.5') if slash else older}" if older else name


def _prices(listed: Any, long_write: Decimal) -> Prices | None:
    given = [getattr(listed, key) for key in _RATES]
    if given[0] is None or given[1] is None:
        return None

    def rates(prompt_tokens: int) -> Rates:
        plain, output, read, write, long = (_tiered(price, prompt_tokens) for price in given)
        return Rates.of(plain, output, read, write, plain * long_write if long is None else long)

    starts = sorted({tier.start for price in given for tier in getattr(price, "tiers", ())})
    return Prices("genai-prices", rates(0), tuple((start, rates(start + 1)) for start in starts))


def _tiered(price: Any, prompt_tokens: int) -> Any:
    passed = [tier.price for tier in getattr(price, "tiers", ()) if prompt_tokens > tier.start]
    return passed[-1] if passed else getattr(price, "base", price)
