"""The dashboard. It reads the record and leaves controls in it; the runs live in other processes."""

import asyncio
import gc
import logging
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import WorkerFailed

from agent_core.log import log_path
from storage.database import StorageError, open_database
from tui.dashboard import theme
from tui.dashboard.labels import plural, styled
from tui.dashboard.screens.approval import ApprovalOpener
from tui.dashboard.screens.base import RunScreen, run_lines, send_all
from tui.dashboard.screens.collected import CollectedScreen
from tui.dashboard.screens.dialogs import Question
from tui.dashboard.screens.help import HelpScreen
from tui.dashboard.screens.live import LiveScreen
from tui.dashboard.store import RunStore
from tui.text import clean

POLL_SECONDS = 0.1
CLOCK_SECONDS = 1.0

EVERYWHERE = [
    Binding("question_mark", "help", tooltip="Help: every key and sign"),
    Binding("colon,ctrl+p", "command_palette", key_display=": ^p", tooltip="Command palette"),
    Binding("t", "light_or_dark", tooltip="Switch between light and dark"),
    Binding("q", "quit", tooltip="Quit; live runs can go on"),
]


class QuitQuestion(Question):
    pass


class Dashboard(App[None]):
    TITLE = "cachewatch"
    CSS_PATH = "dashboard.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [*EVERYWHERE, Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, store: RunStore) -> None:
        # With the terminal's own colours, NO_COLOR means none; otherwise Textual would paint in greys.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.store = store
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = theme.DARK_TERMINAL, theme.LIGHT_TERMINAL
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        if self.no_color:
            self.theme = "ansi-dark"
        elif "TEXTUAL_THEME" not in os.environ:
            self.theme = theme.DARK.name

    def get_default_screen(self) -> Screen[Any]:
        return LiveScreen(self.store)

    def on_mount(self) -> None:
        self.run_worker(self._follow(), name="follow")

    def _handle_exception(self, error: Exception) -> None:
        """Textual has no public hook for the errors that end an app."""
        cause = error.error if isinstance(error, WorkerFailed) else error
        logging.getLogger(__name__).error("the dashboard failed", exc_info=cause)
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual would print every local variable, and one may hold a key."""
        self.panic(Text(f"cachewatch: the dashboard failed, and any runs go on; see {log_path()}"))

    async def _follow(self) -> None:
        clock = asyncio.get_running_loop().time
        drawn_at, approvals = clock(), ApprovalOpener(self, self.store)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            problem = self.store.problem
            try:
                has_changed, self.store.problem = await self.store.poll(), None
            except StorageError as error:
                has_changed, self.store.problem = False, str(error)
            has_ticked = clock() - drawn_at >= CLOCK_SECONDS and self.store.live_runs
            if has_changed or has_ticked or problem != self.store.problem:
                drawn_at = clock()
                self._redraw()
            if self.is_running:
                approvals.check()

    def _redraw(self) -> None:
        screens = [screen for screen in self.screen_stack if isinstance(screen, RunScreen)]
        if screens and screens[-1].is_ready and self.is_running:
            screens[-1].redraw()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        keys = [(key, screen) for key in screen.usable_keys()] if isinstance(screen, RunScreen) else []
        for key, owner in (*keys, *((key, None) for key in EVERYWHERE if key.action != "command_palette")):
            run = partial(self.run_action, key.action, owner)
            yield SystemCommand(key.tooltip, f"key: {self.get_key_display(key)}".replace("[", r"\["), run)
        yield SystemCommand("Choose a theme", "", self.action_change_theme)

    async def run_action(self, action: Any, default_namespace: Any = None, namespaces: Any = None) -> bool:
        if isinstance(screen := default_namespace, RunScreen) and (reason := screen.why_unavailable(action)):
            screen.say(reason)
            return True
        return await super().run_action(action, default_namespace, namespaces)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(EVERYWHERE))

    def action_table(self) -> None:
        screen = self.screen
        if isinstance(screen, RunScreen) and screen.selected and not isinstance(screen, CollectedScreen):
            self.push_screen(CollectedScreen(self.store, screen.selected))

    def action_light_or_dark(self) -> None:
        if not self.no_color:
            self.theme = (theme.LIGHT if self.current_theme.dark else theme.DARK).name

    async def action_quit(self) -> None:
        runs, own = self.store.live_runs, self.store.own_live_runs
        if not runs or self.store.database.read_only:
            self.exit()
        elif not isinstance(self.screen, QuitQuestion):
            notes = ["Left running, they go on spending; cachewatch shows them again."]
            choices = {"s": "stop them"} if own else {}
            if len(own) < len(runs):
                notes.append("Runs started elsewhere go on. To kill one, stay and press k.")
                choices = {"s": f"stop the {len(own)} started here"} if own else {}
            question = QuitQuestion(
                f"Quit with {plural(len(runs), 'live run')}?",
                [*run_lines(runs), Text(), *(styled(note, theme.MUTED) for note in notes)],
                choices | {"l": "leave them running"},
                otherwise="stay",
            )
            self.push_screen(question, self._leave)

    async def _leave(self, choice: str | None) -> None:
        try:
            if choice == "s":
                await send_all(self.store, self.store.own_live_runs, "kill")
        except StorageError as error:
            self.notify(clean(f"The runs were not stopped: {error}"), severity="error", markup=False)
        else:
            if choice:
                self.exit()


def run_dashboard(
    path: Path, *, run_ids: Sequence[str] = (), read_only: bool = False, study_id: str | None = None
) -> None:
    """Show these runs, the live ones and any that start later, until the user quits."""

    async def show() -> None:
        async with open_database(path, read_only=read_only) as database:
            store = RunStore(database)
            await store.open(run_ids, study_id)
            app = Dashboard(store)
            await app.run_async()
            if app.return_code:
                raise SystemExit(app.return_code)

    # A key waits for any collection that it lands in, so young ones are kept short and full ones rare.
    gc.freeze()
    gc.set_threshold(2_000, 2, 200)
    asyncio.run(show())
