"""Checking a spec, so that whatever can be known to be wrong is found before anything is opened or spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

from agent_core.agent.answers import AnswerForm
from agent_core.agent.outside_tools import ToolSources, tool_sources
from agent_core.browser.http_auth import read_http_auth, secrets_in
from agent_core.browser.options import PageOptions
from agent_core.browser.secrets import Secrets
from agent_core.config.settings import Config, ModelEntry
from agent_core.errors import SetupError
from agent_core.models.catalogue import Model, how_to_price
from agent_core.models.pricing import Prices, Rates
from agent_core.providers.client import NO_KEY, Account
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.registry import api_for
from agent_core.runs.limit_values import DEFAULT_LIMITS, overlaid
from agent_core.runs.spec import OnDrift, RunSpec
from policies.policy import Policy
from policies.presets import policy_named
from storage.records import Limits

MAX_TASK_CHARS = 100_000
FREE = Prices("config", Rates.of(Decimal(0), Decimal(0), None, None, None))
LEAST_BUDGET = 1000
SMALL_MODEL_OUTPUT = 300  # tokens: a small model that starts to repeat itself does not stop


@dataclass(frozen=True, slots=True)
class Setup:
    spec: RunSpec
    model: Model
    policy: Policy
    limits: Limits
    account: Account
    page: PageOptions
    answer_form: AnswerForm
    tools: ToolSources

    @property
    def is_self_hosted(self) -> bool:
        """Prices that the user did not give are those of a known host."""
        prices = self.model.prices
        is_listed = prices is not None and prices.source != "config"
        return not (api_for(self.model.name.provider).provider.is_hosted or is_listed)


def prepare(
    spec: RunSpec,
    config: Config,
    *,
    under_total_cap: bool = False,
    needs_key: bool = True,
    functions: Sequence[Callable[..., Any]] = (),
) -> Setup:
    """`under_total_cap` says that the user set a cap across runs, which cannot hold without prices."""
    _check_values(spec)
    if spec.small_model:  # it reads best what is right in front of it, as text
        spec = replace(spec, screenshots="off", page_pointers=bool(spec.page_pointers))
    name = parse_model(spec.model if spec.has_model else f"compatible:{spec.model}")
    try:
        policy = policy_named(spec.policy, spec.compact, spec.page_pointers)
    except ValueError as error:
        raise SetupError(str(error)) from None
    in_force = overlaid(DEFAULT_LIMITS, spec.limits)

    if spec.small_model and api_for(name.provider).provider.is_hosted:
        raise SetupError("--small-model is for a model that is named compatible:NAME, with its --base-url")

    if spec.effort not in (None, *(efforts := api_for(name.provider).efforts)):
        raise SetupError(f"--effort must be one of {', '.join(efforts)} for {name}, not {spec.effort!r:.40}")

    model = look_up(name, config, spec.base_url)
    if spec.small_model and not config.models.get(str(name), ModelEntry()).max_output:
        model = replace(model, traits=replace(model.traits, max_output=SMALL_MODEL_OUTPUT))
    if not spec.has_model:
        model, needs_key = replace(model, prices=FREE), False
    # A server of the user's own often costs nothing. A hosted model never runs without a cap.
    if model.prices is None and api_for(name.provider).provider.is_hosted:
        raise SetupError(how_to_price(name))
    if model.prices is None and (spec.limits.cost is not None or under_total_cap):
        raise SetupError(f"a cost limit is set, and cannot hold, since {how_to_price(name)}; they may be 0")
    if model.prices is None and config.budget and spec.sandbox is None:
        raise SetupError(f"a daily budget is set, and cannot hold, since {how_to_price(name)}; they may be 0")
    if needs_key and spec.sandbox is None:
        account = Account.from_environment(name.provider, spec.base_url)
    else:
        account = Account(name.provider, spec.base_url, NO_KEY)

    spec = replace(
        spec,
        upload_dir=_absolute(spec.upload_dir),
        download_dir=_absolute(spec.download_dir),
        login=_absolute(spec.login),
        mcp_dir=_absolute(spec.mcp_dir or ".") if spec.mcp else None,
    )
    page = _page_options(spec)
    page.check()
    tools = tool_sources(spec, functions, page.secrets)
    spec = replace(
        spec,
        task=page.secrets.mask(spec.task),
        instructions=page.secrets.mask(spec.instructions.strip()),
        functions=spec.functions or tuple(tool.name for tool in tools.functions),
    )
    return Setup(spec, model, policy, in_force, account, page, AnswerForm(spec.answer_schema), tools)


def _check_values(spec: RunSpec) -> None:
    if not spec.task.strip():
        raise SetupError("the task is empty: say what the agent should do")
    if len(spec.task) > MAX_TASK_CHARS:
        raise SetupError(f"the task is longer than the limit of {MAX_TASK_CHARS:,} characters")
    if len(spec.instructions) > MAX_TASK_CHARS:
        raise SetupError(f"the instructions are longer than the limit of {MAX_TASK_CHARS:,} characters")
    if spec.history_budget < LEAST_BUDGET:
        raise SetupError(
            f"the history budget must be at least {LEAST_BUDGET:,} characters, not {spec.history_budget}"
        )
    if spec.on_drift not in get_args(OnDrift):
        raise SetupError(f"--on-drift must be warn, pause or kill, not {spec.on_drift!r}")
    if spec.base_url is not None:
        _check_base_url(spec.base_url)


def _check_base_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable():
        raise SetupError("--base-url must be an http(s) address, such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc:
        raise SetupError("--base-url is stored with the run, so it may not hold a password: use the API key")


def _absolute(path: str | None) -> str | None:
    """The run may be resumed from another folder."""
    return str(Path(path).expanduser().resolve()) if path else None


def _page_options(spec: RunSpec) -> PageOptions:
    def path(text: str | None) -> Path | None:
        return Path(text) if text else None

    http_auth = read_http_auth(spec.http_auth, spec.url)
    masked_only = tuple(secret for auth in http_auth for secret in secrets_in(auth.name, auth.credentials))
    return PageOptions(
        start_url=spec.url,
        screenshots=spec.screenshots,
        screenshot_size=spec.screenshot_size,
        allow_domains=spec.allow_domains,
        secrets=replace(Secrets.from_env(spec.secrets), masked_only=masked_only),
        upload_dir=path(spec.upload_dir),
        download_dir=path(spec.download_dir),
        login=path(spec.login),
        http_auth=http_auth,
        collect=spec.collect and not spec.small_model,
        excerpts_for=spec.task if spec.small_model else None,
        ignore_certificate_errors=spec.ignore_certificate_errors,
    )
