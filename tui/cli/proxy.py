"""`cachewatch proxy`."""

import asyncio
import logging
import sys
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import click

from agent_core.proxy.options import MEGABYTE, ProxyOptions, is_loopback
from storage.records import Limits
from tui.cli.options import Limit, database_option, limit_options, repair_options, tag_option
from tui.cli.signals import exit_on_next_signal, on_stop_signal
from tui.text import one_line


@click.command()
@click.option(
    "--upstream", required=True, metavar="URL", help="Where calls go, such as https://api.anthropic.com."
)
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=8787, metavar="N", help="8787; 0 takes a free one."
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen: 127.0.0.1.")
@repair_options
@limit_options
@click.option("--max-total-cost", type=Limit("cost"), metavar="USD", help="Dollars for all runs together.")
@click.option("--no-content", is_flag=True, help="Keep counters and hashes, but no prompt or reply.")
@click.option(
    "--idle", type=float, default=300, metavar="S", help="Close a run with no call for so long: 300."
)
@click.option(
    "--max-body", type=click.IntRange(1, 1024), default=64, metavar="MB", help="The largest request: 64."
)
@tag_option
@database_option
def proxy(
    upstream: str,
    port: int,
    host: str,
    repair: bool,
    repair_prompt: bool,
    limits: Limits,
    max_total_cost: Decimal | None,
    no_content: bool,
    idle: float,
    max_body: int,
    tags: dict[str, str],
    db: Path,
) -> None:
    """Watch an agent of your own, through a local proxy.

    Give its OpenAI or Anthropic client this proxy as the base URL, and open `cachewatch` in another
    terminal. No limit applies unless you set one.
    """
    options = ProxyOptions(
        upstream,
        port,
        host,
        limits,
        max_total_cost,
        not no_content,
        idle,
        max_body * MEGABYTE,
        tags,
        repair=repair,
        repair_prompt=repair_prompt,
    )
    asyncio.run(_serve_until_stopped(db, options))


async def _serve_until_stopped(db: Path, options: ProxyOptions) -> None:
    from agent_core.config.settings import load_config
    from agent_core.proxy.server import serve

    stopped = asyncio.Event()
    on_stop_signal(lambda _: stopped.set())
    async with serve(db, options, load_config(), say_aside) as url:
        print(url, flush=True)
        say_aside(f"passing calls on to {options.upstream}; `cachewatch` shows them, Ctrl-C stops")
        if not is_loopback(options.host):
            say_aside("warning: other machines can reach this port, and their keys come to it unencrypted")
        await stopped.wait()
        exit_on_next_signal()
        say_aside("stopping; Ctrl-C again does not wait for the record")


def say_aside(line: str) -> None:
    logging.getLogger(__name__).debug(line)
    with suppress(OSError):  # a terminal that is gone is no reason to fail a call
        print(one_line(line, 1000), file=sys.stderr, flush=True)
