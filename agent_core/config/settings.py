"""The user's config file: defaults for options, models' prices and the daily budget."""

import os
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Self

from platformdirs import user_config_path
from pydantic import Field, field_validator, model_validator

from agent_core.config.files import Table, read_toml

Price = Annotated[Decimal, Field(ge=0, le=100_000)]  # US dollars a million tokens
USUAL_WARNING_SHARE = Decimal("0.8")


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


class Budget(Table):
    """In US dollars, for everything that shares the database."""

    daily: Decimal = Field(ge=0, le=1_000_000)
    warn_at: Decimal | None = Field(default=None, gt=0)
    on_warning: str | None = None  # a command for the shell

    @field_validator("daily")
    @classmethod
    def _with_cents(cls, amount: Decimal) -> Decimal:
        """TOML reads 0.60 as 0.6, which is not how dollars are written."""
        return round(amount, 2) if amount.as_tuple().exponent == -1 else amount

    @property
    def warning_level(self) -> Decimal:
        return self.warn_at or self.daily * USUAL_WARNING_SHARE

    @model_validator(mode="after")
    def _check_level(self) -> Self:
        if self.warning_level > self.daily:
            raise ValueError("warn_at is in dollars, and must be at most daily")
        return self


class Config(Table):
    defaults: dict[str, object] = Field(default_factory=dict)  # checked by the options that they stand for
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    budget: Budget | None = None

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
