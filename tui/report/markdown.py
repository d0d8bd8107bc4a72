"""The report as Markdown, padded so that it also reads well in a terminal."""

import re

from agent_core.study.comparison import ConditionResult
from agent_core.study.results import Report
from tui.report import commentary, tables
from tui.report.tables import Cell, Table
from tui.text import one_line

TASK_CHARS = 1000
STRIP_CALLS = 80
_LEVELS = "▁▂▃▄▅▆▇█"
_MARKUP = re.compile(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)|~(?=~)")


def render(report: Report) -> str:
    parts = [
        f"# {_plain(report.study.name)} (study {report.study.id})",
        f"Task: {_plain(report.settings.task)}",
        commentary.overview(report),
        *(f"> {warning}" for warning in commentary.warnings(report)),
    ]
    for model, outcomes in report.by_model.items():
        parts += (
            f"## {_plain(model)}",
            commentary.verdict(report, outcomes),
            _table(tables.same_model(report, outcomes)),
            _table(tables.memory(outcomes)),
            "Share of each call's prompt read from cache, in the run of median cost:",
            "\n".join(["```", *_strips(outcomes), "```"]),
        )
    if (across := tables.cross_model(report)).rows:
        against = _plain(str(report.baseline.condition))
        parts += "## Across models", f"Against {against}. {commentary.ACROSS}", _table(across)
    if (missed := tables.missed(report)).rows:
        parts += "## Facts most often missed", commentary.MISSED, _table(missed)
    if stopped := [one for one in report.runs if one.run.status in ("failed", "killed") and one.began]:
        parts += "## Runs that failed or were killed", _table(tables.runs(stopped))
    parts += "## Key", "\n".join(f"- {line}" for line in commentary.KEY)
    return "\n\n".join(parts) + "\n"


def _plain(text: str) -> str:
    return _MARKUP.sub(lambda sign: "\\" + sign[0], one_line(text, TASK_CHARS))


def _table(table: Table) -> str:
    def written(cell: Cell) -> str:
        return _plain(f"{cell.text} ({cell.span})" if cell.span else cell.text)

    lines = [table.header, *([written(cell) for cell in row] for row in table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(
        1, ["-" * (width - 1) + ("-" if n in table.words else ":") for n, width in enumerate(widths)]
    )
    padded = (
        [text.ljust(widths[n]) if n in table.words else text.rjust(widths[n]) for n, text in enumerate(line)]
        for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _strips(outcomes: list[ConditionResult]) -> list[str]:
    strips = []
    for outcome in outcomes:
        calls = [call for call in outcome.typical.calls if call.state == "done"] if outcome.typical else []
        shares = [call.tokens.cache_share for call in calls[:STRIP_CALLS]]
        strip = "".join("·" if share is None else _LEVELS[round(share * 7)] for share in shares)
        more = "…" * (len(calls) > STRIP_CALLS)
        strips.append(
            f"{outcome.condition.policy:<13} {outcome.condition.budget:>9,}  {strip}{more}".rstrip()
        )
    return strips
