"""The `cachewatch` command. Each command imports what is heavy only when it runs."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path

import click

from agent_core.errors import SetupError
from storage.database import StorageError
from tui.cli.options import database_option
from tui.text import one_line

# Each command, in the order of the help, and the module that has it.
_COMMANDS = {
    "demo": "demo",
    "run": "run",
    "resume": "resume",
    "rerun": "resume",
    "study": "study",
    "report": "report",
    "kill": "manage",
    "ls": "records",
    "show": "records",
    "whatif": "whatif",
    "check": "check",
    "export": "export",
    "mcp": "mcp",
    "proxy": "proxy",
    "clean": "manage",
    "login": "login",
    "doctor": "doctor",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(import_module(f"tui.cli.{module}"), cmd_name) if module else None


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@database_option
@click.option("--read-only", is_flag=True, help="Open the dashboard without changing the file.")
@click.version_option(package_name="cachewatch", message="cachewatch %(version)s")
@click.pass_context
def cachewatch(context: click.Context, db: Path, read_only: bool) -> None:
    """Browser agents that keep the provider's prompt cache intact.

    With no command, opens the dashboard: live runs and history.
    """
    if context.invoked_subcommand:
        return
    if not sys.stdout.isatty():
        raise SetupError("the dashboard needs a terminal; `cachewatch ls` lists the runs")
    from tui.dashboard.app import run_dashboard

    run_dashboard(db, read_only=read_only)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an answer may hold signs that the locale lacks
    try:
        status = cachewatch.main(prog_name="cachewatch", standalone_mode=False)
        sys.stdout.flush()
    except (SetupError, StorageError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        print(f"cachewatch: {one_line(message, 1000)}", file=sys.stderr)
        status = 2
    except click.Abort:
        status = 130
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # as after `| head`
            print(f"cachewatch: {one_line(str(error), 1000)}", file=sys.stderr)
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or Python would try to flush it again
        status = 2
    sys.exit(status)
