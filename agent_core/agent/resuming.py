"""Picking a stopped run up from the record."""

import time
from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.agent.checkpoints import Checkpoint, load_checkpoint
from agent_core.agent.setup import Setup
from agent_core.analysis.misses import Sent
from agent_core.errors import SetupError
from agent_core.providers.registry import BY_PROVIDER
from agent_core.runs import limits
from agent_core.runs.recorder import Recorder
from agent_core.runs.spec import RunSpec
from storage import controls, queries
from storage.documents import Loader
from storage.records import Call, Limits, Run
from storage.writer import Writer


@dataclass(frozen=True, slots=True)
class Resumed:
    recorder: Recorder
    checkpoint: Checkpoint | None


def stored_spec(run: Run, changes: Limits) -> RunSpec:
    """The spec that a run was started with, under changed limits."""
    if run.source == "proxy":
        raise SetupError(f"run {run.id} came through the proxy, so only your own agent can run it")
    spec = RunSpec.from_json(run.spec)
    return replace(spec, limits=limits.overlaid(spec.limits, changes))


async def take_over(writer: Writer, run: Run, setup: Setup, changes: Limits) -> Resumed:
    """Nothing in the record changes unless the run can really go on."""
    if run.is_live:
        raise SetupError(f"run {run.id} is still {run.status}")
    if run.status == "answered":
        raise SetupError(f"run {run.id} has answered: `cachewatch rerun {run.id}` starts it afresh")
    if run.calls and not run.checkpoint:
        raise SetupError(f"run {run.id} is stored without the state that resuming needs, as exports are")
    loader, calls = Loader(writer.database), await queries.calls(writer.database, run.id)
    checkpoint = await load_checkpoint(loader, run.checkpoint) if run.checkpoint else None
    previous = await _last_counted(loader, calls, setup)
    new_limits = limits.overlaid(run.limits, limits.checked(changes))
    unpriced = [call for call in calls if call.cost is None]
    if unpriced and (prices := setup.model.prices):  # given since, and a cost limit counts the whole run
        for call in unpriced:
            call.cost = prices.cost(call.tokens)
        run.cost = sum((call.cost or Decimal(0) for call in calls), Decimal(0))
    _require_room(replace(run, limits=new_limits), setup, previous)

    await controls.claim(writer.database, run, writer.runner_id)
    for call in calls:
        if call.state == "pending":
            _close_as_estimate(writer, run, call, setup)
    for call in unpriced:
        writer.save(call)
    was, run.limits = run.status, new_limits
    run.status, run.reason, run.ended_at, run.drift, run.notice = "running", None, None, None, None
    recorder = Recorder(writer, run)
    recorder.previous = previous
    recorder.event("resume", f"resumed; it had ended as {was}")
    return Resumed(recorder, checkpoint)


async def _last_counted(loader: Loader, calls: list[Call], setup: Setup) -> Sent | None:
    for call in reversed(calls):
        if call.request and call.state == "done" and not call.estimated:
            reader = BY_PROVIDER[setup.model.name.provider].prompt_reader()
            return Sent(reader.read(await loader.document(call.request)), call.tokens, call.started_at)
    return None


def _require_room(run: Run, setup: Setup, previous: Sent | None) -> None:
    """A limit is never raised unasked."""
    size, prices, now = previous.tokens.prompt if previous else 0, setup.model.prices, time.time()
    limit = limits.still_stops(run.limits, run.reason or "") if run.status == "limit" else None
    try:
        limits.output_allowance(run, prices, size, limits.LEAST_OUTPUT, now)
    except limits.LimitReached as reached:
        limit = str(reached)
    if limit:
        raise SetupError(
            f"run {run.id} has no room under {limit}: raise it with --max-steps, --max-tokens, --max-cost "
            "or --max-time"
        )


def _close_as_estimate(writer: Writer, run: Run, call: Call, setup: Setup) -> None:
    """The run's cost already holds the estimate: reading an interrupted run adds it."""
    call.state, call.error = "cancelled", "the runner stopped during this call"
    run.tokens += call.tokens
    run.estimated = True
    if run.no_cache_cost is not None and setup.model.prices:
        run.no_cache_cost += setup.model.prices.cost_without_cache(call.tokens)
    writer.save(call)
