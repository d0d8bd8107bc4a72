"""A run's state in a few styled words. Whatever came from a page, a model or a user is cleaned here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from rich.cells import chop_cells
from rich.text import Text

from storage.filters import ACTIVITIES
from storage.records import Call, Pruned, Run, Status, Tokens
from tui.dashboard.theme import ACCENT, BAD, FAINT, GOOD, MUTED, WARNING
from tui.text import cache_share, clean, count, dollars, duration, more_models, one_line
from tui.text import plural as plural

NEAR_LIMIT = 0.75
AT_LIMIT = 0.9
_STATUS: dict[Status, tuple[str, str]] = {
    "running": ("●", ACCENT),
    "paused": ("‖", WARNING),
    "answered": ("✓", GOOD),
    "limit": ("■", WARNING),
    "killed": ("✕", MUTED),
    "failed": ("✕", BAD),
    "interrupted": ("◌", WARNING),
    "closed": ("□", MUTED),
}


def styled(text: str, style: str = "") -> Text:
    return Text.assemble((one_line(text, 400), style))


def joined(*parts: Text | str | None, gap: str = " · ") -> Text:
    return Text.assemble((gap, FAINT)).join(styled(p) if isinstance(p, str) else p for p in parts if p)


def fitted(width: int, *parts: Text | str | None, gap: str = " · ") -> Text:
    """As many of the parts as fit whole, from the first on."""
    kept = [part for part in parts if part]
    while len(kept) > 1 and sum(len(part) + len(gap) for part in kept) - len(gap) > width:
        kept.pop()
    return joined(*kept, gap=gap)


def left_and_right(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its far end; `left` gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len - bool(right)), overflow="ellipsis", pad=True)
    return Text.assemble(left, " " if right else "", right)


def wrapped(text: str, width: int) -> Iterator[str]:
    """Rich's own wrapping takes seconds over a long page."""
    piece = re.compile(rf".{{1,{width}}}$|.{{{width // 2},{width - 1}}} |.{{{width}}}")
    for line in clean(text).expandtabs(4).split("\n"):
        for part in piece.findall(line) or [""]:
            yield from [part] if part.isascii() else chop_cells(part, width)


def figure(value: str, label: str, style: str = "bold") -> Text:
    return Text.assemble((value, style), (f" {label}", MUTED))


def bar(share: float, width: int, colour: str) -> Text:
    filled = min(width, round(share * width))
    return Text.assemble(("━" * filled, colour), ("─" * (width - filled), FAINT))


def local_time(at: float, pattern: str) -> str:
    return datetime.fromtimestamp(at).strftime(pattern)


def state(run: Run) -> str:
    """The status, or what stands for it while a running run is not at work."""
    return run.activity if run.status == "running" and run.activity in ACTIVITIES else run.status


def status(run: Run) -> Text:
    if state(run) in ACTIVITIES:
        return styled(f"○ {run.activity}", MUTED)
    sign, colour = _STATUS[run.status]
    return styled(f"{sign} {run.status}", colour)


def flagged_status(run: Run) -> Text:
    """For a row, which may have no room to say what is wrong."""
    if run.approval:
        return Text.assemble((" APPROVE ", f"bold reverse {WARNING}"))
    if run.is_live and run.drift and run.status != "paused":
        return Text.assemble((" DRIFT ", f"bold reverse {BAD}"))
    return styled(f"! {state(run)}", WARNING) if run.is_live and run.notice else status(run)


def reason(run: Run) -> str:
    """To stand after the status, which it does not repeat."""
    return (run.reason or "").removeprefix(f"{run.status} ")


def short_model(model: str) -> str:
    return one_line(model.partition(":")[2] or model)


def model_name(run: Run) -> str:
    return short_model(run.model) + more_models(run)


def policy(run: Run) -> str:
    """A proxied run has none of ours, so its client stands there if that is known."""
    return one_line(run.spec.get("client") or run.policy, 40)


def tags(run: Run) -> Text:
    return styled(" ".join(f"{key}={value}" for key, value in run.tags.items()), MUTED)


def name(run: Run) -> Text:
    return joined(styled(policy(run), "bold"), model_name(run), styled(run.id, MUTED))


def cost(run: Run) -> str:
    return dollars(run.cost, run.estimated)


def cached(tokens: Tokens) -> Text:
    if tokens.cache_share is None:
        return styled(f"cache {cache_share(tokens)}", MUTED)
    return figure(cache_share(tokens), "cached")


def ratio(amount: Decimal | None, base: Decimal | None) -> str:
    return f"{amount / base:.2f}×" if amount is not None and base else "–"


def cause(name: str) -> str:
    return one_line(name.replace("_", " "))


def pruning(pruned: Pruned) -> str:
    gone = [
        plural(pruned.screenshots, "screenshot") if pruned.screenshots else "",
        f"{count(pruned.chars)} characters" if pruned.chars else "",
        plural(pruned.thinking_blocks, "thinking block") if pruned.thinking_blocks else "",
    ]
    sizes = f"~{count(pruned.tokens_before)} → ~{count(pruned.tokens_after)} tokens"
    return ", ".join(part for part in (*gone, sizes) if part)


def call_remark(call: Call) -> Text:
    """What is worth knowing about a call, if anything."""
    if call.state == "pending":
        return styled("… in flight", MUTED)
    if call.state != "done":
        return styled(f"✕ {call.state}", BAD)
    if call.miss:
        sign = "▼" if call.miss.cause == "pruned" else "×"
        return styled(f"{sign} {cause(call.miss.cause)}", WARNING)
    if call.kind == "compaction":
        return styled("▼ compaction", MUTED)
    return styled("▼ pruned" if call.pruned else "", MUTED)


def cache_countdown(run: Run, now: float) -> str | None:
    if run.cache_expires_at is None:
        return None
    left = run.cache_expires_at - now
    return f"cache expires in {duration(left)}" if left > 0 else "cache expired: the next call pays in full"


def alerts(run: Run, now: float) -> list[Text]:
    """What the user should know about a run, the most urgent first."""
    found = [styled(f"‖ {run.activity}", f"bold {WARNING}")] if run.approval else []
    if run.status == "paused" and (countdown := cache_countdown(run, now)):
        found.append(styled(f"‖ {countdown}", f"bold {WARNING}"))
    if run.drift and run.is_live:
        found.append(Text.assemble((" DRIFT ", f"bold reverse {BAD}"), " ", styled(run.drift, BAD)))
    elif run.drift and run.status != "answered":
        found.append(styled(f"drifted: {run.drift}", MUTED))
    if run.notice:
        found.append(styled(f"! {run.notice}", WARNING))
    if run.unverified and run.answer:  # no warning, since every total is such a figure
        found.append(styled(f"computed or unverified: {', '.join(run.unverified)}", MUTED))
    return found


def activity(run: Run) -> Text:
    """The current action and page; for a run that has ended, how it did."""
    if not run.is_live:
        lines = (run.answer or "").strip().count("\n") + 1
        ending = reason(run) or (f"in {lines:,} lines" if lines > 1 else run.answer or "")
        table = f"a table of {plural(len(run.table_rows), 'row')}" if run.table_rows else ""
        return joined(styled(ending, MUTED), styled(table, MUTED))
    activity = "" if run.approval or run.activity in (*ACTIVITIES, "paused") else run.activity
    return joined(activity, styled(run.page_url.partition("://")[2] or run.page_url, MUTED))


def latest(run: Run, now: float) -> Text:
    """The one thing most worth saying of a run."""
    return next(iter(alerts(run, now)), None) or activity(run)


@dataclass(frozen=True, slots=True)
class Gauge:
    label: str
    used: str
    limit: str
    share: float

    @property
    def colour(self) -> str:
        return BAD if self.share >= AT_LIMIT else WARNING if self.share >= NEAR_LIMIT else MUTED

    def bar(self, width: int) -> Text:
        return bar(self.share, width, self.colour)


def gauges(run: Run, now: float) -> list[Gauge]:
    """How far the run has gone toward each limit that it has."""
    limits, found = run.limits, []
    if limits.steps:
        found.append(Gauge("steps", str(run.calls), str(limits.steps), run.calls / limits.steps))
    if limits.cost and run.cost is not None:
        found.append(Gauge("cost", cost(run), dollars(limits.cost), float(run.cost / limits.cost)))
    if limits.seconds:
        elapsed = run.elapsed(now)
        found.append(Gauge("time", duration(elapsed), duration(limits.seconds), elapsed / limits.seconds))
    if limits.tokens:
        total = run.tokens.total
        found.append(Gauge("tokens", count(total), count(limits.tokens), total / limits.tokens))
    return found


def nearest_limit(run: Run, now: float) -> Gauge | None:
    return max(gauges(run, now), key=lambda gauge: gauge.share, default=None)


def worst_first(runs: list[Run], now: float) -> list[Run]:
    """Live runs that need a look: awaiting approval, drifting, warned of or near a limit, losing money."""

    def trouble(run: Run) -> tuple[Decimal | bool, ...]:
        nearest = nearest_limit(run, now)
        is_warned = bool(run.notice) or (nearest is not None and nearest.share >= NEAR_LIMIT)
        drift_cost = (run.cost or False) if run.drift else False
        return bool(run.approval), bool(run.drift), drift_cost, is_warned, run.wasted

    return sorted((run for run in runs if run.is_live and any(trouble(run))), key=trouble, reverse=True)
