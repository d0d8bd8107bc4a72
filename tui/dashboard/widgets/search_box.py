"""A line in which runs are searched for as one types."""

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Input, Static

from agent_core.analysis.search import read_search
from agent_core.errors import SetupError
from storage.database import StorageError
from storage.filters import RunFilter
from tui.dashboard.labels import styled
from tui.dashboard.store import RunStore
from tui.dashboard.theme import WARNING

_HINT = "/ search:  words  model:haiku  status:failed  tag:team=ops  cost>0.5  since:7d"


class SearchBox(Vertical):
    """While its text has an error, it says so, and the last good search stands."""

    @dataclass
    class Changed(Message):
        wanted: RunFilter

    def __init__(self, store: RunStore) -> None:
        super().__init__()
        self._store = store
        self._wanted = RunFilter()
        self.field = Input(placeholder=_HINT, compact=True, id="search")
        self._error = Static(id="search-error")

    def compose(self) -> ComposeResult:
        yield from (self.field, self._error)

    async def on_input_changed(self, event: Input.Changed) -> None:
        try:
            wanted = await read_search(self._store.database, event.value, self._store.now())
        except (SetupError, StorageError) as error:
            self._error.update(styled(str(error), WARNING))
            self._error.display = True
            return
        self._error.display = False
        if wanted != self._wanted:
            self._wanted = wanted
            self.post_message(self.Changed(wanted))
