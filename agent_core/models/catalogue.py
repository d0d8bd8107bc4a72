"""Looking a model up: the user's config first, then our own table, then genai-prices."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache

from agent_core.config.files import near_match
from agent_core.config.settings import Config, ModelEntry, PriceTable, config_path
from agent_core.models.families import ModelName, Provider
from agent_core.models.price_list import listed_names, listing
from agent_core.models.pricing import Prices, Rates
from policies.traits import Traits

NAME_CHARS = 200
Variant = tuple[tuple[str, str], ...]  # selects other prices than the standard: (("speed", "fast"),)


@dataclass(frozen=True, slots=True)
class Model:
    name: ModelName
    traits: Traits
    prices: Prices | None
    catalogue: "Catalogue" = field(compare=False, repr=False)  # for the models that its responses name
    search_price: Decimal | None = None  # of one web search that the provider makes for the model
    has_fees: bool = False  # it is also billed for something that `prices` leaves out

    @property
    def has_configured_prices(self) -> bool:
        return self.prices is not None and self.prices.source == "config"


class Catalogue:
    """The models at one address."""

    def __init__(
        self, provider: Provider, config: Config, base_url: str | None, others: Provider | None = None
    ) -> None:
        """`others` takes the names that are not the provider's own, where the server could be anyone's."""
        self._provider, self._others, self._config, self._base_url = provider, others, config, base_url
        self._cached = lru_cache(maxsize=256)(self._choose)

    def model(self, name: str, variant: Variant = ()) -> Model:
        return self._cached(name[:NAME_CHARS], variant)

    def _choose(self, name: str, variant: Variant) -> Model:
        own = self._look_up(self._provider, name, variant)
        if self._others is None:
            return own
        other = self._look_up(self._others, name, variant)
        if self._provider.own_models and self._provider.own_models.search(name):
            return own if own.prices else replace(own, prices=other.prices)
        return own if own.has_configured_prices and not other.prices else other

    def _look_up(self, provider: Provider, name: str, variant: Variant) -> Model:
        full_name, traits = ModelName(provider.prefix, name), provider.traits(name)
        entry = self._config.models.get(str(full_name), ModelEntry())
        listed = listing(provider, name, self._base_url, dict(variant))
        prices = _configured_prices(entry) or listed.prices

        if listed.window and (listed.window < traits.window or traits.cache.style == "automatic"):
            traits = replace(traits, window=listed.window)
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
        return Model(full_name, traits, prices, self, listed.search_price, listed.has_fees)


def how_to_price(name: ModelName) -> str:
    return (
        f"no prices are known for the model {name}{near_match(name.name, listed_names(name.provider))}: "
        f'if the name is right, put `[models."{name}"]` and `prices = {{ input = 1.0, output = 5.0 }}` '
        f"(dollars a million tokens) in {config_path()}"
    )


def _configured_prices(entry: ModelEntry) -> Prices | None:
    def rates(table: PriceTable) -> Rates:
        return Rates.of(
            table.input, table.output, table.cache_read, table.cache_write, table.cache_write_long
        )

    tiers = ((entry.long_context.above, rates(entry.long_context)),) if entry.long_context else ()
    return Prices("config", rates(entry.prices), tiers) if entry.prices else None
