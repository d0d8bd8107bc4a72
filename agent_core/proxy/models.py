"""Which model a proxied request means, and at what prices."""

import re
from dataclasses import replace
from functools import lru_cache

from agent_core.config.settings import Config
from agent_core.models.catalogue import Model, look_up
from agent_core.models.families import ModelName
from agent_core.providers.registry import MESSAGES, Api
from storage.records import Json

NAME_CHARS = 200
_OPENAI_NAME = re.compile(r"gpt-\d|o\d|chatgpt")
_VARIANT_FIELDS = ("service_tier", "speed")


class Models:
    def __init__(self, config: Config, upstream: str) -> None:
        self._config, self._upstream = config, upstream
        self._find = lru_cache(maxsize=256)(self._look_up)
        self._find(True, "claude-sonnet-5-5", ())  # loads the price list now, not during a client's call

    def named(self, api: Api, name: str, *sources: Json) -> Model:
        """`sources` may state a service tier or a speed; the later one counts."""
        variant = {
            field: source[field]
            for source in sources
            for field in _VARIANT_FIELDS
            if isinstance(source.get(field), str)
        }
        return self._find(api is MESSAGES, name[:NAME_CHARS], tuple(variant.items()))

    def _look_up(self, speaks_messages: bool, name: str, variant: tuple[tuple[str, str], ...]) -> Model:
        """Anyone can serve any of the APIs, so the model's name decides whose cache rules apply."""
        native, served = (
            look_up(model, self._config, self._upstream, dict(variant))
            for model in (
                ModelName("anthropic" if speaks_messages else "openai", name),
                ModelName("compatible", name),
            )
        )
        if "claude" in name if speaks_messages else _OPENAI_NAME.match(name):
            return native if native.prices else replace(native, prices=served.prices)
        is_configured = native.prices is not None and native.prices.source == "config"
        return native if is_configured and not served.prices else served
