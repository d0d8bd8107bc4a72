"""Carrying runs over a restart of the proxy, so that their kills, limits and spend still hold."""

import json
from dataclasses import asdict, replace

from agent_core.proxy.grouping import MOST_CONVERSATIONS
from agent_core.proxy.matching import Matcher
from agent_core.proxy.options import ProxyOptions
from agent_core.proxy.runs import Conversation, ProxiedRun, Say
from agent_core.runs import limits, stops
from agent_core.runs.ledger import Ledger
from agent_core.runs.state import RunState
from agent_core.runs.stops import Stop, StopReason
from agent_core.runs.worst_case import TotalCap
from storage import controls, fingerprints, queries
from storage.records import RUNNER_SILENT, Fingerprint, Json, Limits, Run
from storage.writer import Writer

REMEMBERED_SECONDS = 7 * 86_400
MOST_LINKS = 16
_OWN_LIMITS = {limit.name for limit in (limits.STEPS, limits.TIME, limits.TOKENS, limits.COST)}


def given_limits(options: ProxyOptions) -> Json:
    """Stored with each run, to tell at the next start which of them the user has changed."""
    given = asdict(options.limits) | {"total_cost": options.total_cost}
    return {name: str(value) for name, value in given.items() if value is not None}


def fingerprint(conversation: Conversation, keep_content: bool) -> Fingerprint | None:
    owner = conversation.owner
    # The hash of a short line can be guessed, so a record without content has them only where it must.
    is_needed = keep_content or owner.refusal or limits.in_force(owner.run, owner.state.total)
    if not is_needed:
        return None
    marks = {
        "name": owner.name,
        "links": list(conversation.links)[-MOST_LINKS:],
        "matcher": conversation.matcher.to_json(with_phrases=keep_content),
    }
    return Fingerprint(conversation.id, owner.run.id, conversation.seen_at, json.dumps(marks))


async def earlier_conversations(
    writer: Writer, options: ProxyOptions, total: TotalCap, say: Say
) -> list[Conversation]:
    """Take over what proxies of this upstream have left behind, the least recently seen first."""
    database = writer.database
    runs, prints = await fingerprints.take_over(
        database, writer.runner_id, options.upstream, REMEMBERED_SECONDS, MOST_CONVERSATIONS
    )
    killed = {order.run_id for order in await controls.waiting(database, writer.runner_id, runs)}
    owners: dict[str, ProxiedRun] = {}
    conversations = []
    for stored in prints:
        marks = json.loads(stored.marks)
        if stored.run_id not in owners:
            state = RunState(writer, runs[stored.run_id], total, is_stored=True)
            ledger = Ledger(state, keep_content=options.keep_content)
            owners[stored.run_id] = ProxiedRun(state, ledger, marks["name"], say)
            await _restore(owners[stored.run_id], options, is_killed=stored.run_id in killed)
        owner = owners[stored.run_id]
        owner.seen_at = stored.seen_at
        links, matcher = dict.fromkeys(marks["links"]), Matcher.from_json(marks["matcher"])
        conversations.append(Conversation(owner, matcher, stored.id, links=links, seen_at=stored.seen_at))
    return conversations


async def _restore(owner: ProxiedRun, options: ProxyOptions, *, is_killed: bool) -> None:
    run, state = owner.run, owner.state
    if run.stop_kind == RUNNER_SILENT:  # its proxy crashed
        for call in await queries.calls(state.writer.database, run.id):
            if call.state == "pending":
                call.state, call.error = "cancelled", "the proxy stopped during this call"
                state.call_abandoned(call, call.cost)
        state.end(stops.KILLED() if is_killed else stops.INTERRUPTED(queries.INTERRUPTED_REASON))
    before, now = run.spec.get("given_limits", {}), given_limits(options)
    changed = {name for name, value in now.items() if before.get(name) != value}
    if _stays_stopped(run, changed):
        state.request_stop(stop := Stop(StopReason(str(run.stop_kind), run.status), str(run.reason)))
        owner.refusal = owner.refusal_for(stop)
    else:
        new_limits = {name: getattr(options.limits, name) for name in changed & asdict(Limits()).keys()}
        owner.carried_over = replace(run.limits, **new_limits)


def _stays_stopped(run: Run, changed: set[str]) -> bool:
    """Otherwise its next call is judged afresh, with all that the run has spent."""
    return run.status == "killed" or (run.stop_kind in _OWN_LIMITS and not changed)
