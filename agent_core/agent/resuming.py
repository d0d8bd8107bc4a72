"""Picking a stopped run up from the record."""

from dataclasses import dataclass, replace
from decimal import Decimal

from agent_core.agent import prompts
from agent_core.agent.checkpoints import Checkpoint, load_checkpoint
from agent_core.agent.setup import Setup
from agent_core.analysis.misses import Sent
from agent_core.errors import SetupError
from agent_core.providers.registry import api_for
from agent_core.runs import admission
from agent_core.runs.limit_values import overlaid
from agent_core.runs.spec import RunSpec
from agent_core.runs.worst_case import WorstCase
from policies.history import Turn
from storage import controls, queries
from storage.documents import Loader
from storage.records import Call, Json, Limits, Run
from storage.writer import Writer


@dataclass(frozen=True, slots=True)
class Resumed:
    checkpoint: Checkpoint | None
    calls: list[Call]
    previous: Sent | None  # the latest call that the provider counted


def stored_spec(run: Run, changes: Limits) -> RunSpec:
    """The spec that a run was started with, under changed limits."""
    if run.source == "proxy":
        raise SetupError(f"run {run.id} came through the proxy, so only your own agent can run it")
    spec = RunSpec.from_json(run.spec)
    return replace(spec, limits=overlaid(spec.limits, changes))


def follow_up_spec(run: Run, question: str, changes: Limits, answer_schema: Json | None = None) -> RunSpec:
    spec = stored_spec(run, changes)
    if not spec.has_model:
        raise SetupError(f"run {run.id} was a replay with no model to ask: replay it with --model")
    return replace(spec, task=question, answer_schema=answer_schema, follows=(*spec.follows, run.id))


def spec_to_rerun(run: Run, changes: Limits) -> RunSpec:
    """Refuses a run that would quietly be another, for lack of its history or its tools."""
    spec = stored_spec(run, changes)
    if spec.follows:
        raise SetupError(
            f"run {run.id} is a follow-up: `cachewatch follow {spec.follows[-1]} TEXT` asks again"
        )
    if spec.functions:
        names = ", ".join(spec.functions)
        raise SetupError(
            f"run {run.id} had Python tools ({names}): run it again from the program that has them"
        )
    return spec


async def follow_on(writer: Writer, run: Run, setup: Setup) -> tuple[Checkpoint, Sent | None]:
    """Where a follow-up starts, and the call whose prompt it should find in the cache."""
    if run.is_live:
        raise SetupError(f"run {run.id} is still {run.status}: in the dashboard, m sends it a note")
    if not run.checkpoint:
        raise SetupError(f"run {run.id} is stored without a history to go on from, as exports are")
    loader, calls = Loader(writer.database), await queries.calls(writer.database, run.id)
    saved = await load_checkpoint(loader, run.checkpoint)
    question = Turn.instruction(prompts.follow_up(setup.spec.task) + setup.answer_form.instruction)
    return replace(saved, history=saved.history.add(question)), await _last_counted(loader, calls, setup)


async def take_over(writer: Writer, run: Run, setup: Setup, limits: Limits) -> Resumed:
    """Nothing in the record changes unless the run can really go on."""
    if run.is_live:
        raise SetupError(f"run {run.id} is still {run.status}")
    if run.status == "answered":
        raise SetupError(
            f"run {run.id} has answered: `cachewatch rerun {run.id}` starts it afresh, "
            f"and `cachewatch follow {run.id} TEXT` asks it more"
        )
    if setup.spec.routine and not run.checkpoint and await queries.actions(writer.database, run.id):
        raise SetupError(
            f"run {run.id} stopped within its routine, whose later steps need the page as it was: "
            f"`cachewatch rerun {run.id}` does all of them again"
        )
    if run.calls and not run.checkpoint:
        raise SetupError(f"run {run.id} is stored without the state that resuming needs, as exports are")
    loader, calls = Loader(writer.database), await queries.calls(writer.database, run.id)
    checkpoint = await load_checkpoint(loader, run.checkpoint) if run.checkpoint else None
    previous = await _last_counted(loader, calls, setup)
    _require_room(replace(run, limits=limits), calls, setup, previous)
    await controls.claim(writer.database, run, writer.runner_id)
    return Resumed(checkpoint, calls, previous)


async def _last_counted(loader: Loader, calls: list[Call], setup: Setup) -> Sent | None:
    for call in reversed(calls):
        if call.request and call.state == "done" and not call.estimated:
            reader = api_for(setup.model.name.provider).prompt_reader()
            return Sent(reader.read(await loader.document(call.request)), call.tokens, call.started_at)
    return None


def _require_room(run: Run, calls: list[Call], setup: Setup, previous: Sent | None) -> None:
    """A limit is never raised unasked."""
    prices = setup.model.prices
    priced_since = sum(
        (prices.cost(call.tokens) for call in calls if prices and call.cost is None), Decimal(0)
    )
    call = WorstCase(previous.tokens.prompt if previous else 0, admission.LEAST_OUTPUT, prices)
    if limit := admission.limit_without_room(replace(run, worst_cost=run.worst_cost + priced_since), call):
        raise SetupError(
            f"run {run.id} has no room under {limit}: raise it with --max-steps, --max-tokens, --max-cost "
            "or --max-time"
        )
