"""A study's report: its conditions, and the calls of the selected one's typical run."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from agent_core.study.comparison import ConditionResult
from agent_core.study.results import Report, load_report
from storage.database import Database, StorageError
from tui.dashboard import charts
from tui.dashboard.labels import figure, fitted, joined, left_and_right, styled
from tui.dashboard.theme import ACCENT, BAD, MUTED, WARNING
from tui.dashboard.widgets.bars import KeyBar
from tui.dashboard.widgets.lines import Drawing, Lines
from tui.dashboard.widgets.table import Column, Table
from tui.report import commentary, figures
from tui.text import count, one_line


class StudyReportScreen(Screen[None]):
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "dismiss", "back", tooltip="Back"),
        Binding("b", "baseline", "baseline", tooltip="Take ratios to the selected condition"),
        Binding("x", "across", "across models", tooltip="Ratios within each model, or across models"),
        Binding("r", "reload", "reload", tooltip="Score the runs that have finished since"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    AUTO_FOCUS = "Table"
    DEFAULT_CSS = """
    StudyReportScreen #heading { height: 2; padding: 0 1; background: $surface; }
    StudyReportScreen #condition { height: 4; padding: 0 1; border-top: solid $foreground 25%; }
    StudyReportScreen #typical { height: 30%; min-height: 7; }
    StudyReportScreen #commentary { height: auto; max-height: 20%; padding: 0 1; }
    """

    def __init__(self, database: Database, study_id: str) -> None:
        super().__init__()
        self.report: Report | None = None
        self._database, self._study_id = database, study_id
        self._is_across = False
        self.table: Table[ConditionResult] = Table([], lambda outcome: outcome.condition, moved=self._redraw)
        self.table.empty = "Scoring the runs…"

    def compose(self) -> ComposeResult:
        yield Drawing(self._heading, id="heading")
        yield self.table
        yield Drawing(self._condition, id="condition")
        yield Drawing(self._typical, "Each call's prompt, in the run of median cost", id="typical")
        with VerticalScroll(id="commentary"):
            yield Static()
        yield KeyBar(lambda: self.KEYS)

    def on_mount(self) -> None:
        self.action_reload()

    def action_reload(self) -> None:
        self.run_worker(self._load(), exclusive=True)

    def action_baseline(self) -> None:
        if self.report and self.table.selected:
            self._show(self.report.against(self.table.selected.condition))

    def action_across(self) -> None:
        if self.report:
            self._is_across = not self._is_across
            self._show(self.report)

    async def _load(self) -> None:
        try:
            report = await load_report(self._database, self._study_id)
        except StorageError as error:
            self.table.empty = one_line(str(error))
            self.table.show([])
        else:
            self._show(report.against(self.report.baseline.condition) if self.report else report)

    def _show(self, report: Report) -> None:
        self.report = report
        self.table.columns = self._columns(report)
        self.table.show(report.outcomes)
        self._redraw()

    def _redraw(self) -> None:
        for widget in self.query(Lines):
            widget.redraw()
        if (report := self.report) and (outcome := self.table.selected):
            lines = [
                Text(commentary.verdict(report, report.by_model[outcome.condition.model])),
                *(Text.assemble((warning, WARNING)) for warning in commentary.warnings(report)),
                *(Text.assemble((line, MUTED)) for line in commentary.KEY),
            ]
            self.query_one("#commentary Static", Static).update(Text("\n").join(lines))
            self.query_one("#typical").border_subtitle = charts.legend(self.app.no_color)

    def _columns(self, report: Report) -> list[Column[ConditionResult]]:
        def middle(name: str) -> Callable[[ConditionResult], str]:
            return lambda outcome: figures.median(outcome, name)

        def ratio(name: str) -> Callable[[ConditionResult], str]:
            baseline = (lambda _: report.baseline) if self._is_across else report.own_baseline
            return lambda outcome: figures.against(baseline(outcome), outcome, name)

        def answered(outcome: ConditionResult) -> Text:
            return styled(figures.out_of_runs(outcome.answered, outcome), BAD if outcome.is_capped else "")

        return [
            Column(
                "model", 15, lambda o: o.condition.model.partition(":")[2] or o.condition.model, grows=True
            ),
            Column("policy", 12, lambda o: o.condition.policy),
            Column("budget", 6, lambda o: count(o.condition.budget), right=True),
            Column("answered", 8, answered, right=True),
            Column("score", 5, middle("found"), right=True),
            Column("cost", 8, middle("cost_usd"), right=True),
            Column("cheaper", 8, ratio("cost_usd"), right=True),
            Column("cached", 12, middle("cache_share"), right=True, needs=96),
            Column("calls", 5, middle("calls"), right=True, needs=104),
            Column("per correct", 12, figures.per_correct, right=True, needs=118),
            Column("time", 6, middle("seconds"), right=True, needs=126),
            Column("faster", 8, ratio("seconds"), right=True, needs=136),
        ]

    def _heading(self, width: int, height: int) -> list[Text]:
        title = Text.assemble(("cachewatch  ", f"bold {ACCENT}"))
        if (report := self.report) is None:
            return [title + styled("Study", "bold")]
        base = report.baseline.condition
        to = (
            f"across models, to {base}"
            if self._is_across
            else f"to each model's {base.policy}, {base.budget:,} characters"
        )
        title += joined(styled(one_line(report.study.name, 24), "bold"), styled(f"ratios {to}", MUTED))
        label = styled("simulated" if report.is_simulated else "", f"bold {WARNING}")
        return [left_and_right(title, label, width), styled(commentary.overview(report))]

    def _condition(self, width: int, height: int) -> list[Text]:
        if (outcome := self.table.selected) is None:
            return []

        def ranged(name: str, label: str) -> Text:
            span = figures.range_text(outcome, name)
            return figure(figures.median(outcome, name), f"({span}) {label}".removeprefix("() "))

        per_correct = figure(figures.per_correct(outcome), "per correct run") if outcome.correct else None
        trim = ranged("first_trim", "first trim") if outcome.spread("first_trim") else None
        return [
            fitted(width, ranged("cost_usd", "a run"), per_correct, figures.endings(outcome)),
            fitted(
                width, ranged("cache_share", "cached"), ranged("calls", "calls"), ranged("seconds", "time")
            ),
            fitted(
                width,
                ranged("found", "facts found"),
                ranged("seen", "seen"),
                ranged("kept", "in last request"),
                trim,
                ranged("revisits", "revisits"),
            ),
        ]

    def _typical(self, width: int, height: int) -> list[Text]:
        typical = self.table.selected.typical if self.table.selected else None
        return charts.prompt_bars(typical.calls, width, height, plain=self.app.no_color) if typical else []
