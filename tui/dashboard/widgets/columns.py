"""The columns of the live table, the history and a run's calls."""

from collections.abc import Callable, Container
from dataclasses import replace

from rich.text import Text

from storage.queries import SortKey
from storage.records import Call, Run, Tokens
from tui.dashboard import charts, labels
from tui.dashboard.labels import styled
from tui.dashboard.store import Trace
from tui.dashboard.theme import ACCENT, MUTED, WARNING
from tui.dashboard.widgets.table import Column
from tui.text import cache_share, count, dollars, duration, more_models

RECENT_WIDTH = 12


def cost_cell(run: Run) -> Text:
    return Text.assemble(labels.cost(run), (" sim" if run.simulated else "", MUTED))


def _lost(run: Run) -> Text:
    return styled(dollars(run.wasted) if run.wasted else "", WARNING)


def _share(tokens: Tokens) -> Text:
    return styled(cache_share(tokens), MUTED if tokens.cache_share is None else "")


def _share_width(counters: list[Tokens]) -> int:
    return len("not reported") if any(t.prompt and not t.cache_reported for t in counters) else 6


def _model_width(runs: list[Run]) -> int:
    return 20 if any(map(more_models, runs)) else 17


def _cost_width(runs: list[Run]) -> int:
    return 12 if any(run.simulated for run in runs) else 8


def live_columns(runs: list[Run], now: Callable[[], float]) -> list[Column[Trace]]:
    def limit(trace: Trace) -> Text:
        gauge = labels.nearest_limit(trace.run, now())
        if not gauge or not gauge.share:
            return Text()
        return Text.assemble(gauge.bar(5), (f" {gauge.share:4.0%} {gauge.label}", gauge.colour))

    def latest(trace: Trace) -> Text:
        return next(iter(labels.alerts(trace.run, now())), None) or labels.activity(trace.run)

    return [
        Column("run", 8, lambda t: styled(t.run.id, MUTED), needs=96),
        Column("status", _status_width(runs), lambda t: labels.status(t.run)),
        Column("policy", 12, lambda t: t.run.policy),
        Column("model", _model_width(runs), lambda t: labels.model_name(t.run), needs=116),
        Column("task", 16, lambda t: styled(t.run.task, MUTED), grows=True, needs=180),
        Column("calls", 5, lambda t: str(t.run.calls), right=True),
        Column("cached", _share_width([r.tokens for r in runs]), lambda t: _share(t.run.tokens), right=True),
        Column("recent", RECENT_WIDTH, lambda t: charts.recent_shares(t.calls, RECENT_WIDTH), needs=134),
        Column("cost", _cost_width(runs), lambda t: cost_cell(t.run), right=True),
        Column("lost", 7, lambda t: _lost(t.run), right=True, needs=106),
        Column("nearest limit", 17, limit, needs=156),
        Column("now", 10, latest, grows=True),
    ]


def live_stamp(trace: Trace, now: float) -> object:
    """All that a live row is drawn from. The clock shows only in a pause's countdown and the time gauge."""
    run = trace.run
    percent_of_time = run.limits.seconds and round(100 * run.elapsed(now) / run.limits.seconds)
    return run, trace.version, run.status == "paused" and now, percent_of_time


def _status_width(runs: list[Run]) -> int:
    return 2 + max([8, *(len(run.status) for run in runs)])


def history_columns(
    runs: list[Run], marked: Container[str], sort: SortKey, descending: bool, now: float
) -> list[Column[Run]]:
    def date(run: Run) -> Text:
        is_this_year = labels.local_time(run.created_at, "%Y") == labels.local_time(now, "%Y")
        return styled(labels.local_time(run.created_at, "%b %d %H:%M" if is_this_year else "%Y-%m-%d"), MUTED)

    columns: list[Column[Run]] = [
        Column("", 1, lambda run: styled("◆" if run.id in marked else "", ACCENT)),
        Column("date", 12, date),
        Column("run", 8, lambda run: styled(run.id, MUTED), needs=150),
        Column("status", _status_width(runs), labels.status),
        Column("task", 8, lambda run: run.task, grows=True),
        Column("model", _model_width(runs), labels.model_name, needs=116),
        Column("policy", 12, lambda run: run.policy),
        Column("calls", 7, lambda run: str(run.calls), right=True, needs=106),
        Column(
            "cache", _share_width([r.tokens for r in runs]) + 1, lambda r: _share(r.tokens), True, needs=88
        ),
        Column("cost", _cost_width(runs), cost_cell, right=True),
        Column("lost", 7, _lost, right=True, needs=160),
        Column("time", 7, lambda run: duration(run.elapsed(now)), right=True, needs=134),
    ]
    arrow = "↓" if descending else "↑"
    return [replace(c, title=f"{sort} {arrow}") if c.title == sort else c for c in columns]


def call_columns(run: Run) -> list[Column[Call]]:
    def prompt(call: Call) -> str:
        return f"{'~' if call.estimated or call.state == 'pending' else ''}{count(call.tokens.prompt)}"

    def counted(read: Callable[[Call], Text | str]) -> Callable[[Call], Text | str]:
        return lambda call: read(call) if call.state == "done" and call.tokens.cache_reported else ""

    def cost(call: Call) -> str:
        return dollars(call.cost, call.estimated or call.state == "pending")

    model: Column[Call] = Column("model", 17, lambda call: labels.short_model(call.model or ""), needs=72)
    return [
        Column("#", max(2, len(str(run.calls))), lambda call: str(call.n), right=True),
        Column("prompt", 6, prompt, right=True),
        Column("cached", 6, counted(lambda call: _share(call.tokens)), right=True),
        Column("written", 7, counted(lambda call: count(call.tokens.cache_write)), right=True, needs=72),
        Column("out", 5, lambda call: count(call.tokens.output), right=True, needs=80),
        Column("cost", 8, cost, right=True),
        Column("time", 5, lambda call: duration(call.seconds) if call.seconds else "", right=True, needs=60),
        *([model] if more_models(run) else []),
        Column("", 1, labels.call_remark, grows=True),
    ]
