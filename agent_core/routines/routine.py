"""What a routine's file holds. This is a format that users write: only add to it."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from agent_core.browser.actions.base import ACTIONS
from agent_core.browser.collecting.step import CollectStep
from agent_core.browser.secrets import NAME
from agent_core.browser.targets.description import Description, Phrases, Targets
from agent_core.config.files import Table, near_match
from agent_core.tools import BadCall
from storage.records import Json

MAX_STEPS = 2000
SENDING = ("closes_form", "may_fail")
# For each tool that a step may use: the targets that it must have, and those that it may have.
TARGETS = {
    "click": ({"on"}, {"checked", *SENDING}),
    "hover": ({"on"}, set()),
    "drag": ({"on", "to"}, set()),
    "type": (set(), {"on", "focus", *SENDING}),
    "press": (set(), {"on", "focus", *SENDING}),
    "select": ({"on"}, set()),
    "upload": ({"on"}, set()),
    "scroll": (set(), {"on"}),
    "dialog": (set(), {"asks", *SENDING}),
} | {name: (set[str](), set[str]()) for name in ("navigate", "back", "tabs", "wait", "collect")}
# The run's settings that a routine keeps, under the names that `RunSpec` has for them.
SETTINGS = (
    *("secrets", "allow_domains", "http_auth", "login", "upload_dir", "download_dir"),
    *("ignore_certificate_errors", "approve", "screenshot_size", "instructions", "answer_schema"),
)


def pointing_arguments(tool: str) -> set[str]:
    """The arguments with which a model points at an element. A routine names it instead."""
    return {"ref", "to", "x", "y", "to_x", "to_y"} | ({"text"} if tool in ("click", "hover") else set())


def _as_text(value: object) -> object:
    if type(value) is not int and not isinstance(value, str):
        raise ValueError("put the value in quotation marks, so that it is typed just as it is written")
    return str(value)


class Step(Targets):
    """Its other keys are the arguments of its tool."""

    model_config = ConfigDict(extra="allow")

    do: str
    repeat: bool = False
    """Click until the element is gone, or scroll until nothing more appears."""
    next: Description | None = None
    """After collecting, click this and collect again, until it is gone."""
    corrects: bool = False
    """Collect only those of its links that have a row already."""
    partial: bool = False
    """Collect the list as far as it is shown, though a button would bring more."""

    @property
    def arguments(self) -> Json:
        """As its tool takes them. The refs stand in for those that are found on the page."""
        refs = {ref: key for key, ref in (("on", "ref"), ("to", "to")) if getattr(self, key)}
        return (self.model_extra or {}) | refs

    @property
    def addresses(self) -> list[str]:
        """Those that it opens whatever the page shows."""
        extra = self.model_extra or {}
        return [extra["url"]] if "url" in extra else list(extra.get("links", ()))

    def to_json(self) -> Json:
        return {"do": self.do} | self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        extra = self.model_extra or {}
        subject = self.on or extra.get("url") or extra.get("key") or self.focus or extra.get("text")
        return f"{self.do} {subject}" if subject else self.do

    @model_validator(mode="after")
    def _fits_its_tool(self) -> Self:
        if self.do not in TARGETS:
            raise ValueError(f"a step cannot do {self.do!r}{near_match(self.do, TARGETS)}")
        needed, allowed = TARGETS[self.do]
        given = {key for key in Targets.model_fields if getattr(self, key) is not None}
        if pointing := pointing_arguments(self.do) & set(self.model_extra or {}):
            raise ValueError(f'in place of {min(pointing)}, write on = {{ role = "button", name = "Save" }}')
        if missing := needed - given:
            raise ValueError(f'{self.do} needs {min(missing)} = {{ role = "…", name = "…" }}')
        if unused := given - needed - allowed:
            raise ValueError(f"{self.do} takes no {min(unused)!r}")
        if self.on and self.on.at and self.do not in ("click", "hover", "drag"):
            raise ValueError(f"{self.do} takes no point, so remove 'at'")
        if self.repeat and self.do not in ("click", "scroll"):
            raise ValueError("only click and scroll can repeat")
        if self.do == "collect":
            if not CollectStep.model_validate(self.arguments).fields:
                raise ValueError("collect needs [step.fields], as `cachewatch save` writes them")
            return self
        if key := next((key for key in ("next", "corrects", "partial") if getattr(self, key)), None):
            raise ValueError(f"only collect takes {key}")
        try:
            next(tool for tool in ACTIONS if tool.name == self.do).check(self.arguments)
        except BadCall as error:
            raise ValueError(f"{self.do}: {str(error).partition('. Usage')[0]}") from None
        return self


class Routine(Table):
    task: str = ""
    """For a model that takes over."""
    url: str | None = None
    sandbox: bool = False
    """It was saved from a simulated run, so it starts in the sandbox's shop."""

    secrets: Phrases = Field(default_factory=list)
    allow_domains: Phrases = Field(default_factory=list)
    http_auth: Phrases = Field(default_factory=list)
    login: str | None = None
    upload_dir: str | None = None
    download_dir: str | None = None
    ignore_certificate_errors: bool = False
    approve: bool = False
    screenshot_size: tuple[int, int] = (1280, 800)
    instructions: str = ""
    answer_schema: str | None = None
    """As JSON, since TOML has no null."""

    parameters: dict[str, Annotated[str, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    step: list[Step] = Field(default_factory=list, max_length=MAX_STEPS)

    @property
    def secret_names(self) -> set[str]:
        return {secret.partition("@")[0] for secret in self.secrets}

    def to_json(self) -> Json:
        steps = {"step": [step.to_json() for step in self.step]} if self.step else {}
        return self.model_dump(mode="json", exclude_defaults=True) | steps

    @field_validator("parameters")
    @classmethod
    def _are_named_well(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        for name in parameters:
            if not re.fullmatch(NAME, name):
                raise ValueError(f"{name!r} cannot name a parameter: use letters, digits and _")
        return parameters

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not (self.url or self.sandbox or self.step):
            raise ValueError("it has neither a url nor a [[step]]")
        if both := self.secret_names & self.parameters.keys():
            raise ValueError(f"{min(both)} is both a secret and a parameter")
        return self
