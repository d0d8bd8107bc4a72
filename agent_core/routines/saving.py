"""From a finished run's record to a routine."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent_core.errors import SetupError
from agent_core.routines.detours import without_detours
from agent_core.routines.lists import with_whole_lists
from agent_core.routines.moves import Move, read_moves
from agent_core.routines.parameters import fixed_addresses
from agent_core.routines.placeholders import escaped
from agent_core.routines.routine import MAX_STEPS, SETTINGS, Routine
from agent_core.routines.single_pages import with_pages_as_reached
from agent_core.routines.templates import Template
from agent_core.routines.writing import write_routine
from agent_core.runs.spec import RunSpec
from storage import queries
from storage.database import Database
from storage.records import Action, Json, Run

_PASSWORD = re.compile(r"pass(word|code|phrase)|(^|_)(pin|secret|token|api_key)(_|$)")


@dataclass(frozen=True)
class Saved:
    routine: Routine
    notes: list[str]
    """What the user should know before trusting it."""


async def save_run(database: Database, run_id: str, path: Path) -> Saved:
    run = await queries.find_run(database, run_id)
    # A follow-up goes on from the pages of the runs before it.
    earlier = [await queries.find_run(database, each) for each in run.spec.get("follows", ())]
    actions = [action for each in (*earlier, run) for action in await queries.actions(database, each.id)]
    saved = routine_from(replace(run, task="\n".join(each.task for each in (*earlier, run))), actions)
    write_routine(saved.routine, path)
    return saved


def routine_from(run: Run, actions: Sequence[Action]) -> Saved:
    """Nothing of the answer or the table goes into it."""
    _require_finished(run)
    spec = RunSpec.from_json(run.spec)
    earlier: Json = spec.routine["file"] if spec.routine else {}
    notes = ["The run ended at a limit, so its steps may not do the whole task."] * (run.status == "limit")
    rows = run.table_rows or []

    moves = with_pages_as_reached(read_moves(actions, earlier.get("step", []), notes))
    kept = without_detours(moves, [str(row["url"]) for row in rows])
    if left_out := [
        move for move in moves if move.kind == "away" and not any(move.step is m.step for m in kept)
    ]:
        addresses = list(dict.fromkeys(move.address for move in left_out))
        more = f" and {len(addresses) - 5} more" * (len(addresses) > 5)
        notes.append(f"Left out, since they were only looked at: {', '.join(addresses[:5])}{more}")
    kept = _without_idle_looks(
        with_whole_lists(kept), {cell for row in rows for cell in row.values() if cell}
    )
    if len(kept) > MAX_STEPS:
        raise SetupError(f"run {run.id} has {len(kept):,} steps, and a routine holds at most {MAX_STEPS:,}")

    if len(kept) < (count := len(earlier.get("step", ()))):
        notes.append(f"The routine that it replayed had {count} steps: check that the model did them all.")

    secrets = [secret.partition("@")[0] for secret in spec.secrets]
    template = Template(run.task, spec.url, secrets, spec.routine["values"] if spec.routine else {})
    steps = [template.step(move) for move in kept]
    routine = Routine.model_validate(
        _settings(spec, secrets)
        | {key: earlier[key] for key in ("url",) if key in earlier}
        | {
            "task": earlier["task"] if "task" in earlier and not spec.follows else template.text(run.task),
            "step": steps,
        }
        | {"parameters": earlier.get("parameters", {}) | template.added}
    )
    return Saved(routine, list(dict.fromkeys(notes + _cautions(routine, run.task, template.added))))


def _require_finished(run: Run) -> None:
    if run.source == "proxy":
        raise SetupError(f"run {run.id} came through the proxy, which does not see what a browser does")
    if run.is_live:
        raise SetupError(f"run {run.id} is still {run.status}: save it when it has finished")
    if run.lacks_answer:
        raise SetupError(f"run {run.id} did not finish its task ({run.status}), so it would make no routine")


def _without_idle_looks(moves: Sequence[Move], cells: set[str]) -> list[Move]:
    """A look stays if it brought something into view, or waited for a text that is no value of that day."""
    kept = []
    for move in moves:
        text = move.step.get("text") if move.step["do"] == "wait" and not move.is_played else None
        if text and any(text.casefold() in cell.casefold() for cell in cells):
            move.step, text = {"do": "wait", "seconds": 2}, None
        # A button that shows on hover is in the text all along.
        reveals = move.step["do"] in ("hover", "tabs")
        if move.kind != "look" or text or reveals or move.changed_the_text:
            kept.append(move)
    return kept


def _settings(spec: RunSpec, secrets: list[str]) -> Json:
    settings = {name: value for name in SETTINGS if (value := getattr(spec, name))}
    if spec.answer_schema:
        settings["answer_schema"] = json.dumps(spec.answer_schema)
    if spec.sandbox is not None:
        return settings | {"sandbox": True}
    url = spec.url and escaped(spec.url, secrets)
    return settings | {"url": url}


def _cautions(routine: Routine, task: str, added: dict[str, str]) -> list[str]:
    notes, fixed = [], fixed_addresses(routine)
    for number, step in enumerate(routine.step, 1):
        for target in filter(None, (step.on, step.to)):
            if target.position:
                notes.append(f"Step {number} goes by position, since its element has identical twins.")
            if target.at and target.role.startswith("<"):
                notes.append(f"Step {number} goes by a point, and cannot check what is drawn there.")
        if step.may_fail:
            notes.append(f"Step {number} met with an error on the site. If it was a mistake, remove it.")
        if step.partial:
            notes.append(f"Step {number} reads its list only as far as it is shown, since the run did so.")
        if step.do == "collect" and step.addresses and not step.corrects:
            notes.append(f"Step {number} reads fixed addresses, since they were not a list of the page.")
        elif fixed.get(number):
            notes.append(f"Step {number} opens a fixed address, whatever the parameters are.")
    for name in filter(_PASSWORD.search, added):
        notes.append(f"The file holds the value of {name}. To keep it out, run the task with --secret.")
    if unasked := [name for name, value in added.items() if value.casefold() not in task.casefold()]:
        notes.append(
            f"The task does not give the value of {', '.join(unasked)}. If the model read it on a page, "
            "a replay will still enter that day's value."
        )
    if not any(step.do == "collect" for step in routine.step):
        notes.append("It collects no table, so only a replay with --model gives a result to read.")
    return notes
