"""All that is known of one call."""

from itertools import takewhile

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from agent_core.analysis.prompts import Prompts
from agent_core.errors import SetupError
from storage import queries
from storage.database import Database, StorageError
from storage.documents import Loader
from storage.records import Action, Call, Run
from tui.dashboard import details
from tui.dashboard.labels import joined, styled
from tui.dashboard.store import Trace
from tui.dashboard.theme import BAD, MUTED
from tui.dashboard.widgets.bars import hint
from tui.dashboard.widgets.screenshot import Screenshot


class CallDetail(VerticalScroll):
    def __init__(self, database: Database) -> None:
        super().__init__(classes="framed")
        self._database = database
        self._summary, self._preview, self._page = Static(), Screenshot(), Static()
        self._shown: tuple[Call | None, list[Action], bool] | None = None
        self.jpeg: bytes | None = None

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._preview, self._page)

    async def show(self, trace: Trace, call: Call | None) -> None:
        """With no call, shows the opening page."""
        run = trace.run
        try:
            actions = await queries.actions(self._database, run.id, call.n if call else 0)
            if (call, actions, _is_acting(run, call)) != self._shown:
                await self._load(trace, call, actions)
        except StorageError as error:
            self._shown = None
            self._fill(styled(str(error), BAD), None, Text())

    async def _load(self, trace: Trace, call: Call | None, actions: list[Action]) -> None:
        run, loader = trace.run, Loader(self._database)
        detail = await loader.document(call.detail) if call and call.detail else {}
        results = [details.literal_text(await loader.document(a.text)) for a in actions if a.text]
        told = "The model was told"
        if call and run.source == "proxy":
            told, results = "The prompt ends with", await self._prompt_end(trace, call)
        # A call that took no picture was looking at the one before it.
        shot = await queries.last_screenshot(self._database, run.id, call.n if call else 0)
        jpeg = await loader.blob(shot.screenshot) if shot and shot.screenshot else None

        is_acting = _is_acting(run, call)
        summary = (
            details.call_summary(call, detail, actions, is_acting) if call else styled("No call yet.", MUTED)
        )
        self._fill(
            details.page([summary], _caption(shot, call) if shot else []),
            jpeg,
            details.page([Text(), details.heading(told), *results] if results else []),
        )
        before = self._shown[0] if self._shown else None
        if not (before and call and before.n == call.n):
            self.border_title = f"Call {call.n}" if call else "Opening page"
            self.scroll_home(animate=False)
        self._shown = call, actions, is_acting

    async def _prompt_end(self, trace: Trace, call: Call) -> list[Text]:
        """A proxied agent's tool results show only in its next request, after the model's last reply."""
        try:
            recorded = await Prompts(self._database, trace.run, trace.calls).recorded(call)
        except SetupError:  # the prompt's own screen says why
            return []
        messages = [block for block in recorded.prompt.blocks if block.section == "messages"]
        newest = list(takewhile(lambda block: block.role != "assistant", reversed(messages)))[::-1]
        text = "\n\n".join(block.text for block in newest)
        return [details.literal_text(text), hint("enter", "shows the whole prompt")] if text else []

    def _fill(self, summary: Text, jpeg: bytes | None, page: Text) -> None:
        self._summary.update(summary)
        self._page.update(page)
        if jpeg != self.jpeg:
            self.jpeg = jpeg
            self._preview.show(jpeg)


def _is_acting(run: Run, call: Call | None) -> bool:
    """Whether an action of this call that has no outcome may still get one."""
    return run.is_live and call is not None and call.n == run.calls


def _caption(shot: Action, call: Call | None) -> list[Text]:
    when = "The page afterwards" if call and shot.call == call.n else "The page last seen"
    title = joined(details.heading(when), hint("o", "opens the screenshot"))
    return [title, joined(shot.title, styled(shot.url, MUTED))]
