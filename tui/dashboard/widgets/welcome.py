"""What the live view says when it has no run to show."""

from rich.text import Text
from textual.widgets import Static

from storage import queries
from storage.filters import RunFilter
from storage.records import Run
from tui.dashboard import labels
from tui.dashboard.labels import joined, left_and_right, plural, styled
from tui.dashboard.store import RunStore
from tui.dashboard.theme import ACCENT, MUTED
from tui.dashboard.widgets.bars import sums
from tui.dashboard.widgets.columns import cost_cell
from tui.text import one_line

WIDTH = 74
LATEST_RUNS = 5
WEEK = 7 * 86_400


class Welcome(Static):
    def __init__(self, store: RunStore) -> None:
        super().__init__(id="welcome")
        self._store = store

    async def load(self) -> None:
        database = self._store.database
        latest = await queries.search_runs(database, limit=LATEST_RUNS)
        week = await queries.totals(database, RunFilter(since=self._store.now() - WEEK))
        offers = {"d": "watch the demo: simulated, no key needed", "n": "start a run"}
        if latest:
            offers = {"h": "browse past runs"} | ({} if database.read_only else offers)
        elif database.read_only:
            offers = {}
        lines = [styled("Nothing is running", "bold"), Text()]
        if latest:
            started = plural(sum(total.runs for total in week), "run")
            lines += [styled(f"The last 7 days: {started}", MUTED), *([sums(week, WIDTH)] if week else [])]
            lines += [Text(), styled("The latest past runs", MUTED), *map(_line, latest), Text()]
        lines += [Text.assemble((f"{key}  ", f"bold {ACCENT}"), text) for key, text in offers.items()]
        lines += [Text(), styled("Runs started in another terminal appear here by themselves.", MUTED)]
        width = max(line.cell_len for line in lines)
        for line in lines:  # of one width, so that they are centred as a block
            line.truncate(width, pad=True)
        self.update(Text("\n").join(lines))


def _line(run: Run) -> Text:
    status = labels.status(run)
    status.truncate(13, pad=True)
    started = styled(labels.local_time(run.created_at, "%b %d %H:%M"), MUTED)
    return left_and_right(joined(started, status, one_line(run.task), gap="  "), cost_cell(run), WIDTH)
