"""`cachewatch login`."""

import asyncio
import sys
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

import click

from agent_core.errors import SetupError
from tui.cli import options
from tui.cli.output import say


@click.command()
@click.argument("url")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--ignore-certificate-errors", is_flag=True, help="Accept any site's certificate.")
@options.database_option
def login(url: str, file: Path, ignore_certificate_errors: bool, db: Path) -> None:
    """Log in by hand, and save it for `run --login FILE`."""
    from agent_core.browser.login import save_login

    async def wait_for_enter() -> None:
        say("Log in, in the browser's window. Then press Enter here.")
        # Not an executor's thread, for which Ctrl-C would have to wait.
        line: Future[str] = Future()
        Thread(target=lambda: line.set_result(sys.stdin.readline()), daemon=True).start()
        if not await asyncio.wrap_future(line):
            raise SetupError("the input ended before Enter was pressed, so nothing was saved")

    asyncio.run(save_login(url, file, wait_for_enter, ignore_certificate_errors=ignore_certificate_errors))
    say(f"Saved {file}. It opens your account, so keep it private.")
