"""What was spent: a bar for each day, over a table by model, cause, day or tag."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import ClassVar

from rich.text import Text
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from agent_core.analysis.spend import Spend, spend_of
from storage.budget import start_of_day
from storage.filters import RunFilter
from storage.spend import Group, tag_keys
from tui.dashboard import charts, labels
from tui.dashboard.labels import figure, fitted, joined, styled
from tui.dashboard.screens.base import RunScreen
from tui.dashboard.screens.searching import SEARCH
from tui.dashboard.store import RunStore
from tui.dashboard.theme import MUTED, READ, WARNING, WRITE
from tui.dashboard.widgets.bars import KeyBar, TitleBar
from tui.dashboard.widgets.budget import BudgetLine
from tui.dashboard.widgets.lines import Drawing
from tui.dashboard.widgets.search_box import SearchBox
from tui.dashboard.widgets.table import Column, Table
from tui.report.spend import cost_words, group_name, group_title, notes, share_words, waste_words
from tui.text import plural

REFRESH_SECONDS = 5.0
RANGES = (30, 7, None)  # days, with today
FIGURES_WIDTH, BAR_WIDTH, BARS_FROM = 50, 24, 108  # in cells
NOTHING = Spend([], None, None)


class SpendScreen(RunScreen):
    AUTO_FOCUS = "Table"
    KEYS: ClassVar[list[Binding]] = [
        Binding("escape", "back", "back", tooltip="Back"),
        Binding("g", "group", "group", tooltip="Group by model, cause, day or a tag"),
        Binding("d", "dates", "dates", tooltip="30 days, 7 days or all time"),
        SEARCH,
        Binding("s", "simulated", "simulated", tooltip="Switch between real and simulated runs"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS, Binding("down", "leave_search")]
    selected = None

    def __init__(self, store: RunStore) -> None:
        super().__init__(store)
        self._by = "model"
        self._days: int | None = RANGES[0]
        self._groupings = ["model", "cause", "day"]
        self._simulated: bool | None = None  # None: real runs, if there are any
        self._searched = RunFilter()
        self._spend = self._by_day = NOTHING
        self._is_loading = self._is_stale = False
        self._search = SearchBox(store)
        self._table: Table[Group] = Table([], lambda group: group.name)
        self._chart = Drawing(self._draw_days, "By day", id="days")
        self._notes = Drawing(lambda *_: self._note_lines(), id="spend-notes")
        self._lines = (
            TitleBar(store, self._heading),
            Drawing(self._draw_total, id="spend-total"),
            self._notes,
            KeyBar(self.usable_keys),
        )

    def compose(self) -> ComposeResult:
        title, total, notes, keys = self._lines
        budget = BudgetLine(self.store.database)
        yield from (title, total, budget, self._search, self._chart, self._table, notes, keys)

    def on_mount(self) -> None:
        plain = self.app.no_color
        used, lost = (charts.swatch(colour, plain) for colour in (READ, WRITE))
        self._chart.border_subtitle = Text.assemble(used, " spent  ", lost, " of that, lost to misses")
        self._reload()
        self.set_interval(REFRESH_SECONDS, lambda: self._reload() if self.is_active else None)

    @property
    def _wanted(self) -> RunFilter:
        """Dates in the search stand in place of the range."""
        if self._days is None or self._has_own_dates:
            return self._searched
        first = start_of_day(self.store.now()) - timedelta(self._days - 1)
        return replace(self._searched, since=first.timestamp())

    @property
    def _has_own_dates(self) -> bool:
        return (self._searched.since, self._searched.until) != (None, None)

    def _reload(self) -> None:
        self._is_stale = True
        if not self._is_loading:
            self._is_loading = True
            self.attempt(self._load())

    async def _load(self) -> None:
        try:
            while self._is_stale and self.is_attached:
                self._is_stale = False
                await self._load_once(self._wanted, self._by, self._simulated)
        finally:
            self._is_loading = False

    async def _load_once(self, wanted: RunFilter, by: str, simulated: bool | None) -> None:
        database = self.store.database
        by_day = await spend_of(database, wanted, "day", simulated=bool(simulated))
        if simulated is None and by_day.left_out and not by_day.total:
            simulated, by_day = True, await spend_of(database, wanted, "day", simulated=True)
        spend = by_day if by == "day" else await spend_of(database, wanted, by, simulated=bool(simulated))
        self._groupings[3:] = [f"tag:{key}" for key in await tag_keys(database)]
        self._spend, self._by_day = spend, by_day
        if self.is_attached:
            self._table.empty = "No simulated call matches." if simulated else "No call matches."
            self._notes.styles.height = len(self._note_lines())
            self._table.columns = _columns(spend, by, self.app.size.width)
            self._table.show(spend.groups[::-1] if by == "day" else spend.groups)
            self._chart.redraw()
            self.redraw()

    def on_resize(self) -> None:
        if self._spend.groups:
            self._reload()

    def redraw(self) -> None:
        for line in self._lines:
            line.redraw()

    def _heading(self) -> Text:
        dates = "the dates searched" if self._has_own_dates else f"{self._days or 'all'} days"
        return joined(styled("Spend", "bold"), styled(dates, MUTED), styled(f"by {self._by}", MUTED))

    def _draw_total(self, width: int, _: int) -> list[Text]:
        if not (total := self._spend.total):
            return []
        line = fitted(
            width,
            figure(cost_words(total), "simulated" if total.simulated else "spent"),
            figure(waste_words(total), "lost to misses", f"bold {WARNING}" if total.known_waste else "bold"),
            styled(plural(total.runs, "run"), MUTED),
            styled(plural(total.calls, "call"), MUTED),
        )
        return [line]

    def _note_lines(self) -> list[Text]:
        return [styled(note, MUTED) for note in notes(self._spend, "s shows those.")]

    def _draw_days(self, width: int, height: int) -> list[Text]:
        groups = {date.fromisoformat(group.name): group for group in self._by_day.groups if group.name}
        if not groups:
            return []
        first, last = min(groups), max(groups)
        if self._days and not self._has_own_dates:
            last = max(last, datetime.fromtimestamp(self.store.now()).date())
            first = last - timedelta(self._days - 1)
        days = [first + timedelta(n) for n in range((last - first).days + 1)]
        bars = [
            charts.DayBar(day, one.known_cost, one.known_waste)
            if (one := groups.get(day))
            else charts.DayBar(day)
            for day in days
        ]
        return charts.day_bars(bars, width, height, plain=self.app.no_color)

    def on_search_box_changed(self, event: SearchBox.Changed) -> None:
        self._searched = event.wanted
        self._reload()

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def action_search(self) -> None:
        if self.focused is self._search.field:
            raise SkipAction  # there, a slash is text
        self.set_focus(self._search.field)

    def action_leave_search(self) -> None:
        self.set_focus(self._table)

    def action_back(self) -> None:
        if self.focused is self._search.field:
            self._search.field.clear()
            self.action_leave_search()
        else:
            self.dismiss()

    def action_group(self) -> None:
        later = self._groupings[self._groupings.index(self._by) + 1 :] if self._by in self._groupings else []
        self._by = (later or self._groupings)[0]
        self._reload()

    def action_dates(self) -> None:
        self._days = RANGES[(RANGES.index(self._days) + 1) % len(RANGES)]
        self._reload()

    def action_simulated(self) -> None:
        total = self._spend.total
        self._simulated = not (total.simulated if total else self._simulated)
        self._reload()


def _columns(spend: Spend, by: str, width: int) -> list[Column[Group]]:
    dearest = max((group.known_cost for group in spend.groups), default=0) or 1
    widest = max((len(group_name(group, by)) for group in spend.groups), default=0)
    room = max(10, width - FIGURES_WIDTH - (BAR_WIDTH + 2) * (width >= BARS_FROM))
    return [
        Column(group_title(by), min(room, max(10, widest)), lambda group: group_name(group, by)),
        Column("runs", 6, lambda group: f"{group.runs:,}", right=True),
        Column("calls", 7, lambda group: f"{group.calls:,}", right=True),
        Column("cost", 11, cost_words, right=True),
        Column("lost", 9, waste_words, right=True),
        Column("share", 5, lambda group: share_words(group, spend.total), right=True),
        Column(
            "",
            BAR_WIDTH,
            lambda group: labels.bar(float(group.known_cost / dearest), BAR_WIDTH, READ),
            needs=BARS_FROM,
        ),
    ]
