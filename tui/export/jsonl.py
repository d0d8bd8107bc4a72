"""JSON Lines: each run, then its calls, actions and events in the order that they came."""

import json
from typing import TextIO

from agent_core.runs.summary import timestamp
from agent_core.runs.transcript import action_json, detailed_call_json, event_json
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Json
from tui.export.selection import Selection, scored_runs


async def write_lines(database: Database, selection: Selection, out: TextIO) -> None:
    def write(kind: str, fields: Json) -> None:
        out.write(json.dumps({"type": kind} | fields) + "\n")

    if study := selection.study:
        simulated = any(run.simulated for run in selection.runs)
        head = {"id": study.id, "name": study.name, "started": timestamp(study.created_at)}
        write("study", head | {"simulated": simulated, "settings": study.definition["settings"]})
    for run in await scored_runs(database, selection):
        write("run", run)
        owner = {"run": run["id"], "simulated": run["simulated"]}
        for kind, fields in await _steps(database, selection, run["id"]):
            write(kind, owner | fields)


async def _steps(database: Database, selection: Selection, run_id: str) -> list[tuple[str, Json]]:
    loader, calls = Loader(database), await queries.calls(database, run_id)
    left_out = {call.n for call in calls if not selection.holds(call)}
    # What came before the first call goes with it.
    actions = [one for one in await queries.actions(database, run_id) if max(1, one.call) not in left_out]
    events = [one for one in await queries.events(database, run_id) if max(1, one.call) not in left_out]
    steps = [("call", await detailed_call_json(loader, call)) for call in calls if call.n not in left_out]
    steps += [("action", await action_json(loader, action)) for action in actions]
    steps += [("event", event_json(event)) for event in events]
    return sorted(steps, key=lambda step: step[1]["n" if step[0] == "call" else "call"])
