"""The forms that start, restart and steer runs."""

import json
from collections.abc import Awaitable, Callable, Sequence

from rich.text import Text

from agent_core.errors import SetupError
from agent_core.runs.limit_values import parse_limit
from policies.presets import WELL_KNOWN
from storage import controls
from storage.database import Database
from storage.records import Run
from tui.dashboard import labels
from tui.dashboard.labels import styled
from tui.dashboard.screens.dialogs import Field, Form
from tui.dashboard.theme import MUTED, WARNING
from tui.text import count, duration, one_line

LONGEST_NOTE = 10_000
MODELS = ("anthropic:claude-sonnet-5-6", "openai:gpt-6.1-sol")
_POLICY_HINT = "auto, tail, keep-all, batch-N:M, history-only, baseline"
_LIMITS = {  # name: label, flag
    "steps": ("Steps", "max-steps"),
    "cost": ("Dollars", "max-cost"),
    "tokens": ("Tokens", "max-tokens"),
    "seconds": ("Seconds", "max-time"),
}

Start = Callable[[Sequence[str]], Awaitable[None]]


def about(run: Run) -> list[Text]:
    """Names a run beyond doubt, at the head of a dialog."""
    spent = labels.figure(labels.cost(run), "simulated" if run.simulated else "spent", "")
    progress = labels.joined(labels.status(run), labels.plural(run.calls, "call"), spent)
    return [labels.name(run), styled(one_line(run.task, 130), MUTED), progress]


def _flags(values: dict[str, str]) -> list[str]:
    return [part for name, value in values.items() if value for part in (f"--{name}", value)]


def new_run(like: Run | None, start: Start) -> Form:
    model = like.model if like and like.source == "agent" and not like.simulated else ""
    fields = [
        Field("task", "Task", placeholder="What should the agent find or do?"),
        Field("url", "Start URL", placeholder="optional"),
        Field("model", "Model", model, f"PROVIDER:NAME, such as {MODELS[0]}", MODELS),
        Field("policy", "Policy", placeholder=_POLICY_HINT, suggestions=WELL_KNOWN),
        Field("max-cost", "Max dollars", placeholder="optional"),
        Field("max-steps", "Max steps", placeholder="optional"),
        Field("base-url", "Base URL", placeholder="optional: a gateway or a local server"),
    ]

    async def submit(values: dict[str, str]) -> None:
        if not (task := values.pop("task")):
            raise SetupError("the task is empty: say what the agent should do")
        await start(["run", *_flags(values), "--", task])

    return Form("New run", [], fields, "start", submit)


def rerun(run: Run, start: Start) -> Form:
    async def submit(values: dict[str, str]) -> None:
        await start(["rerun", run.id, "--policy", values["policy"] or run.policy])

    fields = [Field("policy", "Policy", run.policy, _POLICY_HINT, WELL_KNOWN)]
    lines = [*about(run), Text(), styled(_POLICY_HINT, MUTED)]
    return Form("Run again with another policy", lines, fields, "start", submit)


def another_model(current: str, choose: Callable[[str], Awaitable[None]]) -> Form:
    async def submit(values: dict[str, str]) -> None:
        await choose(values["model"])

    fields = [Field("model", "Model", current, "PROVIDER:NAME; empty for the run's own", MODELS)]
    return Form("Replay at another model's prices", [], fields, "replay", submit)


def _limit_fields(run: Run) -> list[Field]:
    fields = []
    for name, (label, _) in _LIMITS.items():
        limit = getattr(run.limits, name)
        value = "" if limit is None else str(limit).removesuffix(".0")
        fields.append(Field(name, label, value, "no limit" if limit is None else "unchanged"))
    return fields


def _changed(fields: list[Field], values: dict[str, str]) -> dict[str, str]:
    return {field.name: values[field.name] for field in fields if values[field.name] not in ("", field.value)}


def _used(run: Run, now: float) -> Text:
    return styled(f"{count(run.tokens.total)} tokens and {duration(run.elapsed(now))} so far", MUTED)


def resume(run: Run, now: float, start: Start) -> Form:
    fields = _limit_fields(run)

    async def submit(values: dict[str, str]) -> None:
        raised = {_LIMITS[name][1]: value for name, value in _changed(fields, values).items()}
        await start(["resume", run.id, *_flags(raised)])

    lines = [*about(run), _used(run, now)]
    if run.status == "limit":
        lines.append(styled(f"Raise the limit that stopped it: {run.reason}", WARNING))
    if countdown := labels.cache_countdown(run, now):
        lines.append(styled(countdown, WARNING))
    return Form("Resume", lines, fields, "resume", submit)


def limits(run: Run, now: float, database: Database) -> Form:
    fields = _limit_fields(run)

    async def submit(values: dict[str, str]) -> None:
        changed = {name: parse_limit(name, text) for name, text in _changed(fields, values).items()}
        if changed:
            await controls.send(database, run.id, "limits", json.dumps(changed, default=str))

    return Form("Limits", [*about(run), _used(run, now)], fields, "apply", submit)


def note(run: Run, database: Database) -> Form:
    async def submit(values: dict[str, str]) -> None:
        if not (text := values["note"]):
            raise SetupError("the note is empty")
        if len(text) > LONGEST_NOTE:
            raise SetupError(f"a note holds at most {LONGEST_NOTE:,} characters; this has {len(text):,}")
        await controls.send(database, run.id, "note", text)

    lines = [
        *about(run),
        Text(),
        styled("It joins the end of the next prompt, so the cache survives.", MUTED),
    ]
    return Form(
        "Note to the agent", lines, [Field("note", "Note")], "send", submit, "The note is on its way."
    )
