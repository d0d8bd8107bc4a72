"""What every screen with a selected run can do to it."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.screen import Screen

from agent_core.errors import SetupError
from storage import controls
from storage.database import StorageError
from storage.records import ControlKind, Run
from tui import launch
from tui.dashboard import labels
from tui.dashboard.labels import styled
from tui.dashboard.screens import forms
from tui.dashboard.screens.approval import ApprovalDialog
from tui.dashboard.screens.dialogs import Question
from tui.dashboard.store import RunStore
from tui.dashboard.theme import MUTED, WARNING
from tui.text import clean

DIALOG_WIDTH = 70
RESUMABLE = ("interrupted", "killed", "limit", "failed")
_NEED_A_RUN = {"kill", "pause", "limits", "note", "rerun", "resume", "inspect", "study", "app.table"}
_NEED_IT_LIVE = {"kill", "pause", "limits", "note"}
_NEED_OUR_AGENT = {"pause", "note", "rerun", "resume"}
_CHANGE_THE_RECORD = _NEED_IT_LIVE | _NEED_OUR_AGENT | {"kill_all", "new_run", "demo", "delete"}

# A binding's description is its word in the key bar; its tooltip, its line in the help and the palette.
CONTROLS = [
    Binding("k", "kill", "kill", tooltip="Kill the run, even in mid-call"),
    Binding("p", "pause", "pause", tooltip="Pause, continue, or approve"),
    Binding("l", "limits", "limits", tooltip="Change the run's limits"),
    Binding("m", "note", "note", tooltip="Send the agent a note"),
    Binding("u", "resume", "resume", tooltip="Resume a run that stopped"),
    Binding("r", "rerun", "rerun", tooltip="Run again with another policy"),
    Binding("s", "study", "study", tooltip="Open the report of the run's study"),
    Binding("T", "app.table", "table", tooltip="Open the table that the run collected"),
    Binding("n", "new_run", "new", tooltip="Start a new run"),
    Binding("K", "kill_all", "kill all", tooltip="Kill every live run, or those found"),
]


class RunScreen(Screen[None]):
    KEYS: ClassVar[list[Binding]] = []  # the screen's own, in the order of the key bar
    BINDINGS: ClassVar[list[BindingType]] = [*CONTROLS]

    def __init__(self, store: RunStore) -> None:
        super().__init__()
        self.store = store
        self.is_ready = False

    @property
    def selected(self) -> Run | None:
        raise NotImplementedError

    def redraw(self) -> None:
        """Called when the record changes, and every second for the clocks."""
        raise NotImplementedError

    def on_screen_resume(self) -> None:
        self.is_ready = True
        self.redraw()

    def why_unavailable(self, action: str) -> str | None:
        """Why an action cannot be taken just now. The app asks before it runs any."""
        run = self.selected
        if action in _CHANGE_THE_RECORD and self.store.database.read_only:
            return "This file is open read-only."
        if action == "kill_all" and not self.store.live_runs:
            return "No run is live."
        if run is None:
            return "No run is selected." if action in _NEED_A_RUN else None
        if action in _NEED_IT_LIVE and not (run.can_be_killed if action == "kill" else run.is_live):
            return f"This run has ended: its status is {run.status}."
        if action in _NEED_OUR_AGENT and run.source == "proxy":
            return "A proxied run belongs to its own agent: it takes only kill and limits."
        if action == "resume" and run.status not in RESUMABLE:
            return f"This run is {run.status}, so there is nothing to resume."
        if action == "study" and not run.study_id:
            return "This run is not part of a study."
        if action == "app.table" and not run.table_rows:
            return "This run has collected no table."
        return None

    def usable_keys(self) -> Iterator[Binding]:
        run = self.selected
        is_paused = run is not None and run.status == "paused"
        going_on = "approve…" if run and run.approval else "continue"
        # A narrow key bar has room for only the first few.
        for key in sorted(self.KEYS, key=lambda key: not (is_paused and key.action == "pause")):
            if not self.why_unavailable(key.action):
                is_continue = is_paused and key.action == "pause"
                yield Binding(key.key, key.action, going_on, tooltip=key.tooltip) if is_continue else key

    def say(self, text: str) -> None:
        self.app.notify(clean(text), markup=False, timeout=3)

    def attempt(self, work: Awaitable[object]) -> None:
        """Do something in the background; a failure is shown, and is not fatal."""

        async def guarded() -> None:
            try:
                await work
            except (SetupError, StorageError) as error:
                self.app.notify(clean(str(error)), severity="error", markup=False, timeout=10)

        self.app.run_worker(guarded())

    def confirm(self, title: str, lines: Sequence[Text], verb: str, then: Callable[[], None]) -> None:
        self.app.push_screen(Question(title, lines, {"y": verb}), lambda key: then() if key else None)

    def send(self, runs: Sequence[Run], kind: ControlKind) -> None:
        self.attempt(send_all(self.store, runs, kind))

    async def start(self, arguments: Sequence[str]) -> None:
        try:
            run_ids = await launch.start_runner(self.store.database.path, arguments)
        except OSError as error:
            raise SetupError(f"the runner cannot be started: {error.strerror}") from error
        self.store.started_here.update(run_ids)
        self.say(f"Started {', '.join(run_ids)}.")

    def action_kill(self) -> None:
        if run := self.selected:
            lines = [*forms.about(run), *labels.alerts(run, self.store.now())]
            self.confirm("Kill this run?", lines, "kill", lambda: self.send([run], "kill"))

    def action_kill_all(self) -> None:
        self.confirm_killing(self.store.live_runs)

    def confirm_killing(self, runs: Sequence[Run], which: str = "") -> None:
        title = f"Kill {labels.plural(len(runs), 'live run')}{which}?"
        self.confirm(title, run_lines(runs), "kill all", lambda: self.send(runs, "kill"))

    def action_pause(self) -> None:
        if not (run := self.selected):
            return
        now = self.store.now()
        if run.approval:
            self.app.push_screen(ApprovalDialog(self.store, run, run.approval))
        elif run.status == "paused":
            self.send([run], "continue")
        elif (run.cache_expires_at or 0) > now:
            warning = f"Its {labels.cache_countdown(run, now)}. Continue later than that, and the next call"
            lines = [
                *forms.about(run),
                Text(),
                styled(f"{warning} pays for the whole prompt again.", WARNING),
            ]
            self.confirm("Pause this run?", lines, "pause", lambda: self._pause(run))
        else:
            self._pause(run)

    def _pause(self, run: Run) -> None:
        self.send([run], "pause")
        self.say(f"{run.id} pauses once its current call or action ends.")

    def action_limits(self) -> None:
        if run := self.selected:
            self.app.push_screen(forms.limits(run, self.store.now(), self.store.database))

    def action_note(self) -> None:
        if run := self.selected:
            self.app.push_screen(forms.note(run, self.store.database))

    def action_rerun(self) -> None:
        if run := self.selected:
            self.app.push_screen(forms.rerun(run, self.start))

    def action_resume(self) -> None:
        if run := self.selected:
            self.app.push_screen(forms.resume(run, self.store.now(), self.start))

    def action_new_run(self) -> None:
        self.app.push_screen(forms.new_run(self.selected, self.start))

    def action_study(self) -> None:
        if (run := self.selected) and run.study_id:
            from tui.dashboard.screens.study_report import (
                StudyReportScreen,  # late: it brings in the whole agent
            )

            self.app.push_screen(StudyReportScreen(self.store.database, run.study_id))

    def action_sideways(self, by: int) -> None:
        """Left and right in a table."""


async def send_all(store: RunStore, runs: Sequence[Run], kind: ControlKind) -> None:
    # Last first: a queued run must be told before the one ahead of it frees a place.
    for run in reversed(runs):
        await controls.send(store.database, run.id, kind)


def run_lines(runs: Sequence[Run], most: int = 6) -> list[Text]:
    lines = [_run_line(run) for run in runs[:most]]
    return lines + ([styled(f"and {len(runs) - most} more", MUTED)] if runs[most:] else [])


def _run_line(run: Run) -> Text:
    line = labels.joined(styled(run.id, MUTED), styled(labels.policy(run), "bold"), run.task)
    line.truncate(DIALOG_WIDTH, overflow="ellipsis")
    return line
