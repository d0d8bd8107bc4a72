"""Tools that go through a run call by call. Their docstrings are what the client's model reads."""

from agent_core.analysis.explain import CAUSES
from agent_core.runs.summary import call_json
from agent_core.runs.transcript import action_json, detailed_call_json, event_json
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Json
from tui.mcp.arguments import CallNumber, Limit, Offset, RunId
from tui.mcp.replies import page, reply, untrusted
from tui.mcp.runs import about


async def list_calls(database: Database, run: RunId, offset: Offset = 0, limit: Limit = 50) -> str:
    """A run's model calls in order: tokens uncached, read from cache and written to it; cost; prune; miss."""
    found = await queries.find_run(database, run)
    calls = await queries.calls(database, found.id, first=offset + 1, limit=limit + 1)
    rows = [_marked(call_json(call) | {"cache_share": call.tokens.cache_share}) for call in calls]
    return page(about(found) | {"total": found.calls}, "calls", rows, offset, limit)


async def list_misses(database: Database, run: RunId, offset: Offset = 0, limit: Limit = 20) -> str:
    """A run's cache misses in order: the cause, the dollars lost, and the first change in the request.

    Where `where` is a path such as messages[3], get_request shows that part of this call or the one before.
    """
    found = await queries.find_run(database, run)
    calls = await queries.calls(database, found.id)
    misses = [
        {"call": call.n, "tokens": call.miss.tokens} | _miss(call_json(call)) for call in calls if call.miss
    ]
    head = {
        "total": len(misses),
        "cache_reported": found.tokens.cache_reported,  # if not, no miss could have been seen
        "causes": {call.miss.cause: CAUSES[call.miss.cause] for call in calls if call.miss},
    }
    return page(about(found) | head, "misses", misses[offset:], offset, limit)


async def list_events(database: Database, run: RunId, offset: Offset = 0, limit: Limit = 50) -> str:
    """A run's events in order: prunes, retries, drift, warnings, notes, pauses and changed limits."""
    found = await queries.find_run(database, run)
    events = [untrusted(event_json(event), "text") for event in await queries.events(database, found.id)]
    return page(about(found) | {"total": len(events)}, "events", events[offset:], offset, limit)


async def get_call(database: Database, run: RunId, call: CallNumber) -> str:
    """One call: the model's words and tool calls, the actions and the pages that followed, the provider's
    raw usage, the prices in dollars a million tokens, and the prompt's tokens by kind of content (`makeup`).

    Long texts are cut; get_text gives them whole.
    """
    found, loader = await queries.find_run(database, run), Loader(database)
    fields = await detailed_call_json(loader, await queries.find_call(database, found, call))
    actions = [
        await action_json(loader, action) for action in await queries.actions(database, found.id, call)
    ]
    said = ("words", "thinking", "tool_calls", "stop", "usage", "diagnostics", "actions")
    return reply(about(found) | _marked(fields | {"actions": actions}, *said))


def _marked(call: Json, *keys: str) -> Json:
    return untrusted(call | {"miss": call["miss"] and _miss(call)}, "error", *keys)


def _miss(call: Json) -> Json:
    return untrusted(call["miss"], "before", "after")
