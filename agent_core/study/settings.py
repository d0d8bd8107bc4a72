"""What a study file may say."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agent_core.agent.setup import LEAST_BUDGET
from agent_core.config.files import Table, near_match
from agent_core.errors import SetupError
from agent_core.providers.lookup import parse_model
from agent_core.runs import limit_values
from policies.conditions import DEFAULT_BUDGET
from policies.presets import NAMES, WELL_KNOWN, policy_named
from storage.records import Json, Limits

MAX_RUNS = 2000
Item = TypeVar("Item")


def _policy(name: str) -> str:
    try:
        return policy_named(name).name
    except ValueError:
        raise ValueError(f"unknown policy {name!r}{near_match(name, WELL_KNOWN)}: use {NAMES}") from None


def _model(name: str) -> str:
    try:
        return str(parse_model(name))
    except SetupError as error:
        raise ValueError(str(error)) from None


def _limit(field: str) -> BeforeValidator:
    def parse(value: object) -> object:
        try:
            return None if value is None else limit_values.parse_limit(field, str(value))
        except SetupError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(parse)


def _distinct(items: Sequence[Item]) -> Sequence[Item]:
    for index, item in enumerate(items):
        if item in items[:index]:
            raise ValueError(f"{item!r} is listed twice")
    return items


_LISTED = Field(min_length=1, max_length=100)
PolicyName = Annotated[str, AfterValidator(_policy)]
Budget = Annotated[int, Field(strict=True, ge=LEAST_BUDGET, le=10**9)]
Policies = Annotated[list[PolicyName], _LISTED, AfterValidator(_distinct)]
Budgets = Annotated[list[Budget], _LISTED, AfterValidator(_distinct)]
Repeats = Annotated[int, Field(strict=True, ge=1, le=MAX_RUNS)]
Dollars = Annotated[Decimal | None, _limit("cost")]
Name = Annotated[str, Field(min_length=1, max_length=100)]


class StudyModel(Table):
    name: Annotated[str, AfterValidator(_model)]
    base_url: str | None = None
    label: Name | None = None
    small_model: bool = False
    collect: bool | None = None  # None: as the study says

    @property
    def title(self) -> str:
        return self.label or self.name


class FollowUp(Table):
    """More conditions beside the matrix. What it leaves out is as in the matrix."""

    models: Annotated[list[str], _LISTED] | None = None
    policies: Policies | None = None
    budgets: Budgets | None = None
    repeats: Repeats | None = None


class Baseline(Table):
    model: str | None = None
    policy: str | None = None
    budget: int | None = None


class SandboxTable(Table):
    shop_only: bool = False
    books: int | None = None
    page_weight: float | None = None
    latency: float | None = None
    fault_rate: float | None = None
    seed: int | None = None

    @property
    def options(self) -> Json:
        return self.model_dump(exclude_none=True, exclude={"shop_only"})


class RunSettings(Table):
    """What every run of a study shares. Runs that differ in any of it cannot be compared."""

    task: str
    url: str | None = None
    max_steps: Annotated[int | None, _limit("steps")] = None
    max_tokens: Annotated[int | None, _limit("tokens")] = None
    max_cost: Dollars = None
    max_time: Annotated[float | None, _limit("seconds")] = None
    compact: bool | None = None
    page_pointers: bool | None = None
    collect: bool | None = None
    on_drift: Literal["warn", "kill"] = "warn"
    screenshots: Literal["every-step", "on-demand", "off"] = "every-step"
    screenshot_size: tuple[int, int] = (1280, 800)
    allow_domains: list[str] = Field(default_factory=list)
    secrets: list[str] = Field(default_factory=list)
    login: str | None = None
    answer_schema: str | None = None
    sandbox: SandboxTable | None = None

    @property
    def limits(self) -> Limits:
        return Limits(self.max_steps, self.max_tokens, self.max_cost, self.max_time)

    def collects(self, model: StudyModel) -> bool:
        """Unless it says otherwise, a simulated study goes without: it would leave policies little to do."""
        return next(one for one in (model.collect, self.collect, not self.is_simulated) if one is not None)

    @property
    def is_simulated(self) -> bool:
        return self.sandbox is not None and not self.sandbox.shop_only


class Settings(RunSettings):
    name: Name | None = None
    reference: str | None = None
    models: Annotated[list[StudyModel], _LISTED]
    policies: Policies
    budgets: Budgets = Field(default_factory=lambda: [DEFAULT_BUDGET])
    repeats: Repeats = 3
    follow_up: list[FollowUp] = Field(default_factory=list, max_length=20)
    baseline: Baseline = Baseline()
    max_total_cost: Dollars = None
    concurrency: int = Field(default=4, strict=True, ge=1, le=256)

    @property
    def total_cap(self) -> Decimal:
        return self.max_total_cost or max(limit_values.DEFAULT_TOTAL_COST, self.max_cost or Decimal(0))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        titles = [model.title for model in self.models]
        if twice := next((title for title in titles if titles.count(title) > 1), None):
            raise ValueError(f"models: {twice!r} is listed twice; give each a `label` of its own")
        for number, more in enumerate(self.follow_up, 1):
            for title in more.models or ():
                if title not in titles:
                    raise ValueError(
                        f"follow_up[{number}].models: {title!r} is not among the study's models"
                        + near_match(title, titles)
                    )
        if self.sandbox and self.url:
            raise ValueError("url: a study with a [sandbox] table starts in the sandbox's shop; remove one")
        if self.is_simulated and any(model.base_url for model in self.models):
            raise ValueError("base_url: the sandbox serves the models, unless it has `shop_only = true`")
        return self
