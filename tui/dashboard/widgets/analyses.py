"""The inspector's What if and Advice tabs. Each is worked out in the background, when it is opened."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from agent_core.analysis.advice import Advice, advise
from agent_core.analysis.whatif import ASSUMPTION, FOR_COMPARISON, Outcome, WhatIf, warning, what_if
from agent_core.errors import SetupError
from storage.database import Database, StorageError
from storage.records import Run
from tui.dashboard import labels
from tui.dashboard.details import heading, literal_text, page
from tui.dashboard.labels import figure, joined, plural, styled
from tui.dashboard.store import Trace
from tui.dashboard.theme import GOOD, MUTED, READ, WARNING
from tui.text import dollars

BAR_WIDTH = 24


class Analysis(Static):
    def __init__(self, database: Database, trace: Trace) -> None:
        super().__init__(styled("Working…", MUTED))
        self._database = database
        self._trace = trace
        self._asked_at: int | None = None  # the trace's version

    async def explain(self, run: Run) -> RenderableType:
        raise NotImplementedError

    def bring_up_to_date(self) -> None:
        if self._asked_at != self._trace.version:
            self._asked_at = self._trace.version
            self.run_worker(self._work(), exclusive=True)

    async def _work(self) -> None:
        try:
            self.update(await self.explain(self._trace.run))
        except (SetupError, StorageError) as error:
            self.update(literal_text(str(error), WARNING))


class AdvicePage(Analysis):
    async def explain(self, run: Run) -> RenderableType:
        return _advice(await advise(self._database, run), run)


class WhatIfPage(Analysis):
    model = ""  # whose prices apply; the run's own if empty

    async def explain(self, run: Run) -> RenderableType:
        return _comparison(await what_if(self._database, run, self.model or None), run)

    async def price_on(self, model: str) -> None:
        """Raises SetupError, and changes nothing, if the run cannot be replayed on that model."""
        run = self._trace.run
        found = await what_if(self._database, run, model or None)
        self.workers.cancel_node(self)
        self.model = model
        self.update(_comparison(found, run))


def _advice(found: Sequence[Advice], run: Run) -> Text:
    if not found and run.tokens.prompt and not run.tokens.cache_reported:
        return styled("No miss can be seen, since the server reported no cache counters.", WARNING)
    lost = "lost (simulated)" if run.simulated else "lost"
    entries = [
        [
            joined(
                styled(
                    f"{dollars(one.wasted)} {lost}" if one.wasted is not None else "cost unknown", WARNING
                ),
                styled(one.problem, "bold"),
                styled(plural(one.calls, "call"), MUTED),
            ),
            literal_text(one.fix),
        ]
        for one in found
    ]
    return page(*entries or [[styled("Nothing to fix: no call so far lost money to the cache.", MUTED)]])


def _comparison(found: WhatIf, run: Run) -> Group:
    best = found.recommended
    verdict = joined(
        heading(f"Recommended: {best.policy}", GOOD),
        f"--history-budget {best.budget}" if best.budget != found.budget else None,
        styled(dollars(best.cost, estimated=True), "bold"),
        styled(f"on {found.model}", MUTED),
    )
    if run.source == "proxy":
        verdict = styled(f"On {found.model}. {FOR_COMPARISON}", MUTED)
    how = "as proxied" if run.source == "proxy" else f"under {run.policy}"
    actual = joined(
        figure(dollars(found.actual, run.estimated), "simulated" if run.simulated else "spent"),
        styled(f"{how} on {labels.model_name(run)}", MUTED),
    )
    parts: list[RenderableType] = [verdict, actual, styled(ASSUMPTION, MUTED)]
    own = {one.policy: one.cost for one in found.outcomes if one.budget == found.budget}
    for budget, outcomes in groupby(found.outcomes, lambda one: one.budget):
        # Another budget is worth a row only where it changes something.
        if shown := [o for o in outcomes if budget == found.budget or o.cost != own[o.policy] or o is best]:
            title = f"With a history budget of {budget:,} characters"
            parts += Text(), heading(title), _table(shown, found, run.source != "proxy")
    return Group(*parts)


def _table(outcomes: list[Outcome], found: WhatIf, recommends: bool) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style=f"bold {MUTED}")
    table.add_column("  policy", min_width=14, no_wrap=True)
    for title in ("cost", "ratio", "cached", "prunes"):
        table.add_column(title, justify="right", min_width=7, no_wrap=True)
    highest = max(one.cost for one in found.outcomes) or 1
    for one in sorted(outcomes, key=lambda one: one.cost):
        is_best = recommends and one is found.recommended
        bar = labels.bar(float(one.cost / highest), BAR_WIDTH, GOOD if is_best else READ)
        table.add_row(
            Text.assemble("✓ " if is_best else "  ", styled(one.policy)),
            dollars(one.cost),
            labels.ratio(one.cost, found.actual),
            f"{one.cache_share:.0%}",
            str(one.prunes),
            styled(harm, WARNING) if (harm := warning(one)) else bar,
            style=f"bold {GOOD}" if is_best else "",
        )
    return table
