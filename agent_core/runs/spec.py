"""What a user asks for. A run's spec is stored with it, so that it can be resumed or run again."""

from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Literal

from policies.conditions import DEFAULT_BUDGET
from policies.presets import DEFAULT_POLICY
from storage.records import Json, Limits
from storage.rows import limits_from

OnDrift = Literal["warn", "pause", "kill"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
DEFAULT_TOOL_SECONDS = 30.0
NO_MODEL = "none"  # the model of a replay that was given none


@dataclass(frozen=True, slots=True)
class RunSpec:
    task: str
    model: str
    url: str | None = None
    base_url: str | None = None
    policy: str = DEFAULT_POLICY
    history_budget: int = DEFAULT_BUDGET
    compact: bool | None = None  # None: only under `auto`
    limits: Limits = Limits()  # those that the user set; the rest take their defaults
    on_drift: OnDrift = "warn"
    stall_seconds: float = 300.0
    answer_schema: Json | None = None
    tags: dict[str, str] = field(default_factory=dict)

    screenshots: Literal["every-step", "on-demand", "off"] = "every-step"
    screenshot_size: tuple[int, int] = (1280, 800)
    allow_domains: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # names, never values
    upload_dir: str | None = None
    download_dir: str | None = None
    login: str | None = None
    http_auth: tuple[str, ...] = ()  # names, never values
    ignore_certificate_errors: bool = False
    page_pointers: bool | None = None  # None: only under `auto`
    small_model: bool = False
    collect: bool = True

    instructions: str = ""
    effort: Effort | None = None
    functions: tuple[str, ...] = ()  # the names of Python tools, which only the starting program has
    mcp: tuple[str, ...] = ()  # commands
    mcp_dir: str | None = None  # where they start
    mcp_env: tuple[str, ...] = ()  # names, never values
    tool_seconds: float = DEFAULT_TOOL_SECONDS
    approve: bool = False
    follows: tuple[str, ...] = ()  # the runs whose history this one continues, the latest last
    routine: Json | None = None  # to do first: see `routines.specs`

    sandbox: Json | None = None  # the options of the sandbox that serves `url` and `base_url`

    @property
    def has_model(self) -> bool:
        return not (self.routine and self.model == NO_MODEL)

    def to_json(self) -> Json:
        cost = self.limits.cost
        return asdict(self) | {"limits": asdict(self.limits) | {"cost": None if cost is None else str(cost)}}

    @classmethod
    def from_json(cls, stored: Json) -> "RunSpec":
        values: Json = {key: tuple(item) if isinstance(item, list) else item for key, item in stored.items()}
        values["limits"] = limits_from(stored["limits"])
        values.setdefault("collect", False)  # a run from before there was such a tool
        return cls(**values)


@dataclass(frozen=True, slots=True)
class Capacity:
    """What the runs of one runner share."""

    concurrency: int = 4
    total_cost: Decimal | None = None  # None: the default cap
    headed: bool = False
    browser_urls: tuple[str, ...] = ()
