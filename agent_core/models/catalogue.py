"""Looking a model up: the user's config first, then our own table, then genai-prices."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from agent_core.config.files import near_match
from agent_core.config.settings import Config, ModelEntry, PriceTable, config_path
from agent_core.models.families import ModelName, documented_traits
from agent_core.models.pricing import Prices, Rates
from policies.traits import Traits

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Newer than genai-prices 0.4.0, and priced as their predecessors.
PRICED_AS = {"claude-opus-5-6": "claude-opus-5-5", "claude-sonnet-5-6": "claude-sonnet-5-5"}
# Long-lived writes, as a multiple of the input price. genai-prices has none for OpenAI's 12 hours.
LONG_WRITE = {"lookback": Decimal(2), "breakpoints": Decimal("2.5"), "automatic": Decimal(1)}


@dataclass(frozen=True, slots=True)
class Model:
    name: ModelName
    traits: Traits
    prices: Prices | None
    search_price: Decimal | None = None  # of one web search that the provider makes for the model


def look_up(
    name: ModelName, config: Config, base_url: str | None = None, variant: dict[str, str] | None = None
) -> Model:
    """`variant` selects other prices than the standard ones, by `service_tier` or `speed`."""
    traits = documented_traits(name)
    entry = config.models.get(str(name), ModelEntry())
    listed = _listed(name, base_url, variant)
    prices = _configured_prices(entry)
    if listed and not prices:
        prices = _listed_prices(listed, LONG_WRITE[traits.cache.style])

    window = listed.model.context_window if listed else None
    if window and (window < traits.window or traits.cache.style == "automatic"):
        traits = replace(traits, window=window)
    traits = replace(
        traits, window=entry.window or traits.window, max_output=entry.max_output or traits.max_output
    )
    if prices and prices.base.input:
        traits = replace(
            traits,
            read_rate=float(prices.base.cache_read / prices.base.input),
            write_rate=float(prices.base.cache_write / prices.base.input),
            tier=prices.tiers[0][0] if prices.tiers else None,
        )
    searches = listed and _tiered(getattr(listed.model_price, "web_searches_kcount", None), 0)
    return Model(name, traits, prices, searches / 1000 if searches else None)


def how_to_price(name: ModelName) -> str:
    from genai_prices.data_snapshot import get_snapshot

    listed = [
        model.id
        for provider in get_snapshot().providers
        if provider.id == name.provider
        for model in provider.models
    ]
    return (
        f"no prices are known for the model {name}{near_match(name.name, [*PRICED_AS, *listed])}: "
        f'if the name is right, put `[models."{name}"]` and `prices = {{ input = 1.0, output = 5.0 }}` '
        f"(dollars a million tokens) in {config_path()}"
    )


def _listed(name: ModelName, base_url: str | None, variant: Any) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    # A compatible server is priced only if its address is a known host's: anyone can serve any model name.
    provider: dict[str, Any] = (
        {"provider_api_url": base_url or ""}
        if name.provider == "compatible"
        else {"provider_id": name.provider}
    )
    maker, slash, bare = name.name.rpartition("/")  # a gateway writes anthropic/claude-sonnet-5.6
    older = PRICED_AS.get(bare.replace(".", "-"))
    listed_name = f"{maker}{slash}{older.replace('5-5', '5.5') if slash else older}" if older else name.name
    try:
        return calc_price(Usage(), listed_name, price_context=variant, **provider)
    except LookupError:
        return None


def _listed_prices(listed: "PriceCalculation", long_write: Decimal) -> Prices | None:
    keys = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
    given: list[Any] = [getattr(listed.model_price, key) for key in keys]
    if given[0] is None or given[1] is None:
        return None

    def rates(prompt_tokens: int) -> Rates:
        plain, output, read, write, long = (_tiered(price, prompt_tokens) for price in given)
        return _rates(plain, output, read, write, plain * long_write if long is None else long)

    starts = sorted({tier.start for price in given for tier in getattr(price, "tiers", ())})
    return Prices("genai-prices", rates(0), tuple((start, rates(start + 1)) for start in starts))


def _tiered(price: Any, prompt_tokens: int) -> Any:
    passed = [tier.price for tier in getattr(price, "tiers", ()) if prompt_tokens > tier.start]
    return passed[-1] if passed else getattr(price, "base", price)


def _configured_prices(entry: ModelEntry) -> Prices | None:
    def rates(table: PriceTable) -> Rates:
        return _rates(table.input, table.output, table.cache_read, table.cache_write, table.cache_write_long)

    tiers = ((entry.long_context.above, rates(entry.long_context)),) if entry.long_context else ()
    return Prices("config", rates(entry.prices), tiers) if entry.prices else None


def _rates(
    plain: Decimal, output: Decimal, read: Decimal | None, write: Decimal | None, long: Decimal | None
) -> Rates:
    write = plain if write is None else write
    return Rates(plain, output, plain if read is None else read, write, write if long is None else long)
