"""`cachewatch save` and `cachewatch replay`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from agent_core.runs.spec import Capacity
from tui.cli import options
from tui.cli.defaults import Configurable, configured_defaults
from tui.cli.demo import in_sandbox
from tui.cli.output import say
from tui.cli.reading import read
from tui.cli.run import run as run_command
from tui.cli.running import run_or_watch, run_specs
from tui.text import one_line, plural

_FILE = click.Path(path_type=Path)
# The options of `run` that mean the same here, by their names in `RunSpec`.
_AS_FOR_RUN = (
    *("base_url", "screenshots", "secrets", "allow_domains", "login", "http_auth"),
    *("ignore_certificate_errors", "upload_dir", "download_dir", "small_model", "approve"),
)


@click.command()
@options.run_argument
@click.argument("file", type=_FILE)
@options.database_option
def save(run_id: str, file: Path, db: Path) -> None:
    """Save a finished run as a routine, for `replay`.

    FILE is TOML that you can read and edit. What the run typed becomes its parameters.
    """
    from agent_core.routines.saving import save_run

    saved = read(db, lambda database: save_run(database, run_id, file))
    parameters = ", ".join(saved.routine.parameters) or "none"
    say(
        one_line(
            f"Saved {plural(len(saved.routine.step), 'step')} to {file}. Parameters: {parameters}.", 2000
        )
    )
    for note in saved.notes:
        click.echo(one_line(note, 1000), err=True)


class _Replay(Configurable):
    """It takes the config's defaults as `run` does, but never its start URL, and calls no model unasked."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params[5:5] = [option for option in run_command.params if option.name in _AS_FOR_RUN]

    def defaults(self) -> dict[str, Any]:
        return {name: value for name, value in configured_defaults(run_command).items() if name != "url"}


@click.command(cls=_Replay)
@click.argument("file", type=_FILE)
@click.option("--set", "values", multiple=True, metavar="NAME=VALUE", help="Fill a parameter. Repeatable.")
@click.option("--csv", "rows", type=_FILE, metavar="FILE", help="One run for each row of parameters.")
@click.option("--url", metavar="URL", help="The page to start on, in place of the routine's.")
@click.option("--model", metavar="PROVIDER:NAME", help="Takes over if a step fails, and writes the answer.")
@click.option("--no-answer", is_flag=True, help="With --model, call it only if a step fails.")
@options.limit_options
@options.tag_option
@options.runner_options
@options.no_tui_option
@options.json_option
@options.database_option
def replay(
    file: Path,
    values: tuple[str, ...],
    rows: Path | None,
    no_answer: bool,
    capacity: Capacity,
    no_tui: bool,
    as_json: bool,
    db: Path,
    **settings: Any,
) -> int:
    """Do a routine's steps on today's pages.

    With no --model it needs no key and costs nothing. It stops at a step whose element is missing or
    ambiguous, and then exits with 1.
    """
    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in settings.items() if source(name) is ParameterSource.COMMANDLINE}
    if "model" not in given:
        settings["model"] = None

    async def work() -> int:
        from agent_core.routines.parameters import parse_settings
        from agent_core.routines.specs import replay_specs

        specs = replay_specs(
            file, rows or [{}], parse_settings(values), given, settings, answers=not no_answer
        )
        async with nullcontext(specs) if specs[0].sandbox is None else in_sandbox(specs, {}) as ready:
            return await run_specs(db, ready, capacity, as_json)

    return run_or_watch(db, no_tui, as_json, work)
