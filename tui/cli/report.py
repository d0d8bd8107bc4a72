"""`cachewatch report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_core.errors import SetupError
from storage import queries
from storage.database import Database
from tui.cli import options
from tui.cli.output import say_json, say_table
from tui.cli.reading import read

if TYPE_CHECKING:
    from agent_core.study.results import Report

_FILE = click.Path(path_type=Path)
_FORMATS = {".md": "markdown", ".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}


@click.command()
@click.argument("name", metavar="[STUDY]", required=False)
@click.option(
    "--format",
    "kind",
    type=click.Choice(list(dict.fromkeys(_FORMATS.values()))),
    help="Default: by the output's extension, else markdown.",
)
@click.option("--output", "-o", type=_FILE, metavar="FILE", help="Write here, and not to stdout.")
@click.option("--reference", type=_FILE, metavar="FILE", help="Score against this reference.")
@click.option(
    "--baseline",
    multiple=True,
    metavar="KEY=VALUE",
    help="The model, policy or budget that ratios are to. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@options.database_option
def report(
    name: str | None,
    kind: str | None,
    output: Path | None,
    reference: Path | None,
    baseline: tuple[str, ...],
    as_json: bool,
    db: Path,
) -> None:
    """Score a stored study and report it. Runs nothing.

    STUDY is its id, or its name for the latest of that name. With none, lists the studies.
    """
    if name is None:
        return _list_studies(db, as_json)
    from agent_core.study.matrix import parse_baseline
    from agent_core.study.results import load_report
    from agent_core.study.scoring.reference import read_reference
    from tui.report.formats import RENDERERS

    kind = "json" if as_json else kind or (_FORMATS.get(output.suffix.lower()) if output else None)
    facts, wanted = read_reference(reference) if reference else None, parse_baseline(baseline)

    async def load(database: Database) -> "Report":
        names = (name, Path(name).name.removesuffix(".toml"))
        named = (study.id for study in await queries.studies(database) if study.name in names)
        return await load_report(database, next(named, name), reference=facts, baseline=wanted)

    text = RENDERERS[kind or "markdown"](read(db, load))
    if output is None:
        return click.echo(text, nl=False)
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in (db, reference)):
        raise SetupError(f"{output} is this report's own source: name another file")
    try:
        # Spreadsheets take a CSV file for UTF-8 only if it starts with a byte order mark.
        output.write_text(text, "utf-8-sig" if kind == "csv" else "utf-8", newline="")
    except OSError as error:
        raise SetupError(f"cannot write {output}: {error.strerror}") from error
    return None


def _list_studies(db: Path, as_json: bool) -> None:
    from agent_core.runs.summary import timestamp

    found = read(db, queries.studies) if db.exists() else []
    rows = [(study.id, study.name, timestamp(study.created_at)) for study in found]
    if as_json:
        for row in rows:
            say_json(dict(zip(("id", "name", "started"), row, strict=True)))
    elif rows:
        say_table(("STUDY", "NAME", "STARTED"), rows)
    else:
        click.echo("There are no studies yet: `cachewatch study FILE` runs one.", err=True)
