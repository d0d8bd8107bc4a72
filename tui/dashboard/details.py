"""The inspector's longer texts: what happened in a call, and what a run came to."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from agent_core.analysis.explain import CAUSES
from storage.records import Action, Call, Event, Json, Miss, Run
from tui.dashboard import labels
from tui.dashboard.labels import figure, joined, styled, wrapped
from tui.dashboard.theme import ACCENT, BAD, GOOD, MUTED, READ, UNCACHED, WARNING, WRITE
from tui.text import (
    calls_by_model,
    clean,
    count,
    dollars,
    duration,
    more_models,
    repair_words,
    table_size,
    unverified_note,
)

LONGEST_TEXT = 20_000  # characters; more makes stepping through calls slow
BAR_WIDTH = 16
NARROWEST_COLUMN = 8
_EVENT_COLOURS = {"drift": BAD, "warning": WARNING, "retry": WARNING, "choice": ACCENT, "note": ACCENT}


def page(*sections: Sequence[Text]) -> Text:
    return Text("\n\n").join(Text("\n").join(lines) for lines in sections if lines)


def heading(text: str, colour: str = ACCENT) -> Text:
    return styled(text, f"bold {colour}")


def literal_text(value: Any, style: str = "", longest: int = LONGEST_TEXT) -> Text:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    rest = f"\n… and {len(text) - longest:,} more characters" if len(text) > longest else ""
    return Text.assemble((clean(text[:longest]).expandtabs(4), style), (rest, MUTED))


def section(title: str, value: Any, style: str = "") -> list[Text]:
    return [heading(title), literal_text(value, style)] if value else []


def shares(sizes: Mapping[str, float], captions: Sequence[str]) -> list[Text]:
    """A small bar for each part of a whole."""
    total, indent = sum(sizes.values()), max(map(len, sizes), default=0)
    lines = []
    for (name, size), label in zip(sizes.items(), captions, strict=True):
        bar = labels.bar(size / total if total else 0, BAR_WIDTH, ACCENT)
        lines.append(Text.assemble((clean(name).ljust(indent), MUTED), " ", bar, f" {label}"))
    return lines


def call_summary(call: Call, detail: Json, actions: Sequence[Action], is_acting: bool) -> Text:
    return page(
        _counters(call),
        section("Error", call.error, BAD),
        _miss(call.miss) if call.miss else [],
        section("Changed by repair", "\n".join(call.repairs)),
        section("The provider's own diagnosis", detail.get("diagnostics")),
        section("Pruned", call.pruned and f"{labels.pruning(call.pruned)} ({call.pruned.reason})"),
        section("Thinking", detail.get("thinking"), MUTED),
        section("The model said", detail.get("words")),
        _actions(actions, detail, is_acting),
        _makeup(detail.get("makeup") or {}),
        [] if call.detail or call.state != "done" else [styled("No content was kept for this call.", MUTED)],
    )


def _counters(call: Call) -> list[Text]:
    tokens, is_guess = call.tokens, call.estimated or call.state == "pending"
    head = joined(
        styled(dollars(call.cost, is_guess), "bold"),
        None if call.state == "done" else labels.call_remark(call),
        "compaction" if call.kind == "compaction" else None,
        duration(call.seconds) if call.seconds else None,
        call.model and labels.short_model(call.model),
        styled(labels.local_time(call.started_at, "%H:%M:%S"), MUTED),
    )
    if call.state != "done":
        return [head, figure(f"~{tokens.prompt:,}", "tokens sent", "")]
    out = figure(f"{tokens.output:,}", "out", "")
    if not tokens.cache_reported:
        return [head, joined(figure(f"{tokens.prompt:,}", "sent, cache not reported", ""), out)]
    return [
        head,
        joined(
            figure(f"{tokens.cache_read:,}", "read", READ),
            figure(f"{tokens.cache_write:,}", "written", WRITE),
        ),
        joined(figure(f"{tokens.uncached:,}", "uncached", UNCACHED), out),
    ]


def _miss(miss: Miss) -> list[Text]:
    lost = f"{dollars(miss.wasted)} lost on {count(miss.tokens)} tokens"
    lines = [
        joined(heading(f"Cache miss: {labels.cause(miss.cause)}", WARNING), styled(lost, WARNING)),
        styled(CAUSES[miss.cause]),
    ]
    if miss.where:
        lines.append(Text.assemble(("where  ", MUTED), styled(miss.where)))
    if miss.before or miss.after:
        lines.append(Text.assemble(("before ", MUTED), styled(miss.before or "(nothing)", READ)))
        lines.append(Text.assemble(("after  ", MUTED), styled(miss.after or "(nothing)", WRITE)))
    return lines


def _actions(actions: Sequence[Action], detail: Json, is_acting: bool) -> list[Text]:
    sign, unfinished = (("… ", ACCENT), "running") if is_acting else (("? ", WARNING), "no outcome recorded")
    signs = {"done": ("✓ ", GOOD), "error": ("✕ ", BAD), "started": sign}
    lines = []
    for action in actions:
        took = unfinished if action.state == "started" else duration(action.seconds)
        lines.append(
            Text.assemble(signs[action.state], _tool(action.name, action.arguments), (f"  {took}", MUTED))
        )
    # A proxied agent acts out of our sight: only what its model asked for is known.
    for asked in (detail.get("tool_calls") or ())[len(actions) :]:
        lines.append(Text.assemble(("→ ", MUTED), _tool(asked.get("name", ""), asked.get("arguments", ""))))
    return [heading("Actions"), *lines] if lines else []


def _tool(name: str, arguments: Any) -> Text:
    return Text.assemble(styled(name, "bold"), " ", literal_text(arguments, longest=400))


def _makeup(makeup: Json) -> list[Text]:
    sizes = {name.replace("_", " "): size for name, size in makeup.items() if size}
    captions = [f"~{count(size)}" for size in sizes.values()]
    return [heading("The prompt is made of"), *shares(sizes, captions)] if sizes else []


def cost_summary(run: Run, calls: Sequence[Call], now: float) -> Text:
    tokens = run.tokens
    money = joined(
        figure(labels.cost(run), "simulated" if run.simulated else "spent"),
        figure(dollars(run.no_cache_cost), "with no cache"),
        figure(dollars(run.wasted), "lost to misses", f"bold {WARNING}" if run.wasted else "bold"),
        styled(f"{repair} (an estimate)")
        if (repair := repair_words(run.repair_saving, run.repaired))
        else None,
    )
    counters = joined(
        figure(count(tokens.prompt), "tokens in", ""),
        labels.cached(tokens),
        figure(count(tokens.output), "out", ""),
    )
    rest = max(0.0, run.elapsed(now) - run.model_seconds - run.browser_seconds)
    times = {"model": run.model_seconds, "browser": run.browser_seconds, "other": rest}
    if run.source == "proxy":
        del times["browser"]
    return page(
        [money, counters],
        [heading("Time"), *shares(times, [duration(seconds) for seconds in times.values()])],
        _misses_by_cause(calls),
        section("Models", more_models(run) and calls_by_model(run)),
        section("What auto chose", run.choice),
    )


def _misses_by_cause(calls: Sequence[Call]) -> list[Text]:
    by_cause: dict[str, list[Miss]] = defaultdict(list)
    for call in calls:
        if call.miss:
            by_cause[call.miss.cause].append(call.miss)

    def lost(misses: list[Miss]) -> Decimal | None:
        known = [miss.wasted for miss in misses if miss.wasted is not None]
        return sum(known, Decimal(0)) if known else None

    lines = []
    for cause, misses in sorted(by_cause.items(), key=lambda entry: -(lost(entry[1]) or 0)):
        name = styled(labels.cause(cause), "bold")
        lines.append(joined(styled(dollars(lost(misses)), WARNING), name, labels.plural(len(misses), "call")))
        lines.append(styled(CAUSES[misses[0].cause], MUTED))
    return [heading("Misses"), *lines] if lines else []


def outcome(run: Run, width: int) -> Text:
    rows = run.table_rows
    absent = "No answer yet." if run.is_live else "This run ended without an answer."
    answer = (
        literal_text(_aligned(run.answer, width), longest=200_000) if run.answer else styled(absent, MUTED)
    )
    return page(
        [heading("Task"), literal_text(run.task, MUTED)],
        [joined(labels.status(run), labels.reason(run))] if run.reason else [],
        [heading("Answer (simulated)" if run.simulated else "Answer"), answer],
        [heading("Table"), styled(f"It has {table_size(rows)}. Press T to see it.")] if rows else [],
        [styled(note, MUTED)] if (note := unverified_note(run)) else [],
    )


def _aligned(text: str, width: int) -> str:
    """Line up the columns of Markdown tables. Nothing else is interpreted, so nothing can vanish."""
    lines: list[str] = []
    table: list[list[str]] = []
    for line in (*text.split("\n"), ""):
        if line.startswith("|") and line.rstrip().endswith("|") and line.count("|") > 2:
            table.append([cell.strip() for cell in line.strip()[1:-1].split("|")])
            continue
        lines += [*_table_lines(table, width), line]
        table = []
    return "\n".join(lines[:-1])


def _table_lines(table: list[list[str]], width: int) -> Iterator[str]:
    """Where the table is too wide, the cells of its widest columns wrap."""
    natural = [max(map(cell_len, column)) for column in zip_longest(*table, fillvalue="")]
    room = width - 2 * (len(natural) - 1)
    fitting = (n for n in range(width, NARROWEST_COLUMN, -1) if sum(min(n, w) for w in natural) <= room)
    most = next(fitting, NARROWEST_COLUMN)
    widths = [min(most, size) for size in natural]
    for row in table:
        is_rule = all("--" in cell and not cell.strip("-:") for cell in row)
        cells = [["─" * w] if is_rule else wrapped(c, max(2, w)) for c, w in zip(row, widths, strict=False)]
        for parts in zip_longest(*cells, fillvalue=""):
            yield "  ".join(map(set_cell_size, parts, widths)).rstrip()


def event_log(events: Sequence[Event], width: int) -> Text:
    lines = []
    for event in events:
        line = Text.assemble(
            (f"{labels.local_time(event.at, '%H:%M:%S')}  call {event.call:<4}", MUTED),
            (f"{clean(event.kind):11}", _EVENT_COLOURS.get(event.kind, "")),
        )
        words = wrapped(literal_text(event.text, longest=2000).plain, max(20, width - len(line)))
        lines.append(line + f"\n{' ' * len(line)}".join(words))
    return page(lines or [styled("No prune, retry, warning or control so far.", MUTED)])
