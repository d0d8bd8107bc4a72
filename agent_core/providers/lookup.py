"""From a model's name, as a user or a proxied request gives it, to its traits and prices."""

from functools import cache

from agent_core.config.settings import Config, config_path
from agent_core.errors import SetupError
from agent_core.models.billing import on_terms, terms_in
from agent_core.models.catalogue import Catalogue, Model
from agent_core.models.families import ModelName
from agent_core.providers.api import Api
from agent_core.providers.registry import APIS, COMMON_API, api_for
from storage.records import Json


def parse_model(text: str) -> ModelName:
    prefix, _, name = text.partition(":")
    known = [api.provider.prefix for api in APIS]
    if prefix in known and name.strip():
        return ModelName(prefix, name)
    raise SetupError(
        f"unknown model {text!r}: write PROVIDER:NAME, where PROVIDER is {', '.join(known[:-1])} or "
        f"{known[-1]} (for example anthropic:claude-sonnet-5-6)"
    )


def look_up(name: ModelName, config: Config, base_url: str | None = None) -> Model:
    check_names(config)
    return Catalogue(api_for(name.provider).provider, config, base_url).model(name.name)


def check_names(config: Config) -> None:
    try:
        for name in config.models:
            parse_model(name)
    except SetupError as error:
        raise SetupError(f"{config_path()}: models: {error}") from None


class UpstreamModels:
    """Behind a proxy. Anyone can serve any of the APIs, so a model's name decides whose rules apply."""

    def __init__(self, config: Config, upstream: str) -> None:
        check_names(config)
        self._catalogue = cache(lambda maker: Catalogue(maker, config, upstream, COMMON_API.provider))
        self.requested(COMMON_API, {})  # loads the price list now, not during a client's call

    def requested(self, api: Api, body: Json) -> Model:
        """At the prices of the tier, speed and region that the request asks for."""
        model = self._catalogue(api.maker or api.provider).model(str(body.get("model") or "unnamed"))
        return on_terms(model, terms_in(body))[0]
