"""CSV: one row a call, each with its run's settings, so that a pivot table needs no join."""

import json
from collections import defaultdict
from typing import Any, TextIO

from agent_core.runs.transcript import detailed_call_json
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Action, Json
from tui.export.selection import Selection, scored_runs
from tui.spreadsheet import write_csv

_OF_RUN = ("run", "model", "policy", "status", "simulated")
_OF_STUDY = ("label", "budget", "repeat", "counted", "facts_found", "facts_total")
_OF_CALL = (
    *("call", "started", "kind", "state", "uncached", "cache_read", "cache_write", "output", "cache_share"),
    *("cost_usd", "estimated", "seconds", "pruned", "miss", "miss_where", "wasted_usd", "error"),
    *("words", "actions", "url", "title"),
)


async def write_table(database: Database, selection: Selection, out: TextIO) -> None:
    header = (*_OF_RUN, *(_OF_STUDY if selection.study else ()), *_OF_CALL, "tags")
    rows: list[list[Any]] = []
    for run in await scored_runs(database, selection):
        score = run.get("score") or {}
        shared = {name: run.get(name) for name in (*_OF_RUN, *_OF_STUDY)}
        shared |= {"run": run["id"], "facts_found": score.get("found"), "facts_total": score.get("total")}
        shared["tags"] = json.dumps(run["tags"], ensure_ascii=False) if run["tags"] else None
        for call in await _calls(database, selection, run["id"]) or [
            {}
        ]:  # a run with no call still has a row
            fields = call | shared | {"model": call.get("model") or run["model"]}
            rows.append([fields.get(name) for name in header])
    write_csv(out, header, rows)


async def _calls(database: Database, selection: Selection, run_id: str) -> list[Json]:
    loader, actions = Loader(database), defaultdict[int, list[Action]](list)
    for action in await queries.actions(database, run_id):
        actions[action.call].append(action)
    calls = filter(selection.holds, await queries.calls(database, run_id))
    return [_flat(await detailed_call_json(loader, call), actions[call.n]) for call in calls]


def _flat(call: Json, actions: list[Action]) -> Json:
    miss = call["miss"] or {}
    return {
        **call,
        **call["tokens"],
        "call": call["n"],
        "pruned": call["pruned"] and call["pruned"]["reason"],
        "miss": miss.get("cause"),
        "miss_where": miss.get("where"),
        "wasted_usd": miss.get("wasted_usd"),
        "actions": "; ".join(f"{tool['name']} {tool['arguments']}" for tool in call["tool_calls"] or ()),
        "url": actions[-1].url if actions else None,
        "title": actions[-1].title if actions else None,
    }
