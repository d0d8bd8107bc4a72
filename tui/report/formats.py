"""The formats in which a report can be written."""

import io
import json
from collections.abc import Callable, Iterator

from agent_core.study.comparison import FIGURES
from agent_core.study.results import Report
from agent_core.study.summary import report_json
from storage.records import Json
from tui.report import html, markdown
from tui.spreadsheet import write_csv

_CONDITION = ("model", "policy", "budget")
_COUNTS = ("planned", "finished", "answered", "correct", "cost_per_correct_usd")
_SPREAD = dict.fromkeys(("median", "min", "max"))
_RATIOS = dict.fromkeys(("cheaper", "faster"), dict.fromkeys(("times", "bound", "distinct")))


def _json(report: Report) -> str:
    return json.dumps(report_json(report)) + "\n"


def _csv(report: Report) -> str:
    """One row a condition, with the keys of the JSON report. Every study has the same columns."""
    whole = report_json(report)
    shared = {"study": whole["id"], "simulated": whole["simulated"], "facts": whole["facts"]}
    shape: Json = {
        **dict.fromkeys((*shared, *_CONDITION, *_COUNTS)),
        **dict.fromkeys(FIGURES, _SPREAD),
        "endings": dict.fromkeys(("limit", "failed", "killed"), 0),
        **dict.fromkeys(("same_model", "cross_model"), _RATIOS),
    }
    rows = [dict(_flat(shape, shared | condition)) for condition in whole["conditions"]]
    out = io.StringIO()
    write_csv(out, list(rows[0]), (list(row.values()) for row in rows))
    return out.getvalue()


def _flat(shape: Json, values: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, inner in shape.items():
        if isinstance(inner, dict):
            yield from _flat(inner, values.get(key) or {}, f"{prefix}{key}_")
        else:
            yield prefix + key, values.get(key, inner)


RENDERERS: dict[str, Callable[[Report], str]] = {
    "markdown": markdown.render,
    "html": html.render,
    "csv": _csv,
    "json": _json,
}
