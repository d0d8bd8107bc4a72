"""What a call cost, from what its response states. The agent and the proxy both price their calls here."""

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal

from agent_core.models.catalogue import Model
from storage.records import Json, Tokens

# The settings that select a price, each with the values that mean the standard one.
STANDARD_TERMS = {
    "service_tier": ("auto", "default", "standard", "standard_only", "on_demand"),
    "speed": ("standard",),
    "inference_geo": ("global", "not_available"),
}
SURCHARGES = {("inference_geo", "us"): Decimal("1.1")}  # on every rate; genai-prices does not list it
_SNAPSHOT = re.compile(r"[-@](latest|\d{4}(-?\d\d-?\d\d)?)$")


@dataclass(frozen=True, slots=True)
class SideUsage:
    """Billed work that the top-level counters leave out, such as a server-side compaction."""

    model: str | None  # None: the model that answered
    tokens: Tokens


@dataclass(frozen=True, slots=True)
class Served:
    """All that a response states about its price, apart from its token counts."""

    model: str | None = None
    terms: dict[str, str] = field(default_factory=dict)
    charge: Decimal | None = None  # where the server states the cost itself
    side_usage: tuple[SideUsage, ...] = ()
    searches: int = 0  # web searches, which are billed by the piece
    unpriced: tuple[str, ...] = ()  # other billed work, in words


@dataclass(frozen=True, slots=True)
class Bill:
    model: Model  # the one that answered, at the prices that applied
    tokens: Tokens  # side usage included
    cost: Decimal | None
    no_cache_cost: Decimal | None
    unpriced: tuple[str, ...]  # what the cost leaves out, in words; if anything, the cost is an estimate


def terms_in(*sources: Json) -> dict[str, str]:
    """The settings that select a price, from requests or responses. The later source counts."""
    stated = ((key, source.get(key)) for source in sources for key in STANDARD_TERMS)
    return {key: value[:50] for key, value in stated if value and isinstance(value, str)}


def bill(asked: Model, body: Json, tokens: Tokens, served: Served) -> Bill:
    """`body` is the request's. Its terms apply where the response states none."""
    terms = terms_in(body) | served.terms
    model, unpriced = _answering(asked, served.model)
    model, unlisted = on_terms(model, terms)
    unpriced += [*unlisted, *served.unpriced]
    if model.has_fees and not model.has_configured_prices:
        unpriced.append("this model's other fees")
    if served.searches and not model.search_price:
        unpriced.append("web searches")

    work = [(model.prices, tokens)]
    for side in served.side_usage:
        other = on_terms(model.catalogue.model(side.model), terms)[0] if side.model else model
        if other.prices is None:
            unpriced.append(f"the work of {other.name.name} at its own rates")
        work.append((other.prices or model.prices, side.tokens))
        tokens += side.tokens

    cost = no_cache_cost = None
    if model.prices:
        searches = served.searches * (model.search_price or Decimal(0))
        cost = sum((prices.cost(used) for prices, used in work if prices), searches)
        no_cache_cost = sum((prices.cost_without_cache(used) for prices, used in work if prices), searches)
    if served.charge is not None:
        return Bill(model, tokens, served.charge, no_cache_cost, ())
    return Bill(model, tokens, cost, no_cache_cost, () if cost is None else tuple(unpriced))


def on_terms(model: Model, terms: dict[str, str]) -> tuple[Model, list[str]]:
    """The model at the prices for these terms, and the terms for which no price is known."""
    name, catalogue = model.name.name, model.catalogue
    standard, prices = catalogue.model(name).prices, catalogue.model(name, tuple(terms.items())).prices
    unlisted = []
    for key, value in terms.items():
        if prices and (key, value) in SURCHARGES:
            prices = prices.times(SURCHARGES[key, value])
        elif value not in STANDARD_TERMS[key] and catalogue.model(name, ((key, value),)).prices == standard:
            unlisted.append(f"{key} {value!r}")
    return replace(model, prices=prices), unlisted


def _answering(asked: Model, name: str | None) -> tuple[Model, list[str]]:
    """A deployment or a router can answer with another model than the one that the request names."""
    if not name or name == asked.name.name:
        return asked, []
    answering = asked.catalogue.model(name)
    if asked.has_configured_prices and not answering.has_configured_prices:
        return asked, []
    is_snapshot = _stem(name) == _stem(asked.name.name)
    if answering.prices is None:
        return asked, [] if is_snapshot else [f"{answering.name.name}, the model that answered"]
    if is_snapshot and answering.prices == asked.catalogue.model(asked.name.name).prices:
        return asked, []
    return answering, []


def _stem(name: str) -> str:
    return _SNAPSHOT.sub("", name.rpartition("/")[2].lower().replace(".", "-"))
