"""The `cachewatch` command. Each command imports what is heavy only when it runs."""

import logging
import os
import sys
import traceback
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path

import click

from agent_core import log
from agent_core.errors import SetupError
from storage.database import StorageError
from tui.cli.options import database_option, debug_option
from tui.text import one_line

logger = logging.getLogger(__name__)

# Each command, in the order of the help, and the module that has it.
_COMMANDS = {
    "demo": "demo",
    "run": "run",
    "resume": "resume",
    "rerun": "resume",
    "follow": "follow",
    "save": "routines",
    "replay": "routines",
    "study": "study",
    "report": "report",
    "kill": "manage",
    "approve": "approve",
    "ls": "listing",
    "show": "listing",
    "spend": "spend",
    "whatif": "whatif",
    "check": "check",
    "export": "export",
    "mcp": "mcp",
    "watch": "watch",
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
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"tui.cli.{_COMMANDS[cmd_name]}"), cmd_name)
        if not any(option.name == "debug" for option in command.params):
            debug_option(command)
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@database_option
@click.option("--read-only", is_flag=True, help="Open the dashboard without changing the file.")
@debug_option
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
    log.start_for_command()
    status = 2
    try:
        # On Windows, click would expand a * or a %NAME% in a task's text.
        exit_status = cachewatch.main(
            prog_name="cachewatch", standalone_mode=False, windows_expand_args=False
        )
        sys.stdout.flush()
        status = exit_status or 0
    except click.ClickException as error:
        _complain(error.format_message())
    except (SetupError, StorageError) as error:
        level = logging.DEBUG if isinstance(error, SetupError) else logging.ERROR
        logger.log(level, "the command was refused", exc_info=True)
        _complain(str(error))
    except click.Abort:
        status = 130
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # as after `| head`
            logger.exception("the command failed")
            _complain(str(error))
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, sys.stdout.fileno())  # or Python would try to flush it again
    except Exception as error:
        logger.exception("the command failed")
        if log.is_debug():
            print(log.masked(traceback.format_exc()), end="", file=sys.stderr)
        cause = one_line(log.masked(f"{type(error).__name__}: {error}"))
        _complain(f"internal error ({cause}); see {log.log_path()}, or add --debug")
        status = 1
    logger.debug("exit status %s", status)
    sys.exit(status)


def _complain(message: str) -> None:
    print(f"cachewatch: {one_line(message, 1000)}", file=sys.stderr)
