"""What was said and done in a run, as JSON. As in `summary`, keys may be added, but never changed."""

from agent_core.runs.summary import call_json, timestamp
from storage.documents import Loader
from storage.records import Action, Call, Event, Json


async def detailed_call_json(loader: Loader, call: Call) -> Json:
    """What a call in flight or a run without content lacks is null."""
    detail = await loader.document(call.detail) if call.detail else {}
    kept = ("words", "thinking", "tool_calls", "stop", "prices", "makeup", "diagnostics")
    return call_json(call) | {
        "started": timestamp(call.started_at),
        "cache_share": call.tokens.cache_share,
        "usage": detail.get("response", {}).get("usage"),
        **{key: detail.get(key) for key in kept},
    }


async def action_json(loader: Loader, action: Action) -> Json:
    return {
        "call": action.call,
        "name": action.name,
        "arguments": action.arguments,
        "state": action.state,
        "seconds": round(action.seconds, 3),
        "url": action.url,
        "title": action.title,
        "text": action.text and await loader.document(action.text),
        "has_screenshot": action.screenshot is not None,
    }


def event_json(event: Event) -> Json:
    return {"call": event.call, "at": timestamp(event.at), "kind": event.kind, "text": event.text}
