"""The report as one HTML page that needs no other file, no network and no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from agent_core.runs.summary import timestamp
from agent_core.study.results import Report
from tui import text
from tui.report import commentary, figures, svg, tables

ANSWER_CHARS = 20_000


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("tui.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        report=report,
        date=timestamp(report.study.created_at)[:10],
        answer_chars=ANSWER_CHARS,
        figures=figures,
        commentary=commentary,
        svg=svg,
        tables=tables,
        text=text,
    )
    return text.clean(page) + "\n"
