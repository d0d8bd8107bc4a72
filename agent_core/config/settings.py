"""The user's config file: defaults for options, and models' prices."""

import os
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from platformdirs import user_config_path
from pydantic import Field, field_validator

from agent_core.config.files import Table, read_toml

Price = Annotated[Decimal, Field(ge=0, le=100_000)]  # US dollars a million tokens


class PriceTable(Table):
    input: Price
    output: Price
    cache_read: Price | None = None  # where a cache price is left out, the input price applies
    cache_write: Price | None = None
    cache_write_long: Price | None = None


class LongContext(PriceTable):
    above: int = Field(gt=0)


class ModelEntry(Table):
    prices: PriceTable | None = None
    long_context: LongContext | None = None
    window: int | None = Field(default=None, ge=2048)
    max_output: int | None = Field(default=None, ge=256)


class Config(Table):
    defaults: dict[str, object] = Field(default_factory=dict)  # checked by the options that they stand for
    models: dict[str, ModelEntry] = Field(default_factory=dict)

    @field_validator("models")
    @classmethod
    def _check_models(cls, models: dict[str, ModelEntry]) -> dict[str, ModelEntry]:
        for name, entry in models.items():
            if entry.long_context and not entry.prices:
                raise ValueError(f"{name!r} has long_context but no prices")
        return models


def config_path() -> Path:
    return Path(os.environ.get("CACHEWATCH_CONFIG") or user_config_path("cachewatch") / "config.toml")


def load_config() -> Config:
    path = config_path()
    return read_toml(path, Config) if path.exists() or os.environ.get("CACHEWATCH_CONFIG") else Config()
