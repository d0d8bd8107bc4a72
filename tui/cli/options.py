"""Options that several commands share."""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from agent_core import log
from agent_core.errors import SetupError
from agent_core.runs.limit_values import parse_limit
from agent_core.runs.spec import Capacity
from agent_core.runs.tags import parse_tags
from policies.presets import NAMES, WELL_KNOWN
from storage import queries
from storage.database import StorageError, default_path
from storage.records import Limits
from tui.cli.reading import read
from tui.text import one_line

COMPLETED_RUNS = 200
RUNNER_OPTIONS = ("concurrency", "max_total_cost", "headed", "browser_url")
Command = Callable[..., Any]


class Limit(click.ParamType[Any]):
    """The value of one field of `Limits`."""

    def __init__(self, field: str) -> None:
        self.name = field

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return parse_limit(self.name, str(value))
        except SetupError as error:
            self.fail(str(error), param, ctx)


class Tag(click.ParamType[str]):
    name = "tag"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            parse_tags([value])
        except SetupError as error:
            self.fail(str(error), param, ctx)
        return str(value)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


repair_options = together(
    click.option("--repair", is_flag=True, help="Mend cache markers, cache options and the order of tools."),
    click.option(
        "--repair-prompt",
        is_flag=True,
        help="As --repair, and move a line that changes at every call from the system prompt to the end.",
    ),
)


def _database_path(context: click.Context, _: click.Parameter, given: Path | None) -> Path:
    before_command = context.parent.params.get("db") if context.parent else None
    return given or before_command or default_path()


database_option = click.option(
    "--db",
    type=click.Path(path_type=Path),
    callback=_database_path,
    help="The database. Default: CACHEWATCH_DB, else your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
no_tui_option = click.option("--no-tui", is_flag=True, help="Run here, with progress on stderr.")
tag_option = click.option(
    "--tag",
    "tags",
    type=Tag(),
    multiple=True,
    callback=lambda _, __, pairs: parse_tags(pairs),
    metavar="KEY=VALUE",
    help="A label by which `ls` finds runs and `spend` adds them up. Repeatable.",
)


def _start_debugging(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        log.set_level(logging.DEBUG)
    logging.getLogger(__name__).debug("%s, Python %s on %s", context.command_path, sys.version, sys.platform)


debug_option = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_start_debugging,
    help="Log in detail. `cachewatch doctor` prints the log's place.",
)


def _complete_run(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    try:
        runs = read(
            context.params["db"], lambda database: queries.search_runs(database, limit=COMPLETED_RUNS)
        )
    except StorageError:
        return []
    return [CompletionItem(run.id, help=one_line(run.task, 50)) for run in runs if run.id.startswith(start)]


run_argument = click.argument("run_id", metavar="RUN", shell_complete=_complete_run)


def policy_option(default: list[str]) -> Callable[[Command], Command]:
    return click.option(
        "--policy",
        "policies",
        multiple=True,
        default=default,
        metavar="P",
        shell_complete=lambda _, __, start: [name for name in WELL_KNOWN if name.startswith(start)],
        help=f"{NAMES}. Each one given starts a run.",
    )


def limit_options(command: Command) -> Command:
    """Passes `limits`, with only the limits that were given."""

    @wraps(command)
    def with_limits(**given: Any) -> Any:
        limits = Limits(*(given.pop(f"max_{name}") for name in ("steps", "tokens", "cost", "time")))
        return command(limits=limits, **given)

    return together(
        click.option("--max-steps", type=Limit("steps"), metavar="N", help="Model calls a run."),
        click.option("--max-tokens", type=Limit("tokens"), metavar="N", help="Tokens a run, in and out."),
        click.option("--max-cost", type=Limit("cost"), metavar="USD", help="Dollars a run."),
        click.option("--max-time", type=Limit("seconds"), metavar="S", help="Working seconds a run."),
    )(with_limits)


def runner_options(command: Command) -> Command:
    """Passes `capacity`, for `open_runner`."""

    @wraps(command)
    def with_capacity(**given: Any) -> Any:
        log.hide(*given["browser_url"])
        return command(capacity=Capacity(*map(given.pop, RUNNER_OPTIONS)), **given)

    return together(
        click.option(
            "--concurrency", type=click.IntRange(1, 256), default=4, metavar="N", help="Runs at once: 4."
        ),
        click.option(
            "--max-total-cost", type=Limit("cost"), metavar="USD", help="Dollars for all runs together."
        ),
        click.option("--headed", is_flag=True, help="Show the browser's windows."),
        click.option(
            "--browser-url",
            multiple=True,
            metavar="URL",
            help="A Playwright server or CDP endpoint to use. Repeatable.",
        ),
    )(with_capacity)
