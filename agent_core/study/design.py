"""A study file, read and checked whole before anything is opened or spent."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from agent_core.agent.setup import Setup, prepare
from agent_core.config.files import read_toml
from agent_core.config.settings import Config
from agent_core.config.tasks import read_schema
from agent_core.errors import SetupError
from agent_core.providers.client import missing_key
from agent_core.providers.lookup import parse_model
from agent_core.runs.spec import RunSpec
from agent_core.study.matrix import Condition, chosen_baseline, repeats_by_condition
from agent_core.study.scoring.reference import Reference, read_reference
from agent_core.study.settings import Settings


@dataclass(frozen=True, slots=True)
class Design:
    name: str
    settings: Settings
    reference: Reference | None
    setups: dict[Condition, Setup]  # where there is a sandbox, still without its addresses
    missing_keys: tuple[str, ...] = ()  # with any, it can be shown but not run


def read_design(
    path: Path, config: Config, total_cap: Decimal | None = None, *, plan_only: bool = False
) -> Design:
    settings = read_toml(path, Settings)
    settings = settings.model_copy(update={"max_total_cost": total_cap or settings.max_total_cost})
    reference = read_reference(_beside(path, settings.reference)) if settings.reference else None
    try:
        specs = _specs(settings, path)
        chosen_baseline(settings.baseline, list(specs))
        # The cost is worth knowing before there is a key.
        missing = {key: name for key, spec in specs.items() if plan_only and (name := _missing_key(spec))}
        is_capped = settings.max_total_cost is not None
        setups = {
            key: prepare(spec, config, under_total_cap=is_capped, needs_key=key not in missing)
            for key, spec in specs.items()
        }
    except SetupError as error:
        raise SetupError(f"{path}: {_in_keys(str(error))}") from None
    masked_task = next(iter(setups.values())).spec.task
    return Design(
        settings.name or path.stem,
        settings.model_copy(update={"task": masked_task}),
        reference,
        setups,
        tuple(dict.fromkeys(missing.values())),
    )


def _missing_key(spec: RunSpec) -> str | None:
    return missing_key(parse_model(spec.model).provider) if spec.sandbox is None else None


def _specs(settings: Settings, path: Path) -> dict[Condition, RunSpec]:
    models = {model.title: model for model in settings.models}
    schema = read_schema(_beside(path, settings.answer_schema)) if settings.answer_schema else None
    return {
        condition: RunSpec(
            settings.task,
            models[condition.model].name,
            url=settings.url,
            base_url=models[condition.model].base_url,
            small_model=models[condition.model].small_model,
            policy=condition.policy,
            history_budget=condition.budget,
            compact=settings.compact,
            page_pointers=settings.page_pointers,
            collect=settings.collects(models[condition.model]),
            limits=settings.limits,
            on_drift=settings.on_drift,
            answer_schema=schema,
            screenshots=settings.screenshots,
            screenshot_size=settings.screenshot_size,
            allow_domains=tuple(settings.allow_domains),
            secrets=tuple(settings.secrets),
            login=str(_beside(path, settings.login)) if settings.login else None,
            sandbox={} if settings.is_simulated else None,
        )
        for condition in repeats_by_condition(settings)
    }


def _beside(study: Path, name: str) -> Path:
    if "\0" in name:
        raise SetupError(f"{name!r} is not a file name")
    return study.parent / Path(name).expanduser()


def _in_keys(message: str) -> str:
    """The checks of a run name the options of `run`, for which a study file has keys."""
    keys = {"--secret": "secrets", "--allow-domain": "allow_domains"}
    return re.sub(
        r"(?<![\w'\"-])--[a-z-]+", lambda flag: keys.get(flag[0], flag[0][2:].replace("-", "_")), message
    )
