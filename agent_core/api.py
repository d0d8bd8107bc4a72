"""The Python API. With the command line, it is all that later releases promise to keep.

Runs are plain dicts, in the shapes that `cachewatch ls --json` and `cachewatch show --json` print.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from agent_core import log
from agent_core.analysis.spend import group_json, search_spend
from agent_core.errors import SetupError
from agent_core.runs.limit_values import parse_limit
from agent_core.runs.spec import DEFAULT_TOOL_SECONDS, Capacity, Effort, RunSpec
from agent_core.runs.summary import full_json, run_json
from agent_core.runs.tags import checked_tags
from policies.conditions import DEFAULT_BUDGET
from policies.presets import DEFAULT_POLICY
from storage import controls, queries
from storage.database import StorageError, default_path, open_database
from storage.documents import Loader
from storage.records import Limits
from storage.writer import open_writer

__all__ = [
    "Job",
    "SetupError",
    "StorageError",
    "get_request",
    "get_run",
    "get_spend",
    "kill",
    "list_runs",
    "replay",
    "run",
    "save",
]

_Path = str | PathLike[str]
_Money = Decimal | float | str
_Jobs = list[tuple[RunSpec, Sequence[Callable[..., Any]]]]  # each with its Python tools


@dataclass(frozen=True)
class Job:
    """One run to make. Each field but `tools` is the option of `cachewatch run` with that name."""

    task: str
    _: KW_ONLY
    model: str
    url: str | None = None
    base_url: str | None = None
    policy: str = DEFAULT_POLICY
    history_budget: int = DEFAULT_BUDGET
    max_steps: int | None = None
    max_tokens: int | None = None
    max_cost: _Money | None = None
    max_time: float | None = None
    screenshots: Literal["every-step", "on-demand", "off"] = "every-step"
    answer_schema: dict[str, Any] | None = None
    secrets: Sequence[str] = ()
    allow_domains: Sequence[str] = ()
    login: _Path | None = None
    http_auth: Sequence[str] = ()
    ignore_certificate_errors: bool = False
    page_pointers: bool | None = None
    small_model: bool = False
    instructions: str = ""  # the text, not a file
    effort: Effort | None = None
    tools: Sequence[Callable[..., Any]] = ()
    mcp: Sequence[str] = ()
    mcp_env: Sequence[str] = ()
    tool_timeout: float = DEFAULT_TOOL_SECONDS
    approve: bool = False
    collect: bool = True
    tags: Mapping[str, str] | None = None


async def run(
    *jobs: Job, concurrency: int = 4, max_total_cost: _Money | None = None, db: _Path | None = None
) -> list[dict[str, Any]]:
    """Make the runs, and give each as it ended. Cancelling the call interrupts them."""
    return await _run(lambda: [(_spec(job), job.tools) for job in jobs], concurrency, max_total_cost, db)


async def save(run_id: str, file: _Path, *, db: _Path | None = None) -> list[str]:
    """Write a finished run as a routine. Gives the notes that `cachewatch save` prints."""
    from agent_core.routines.saving import save_run

    async with open_database(_database(db), read_only=True) as database:
        return (await save_run(database, run_id, Path(file))).notes


async def replay(
    file: _Path,
    *parameters: Mapping[str, str],
    model: str | None = None,
    base_url: str | None = None,
    answer: bool = True,
    max_cost: _Money | None = None,
    max_time: float | None = None,
    tags: Mapping[str, str] | None = None,
    concurrency: int = 4,
    max_total_cost: _Money | None = None,
    db: _Path | None = None,
) -> list[dict[str, Any]]:
    """Replay a routine once for each mapping of parameters, or else once with its own values."""
    from agent_core.routines.specs import replay_specs

    limits = Limits(cost=_limit("cost", max_cost), seconds=_limit("seconds", max_time))
    given = {"model": model, "base_url": base_url, "limits": limits, "tags": checked_tags(tags or {})}

    def jobs() -> _Jobs:
        specs = replay_specs(Path(file), parameters or [{}], {}, given, answers=answer)
        if any(spec.sandbox is not None for spec in specs):
            raise SetupError(f"{file} was saved in the sandbox: give it a url, or use `cachewatch replay`")
        return [(spec, ()) for spec in specs]

    return await _run(jobs, concurrency, max_total_cost, db)


async def _run(
    jobs: Callable[[], _Jobs], concurrency: int, max_total_cost: _Money | None, db: _Path | None
) -> list[dict[str, Any]]:
    from agent_core.agent.runner import open_runner
    from agent_core.agent.setup import prepare
    from agent_core.config.settings import load_config

    log.start()
    if concurrency < 1:
        raise SetupError(f"concurrency must be at least 1, not {concurrency}")
    capacity, config = Capacity(concurrency, _limit("cost", max_total_cost)), load_config()
    is_capped = max_total_cost is not None
    setups = await asyncio.to_thread(
        lambda: [prepare(spec, config, under_total_cap=is_capped, functions=tools) for spec, tools in jobs()]
    )
    async with open_writer(_database(db)) as writer, open_runner(writer, setups, capacity) as runner:
        runs = [runner.start(setup).run for setup in setups]
        await runner.wait()
    return [run_json(ended) for ended in runs]


async def list_runs(*, limit: int | None = None, db: _Path | None = None) -> list[dict[str, Any]]:
    """Newest first."""
    if not (path := _database(db)).exists():
        return []
    async with open_database(path, read_only=True) as database:
        runs = await queries.search_runs(database, limit=-1 if limit is None else limit)
    return [run_json(found) for found in runs]


async def get_run(run_id: str, *, db: _Path | None = None) -> dict[str, Any]:
    """The run with its `call_log`."""
    async with open_database(_database(db), read_only=True) as database:
        found = await queries.find_run(database, run_id)
        return full_json(found, await queries.calls(database, found.id))


async def get_request(run_id: str, n: int, *, db: _Path | None = None) -> dict[str, Any] | None:
    """The body of call `n`, counted from 1. None if the run was recorded without content."""
    async with open_database(_database(db), read_only=True) as database:
        call = await queries.find_call(database, await queries.find_run(database, run_id), n)
        body: dict[str, Any] | None = await Loader(database).document(call.request) if call.request else None
    return body


async def get_spend(
    *, by: str = "model", search: str = "", simulated: bool = False, db: _Path | None = None
) -> list[dict[str, Any]]:
    """The groups that `cachewatch spend --json` prints. `search` holds terms such as since:7d."""
    if not (path := _database(db)).exists():
        return []
    async with open_database(path, read_only=True) as database:
        found = await search_spend(database, search, by, simulated=simulated)
    return [group_json(group) for group in found.groups]


async def kill(run_id: str, *, db: _Path | None = None) -> None:
    """Tell a live run to stop, in whichever process it is."""
    async with open_database(_database(db)) as database:
        found = await queries.find_run(database, run_id)
        if found.can_be_killed:
            await controls.send(database, found.id, "kill")


def _database(given: _Path | None) -> Path:
    return default_path() if given is None else Path(given)


def _limit(name: str, value: object) -> Any:
    return None if value is None else parse_limit(name, str(value))


def _names(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _spec(job: Job) -> RunSpec:
    return RunSpec(
        job.task,
        job.model,
        job.url,
        job.base_url,
        job.policy,
        job.history_budget,
        limits=Limits(
            _limit("steps", job.max_steps),
            _limit("tokens", job.max_tokens),
            _limit("cost", job.max_cost),
            _limit("seconds", job.max_time),
        ),
        answer_schema=job.answer_schema,
        tags=checked_tags(job.tags or {}),
        screenshots=job.screenshots,
        page_pointers=job.page_pointers,
        small_model=job.small_model,
        instructions=job.instructions or "",
        effort=job.effort,
        mcp=_names(job.mcp),
        mcp_env=_names(job.mcp_env),
        tool_seconds=parse_limit("seconds", str(job.tool_timeout)),
        approve=job.approve,
        collect=job.collect,
        allow_domains=_names(job.allow_domains),
        secrets=_names(job.secrets),
        login=None if job.login is None else str(Path(job.login)),
        http_auth=_names(job.http_auth),
        ignore_certificate_errors=job.ignore_certificate_errors,
    )
