"""From a routine's file to the runs that replay it, and from such a run back to its steps."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from agent_core.browser.secrets import Secrets
from agent_core.config.files import read_toml
from agent_core.errors import SetupError
from agent_core.routines.parameters import START_URL, complete, parameter_names, read_rows
from agent_core.routines.placeholders import changed, filled
from agent_core.routines.routine import SETTINGS, Routine, Step
from agent_core.runs.spec import NO_MODEL, RunSpec
from storage.records import Json


def replay_specs(
    path: Path,
    rows: Sequence[Mapping[str, str]] | Path,
    for_all: Mapping[str, str],
    given: Json,
    defaults: Json | None = None,
    *,
    answers: bool = True,
) -> list[RunSpec]:
    """One for each row of values. The `given` settings override the routine's, and those the `defaults`."""
    routine = read_toml(path, Routine)
    settings = (defaults or {}) | _settings(routine, path) | given
    if settings.get("model") is None:
        settings |= {"model": NO_MODEL, "base_url": None, "small_model": False}
    routine = routine.model_copy(update={"secrets": list(settings.get("secrets", ()))})
    known = parameter_names(routine)
    if url := settings.pop("url", None):
        for_all = {**for_all, START_URL: url}
    mask = Secrets.from_env(routine.secrets).mask
    specs = []
    for row in read_rows(rows, known) if isinstance(rows, Path) else rows:
        if both := row.keys() & for_all.keys():
            raise SetupError(f"{min(both)} is given both for all runs and in a row of values")
        values = {name: mask(value) for name, value in complete(routine, {**for_all, **row}, known).items()}
        start = values.get(START_URL, routine.url and filled(routine.url, values, is_address=True))
        stored = {"file": routine.to_json(), "name": path.name, "values": values, "answers": answers}
        task = filled(routine.task, values).strip() or f"Do the steps of the routine {path.name}."
        is_simulated = routine.sandbox and start is None
        specs.append(
            RunSpec(task, url=start, routine=stored, sandbox={} if is_simulated else None, **settings)
        )
        _check_steps(specs[-1], path)
    return specs


def routine_of(spec: RunSpec) -> Routine:
    assert spec.routine
    return Routine.model_validate(spec.routine["file"])


def steps_of(spec: RunSpec) -> list[Step]:
    """With their parameters filled. An address that begins with / is on the start URL's site."""
    assert spec.routine
    values = {START_URL: spec.url or ""} | spec.routine["values"]

    def fill(text: str, is_address: bool) -> str:
        text = filled(text, values, is_address)
        return urljoin(spec.url, text) if is_address and spec.url and text.startswith("/") else text

    return [Step.model_validate(changed(step, fill)) for step in spec.routine["file"].get("step", [])]


def _check_steps(spec: RunSpec, path: Path) -> None:
    try:
        steps = steps_of(spec)
    except ValueError:
        raise SetupError(f"{path}: a parameter's value is too long for a step that uses it") from None
    if not spec.upload_dir and any(step.do == "upload" for step in steps):
        raise SetupError(f"{path} uploads a file, so it needs upload_dir, or --upload-dir")


def _settings(routine: Routine, path: Path) -> Json:
    settings: dict[str, Any] = {}
    for name in routine.model_fields_set.intersection(SETTINGS):
        value = getattr(routine, name)
        if name in ("login", "upload_dir", "download_dir"):
            value = str(path.parent / Path(value).expanduser())
        elif name == "answer_schema":
            try:
                value = dict(json.loads(value))
            except (ValueError, TypeError, RecursionError):
                raise SetupError(f"{path}: answer_schema must hold a JSON object") from None
        settings[name] = tuple(value) if isinstance(value, list) else value
    return settings
