"""The columns of the live table, the history and a run's calls."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace

from rich.text import Text

from storage.queries import SortKey
from storage.records import Call, Limits, Run, Tokens
from tui.dashboard import charts, labels
from tui.dashboard.labels import styled
from tui.dashboard.store import Trace
from tui.dashboard.theme import ACCENT, MUTED, WARNING
from tui.dashboard.widgets.table import GAP, Column, Row
from tui.text import cache_share, count, dollars, duration, more_models

RECENT = 12  # calls in a row's small chart
NO_LIMITS = Limits()
Order = tuple[SortKey, bool]  # and whether it descends


def cost_cell(run: Run) -> Text:
    return Text.assemble(labels.cost(run), (" sim" if run.simulated else "", MUTED))


def _lost(run: Run) -> Text:
    return styled(dollars(run.wasted) if run.wasted else "", WARNING)


def _share(tokens: Tokens) -> Text:
    return styled(cache_share(tokens), MUTED if tokens.cache_share is None else "")


def _share_width(runs: list[Run]) -> int:
    return len("not reported") if any(r.tokens.prompt and not r.tokens.cache_reported for r in runs) else 5


def _widest(texts: Iterable[str], least: int, most: int) -> int:
    return min(most, max(least, *map(len, texts), 0))


def _run_columns(runs: list[Run], now: float) -> dict[str, Column[Run]]:
    def date(run: Run) -> Text:
        is_this_year = labels.local_time(run.created_at, "%Y") == labels.local_time(now, "%Y")
        return styled(labels.local_time(run.created_at, "%b %d %H:%M" if is_this_year else "%Y-%m-%d"), MUTED)

    def limit(run: Run) -> Text:
        gauge = labels.nearest_limit(run, now)
        if not gauge or not gauge.share:
            return Text()
        return Text.assemble(gauge.bar(5), (f" {gauge.share:4.0%} {gauge.label}", gauge.colour))

    # One run of each kind is enough to measure by.
    kinds = {(r.model, len(r.models) > 1, r.policy, r.spec.get("client"), r.status): r for r in runs}.values()
    columns: list[Column[Run]] = [
        Column("date", 12, date),
        Column("run", 8, lambda run: styled(run.id, MUTED)),
        Column("status", 2 + _widest((run.status for run in kinds), 7, 11), labels.flagged_status),
        Column("task", 20, lambda run: run.task, grows=True),
        Column("model", _widest(map(labels.model_name, kinds), 5, 20), labels.model_name),
        Column("policy", _widest(map(labels.policy, kinds), 6, 14), labels.policy),
        Column("tags", 20, labels.tags),
        Column("calls", 5, lambda run: str(run.calls), right=True),
        Column("cache", _share_width(runs), lambda run: _share(run.tokens), right=True),
        Column("cost", 12 if any(run.simulated for run in runs) else 8, cost_cell, right=True),
        Column("lost", 7, _lost, right=True),
        Column("time", 6, lambda run: duration(run.elapsed(now)), right=True),
        Column("nearest limit", 17, limit),
        Column("now", 20, lambda run: labels.latest(run, now), grows=True),
    ]
    return {column.title: column for column in columns}


def _fitted(
    columns: Mapping[str, Column[Row]], needed: list[str], runs: list[Run], width: int, order: Order | None
) -> list[Column[Row]]:
    """As many of the columns as fit, taken in the order of `needed`. The sorted one always shows."""
    if not any(run.tags for run in runs):
        needed.remove("tags")
    if len({run.policy for run in runs}) > 1 and len({run.model for run in runs}) == 1:
        needed.remove("policy")
        needed.insert(needed.index("model"), "policy")  # it is what tells these runs apart
    if order:
        sort, descending = order
        title = f"{sort} {'↓' if descending else '↑'}"
        sorted_column = replace(columns[sort], title=title, width=max(len(title), columns[sort].width))
        columns, needed = {**columns, sort: sorted_column}, [sort, *needed]
    kept = set()
    for name in dict.fromkeys(needed):
        if columns[name].width + GAP <= width:
            width -= columns[name].width + GAP
            kept.add(name)
    return [column for name, column in columns.items() if name in kept]


def live_columns(runs: list[Run], now: float, width: int, order: Order | None) -> list[Column[Trace]]:
    def of_trace(column: Column[Run]) -> Column[Trace]:
        return Column(column.title, column.width, lambda t: column.cell(t.run), column.right, column.grows)

    columns: dict[str, Column[Trace]] = {}
    for name, column in _run_columns(runs, now).items():
        columns[name] = of_trace(column)
        if name == "cache":
            columns["recent"] = Column("recent", RECENT, lambda t: charts.recent_shares(t.calls, RECENT))
    needed = ["status", "task", "cost", "run", "model", "cache", "now", "policy", "calls", "lost"]
    limit = ["nearest limit"] if any(run.limits != NO_LIMITS for run in runs) else []
    return _fitted(columns, [*needed, "recent", *limit, "tags"], runs, width, order)


def live_stamp(trace: Trace, now: float) -> object:
    """All that a live row is drawn from. The clock shows only in a pause's countdown and the time gauge."""
    run = trace.run
    percent_of_time = run.limits.seconds and round(100 * run.elapsed(now) / run.limits.seconds)
    return run, trace.version, run.status == "paused" and now, percent_of_time


def history_columns(
    runs: list[Run], marked: Container[str], now: float, width: int, order: Order
) -> list[Column[Run]]:
    mark: Column[Run] = Column("", 1, lambda run: styled("◆" if run.id in marked else "", ACCENT))
    needed = ["mark", "status", "task", "cost", "date", "model", "cache", "lost", "policy", "run", "calls"]
    return _fitted({"mark": mark} | _run_columns(runs, now), [*needed, "time", "tags"], runs, width, order)


def call_columns(run: Run, calls: Sequence[Call]) -> list[Column[Call]]:
    def prompt(call: Call) -> str:
        return f"{'~' if call.estimated or call.state == 'pending' else ''}{count(call.tokens.prompt)}"

    def counted(read: Callable[[Call], Text | str]) -> Callable[[Call], Text | str]:
        return lambda call: read(call) if call.state == "done" and call.tokens.cache_reported else ""

    def cost(call: Call) -> str:
        return dollars(call.cost, call.estimated or call.state == "pending")

    def lost(call: Call) -> Text:
        return styled(dollars(call.miss.wasted) if call.miss else "", WARNING)

    model: Column[Call] = Column("model", 17, lambda call: labels.short_model(call.model or ""), needs=78)
    remark = 2 + max((len(call.miss.cause) for call in calls if call.miss), default=7)  # it must show whole
    later = 19 * bool(more_models(run))  # the model's column comes first
    return [
        Column("#", max(2, len(str(run.calls))), lambda call: str(call.n), right=True),
        Column("prompt", 6, prompt, right=True, needs=32 + remark),
        Column("cache", 5, counted(lambda call: _share(call.tokens)), right=True),
        Column("written", 7, counted(lambda c: count(c.tokens.cache_write)), right=True, needs=74 + later),
        Column("out", 5, lambda call: count(call.tokens.output), right=True, needs=81 + later),
        Column("cost", 8, cost, right=True),
        Column("lost", 7, lost, right=True, needs=58),
        Column("time", 5, lambda c: duration(c.seconds) if c.seconds else "", right=True, needs=65 + later),
        *([model] if more_models(run) else []),
        Column("", 1, labels.call_remark, grows=True),
    ]
