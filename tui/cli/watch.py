"""`cachewatch watch`."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import click

from agent_core.errors import SetupError
from agent_core.proxy.options import ProxyOptions
from agent_core.runs.summary import run_json
from storage.records import Run
from tui.cli import options
from tui.cli.check import threshold_options
from tui.cli.child import command_name, run_child
from tui.cli.output import say_json
from tui.cli.proxy import say_aside
from tui.cli.reading import read
from tui.cli.signals import exit_on_next_signal

UPSTREAMS = {
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
}


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@options.repair_options
@threshold_options(cost_help="Dollars for all of its calls. A call that could pass that is refused.")
@options.tag_option
@options.json_option
@click.option("--no-tui", is_flag=True, expose_value=False, hidden=True)  # it never has a dashboard
@options.database_option
def watch(
    command: tuple[str, ...],
    repair: bool,
    repair_prompt: bool,
    min_cache_share: Decimal | None,
    max_cost: Decimal | None,
    tags: dict[str, str],
    as_json: bool,
    db: Path,
) -> int:
    """Run an agent of your own, and sum up what its calls cost.

    COMMAND gets an ANTHROPIC_BASE_URL and an OPENAI_BASE_URL that lead through a proxy. Exits with
    COMMAND's status, or with 1 if that was 0 and a threshold or a limit was not met.
    """
    from tui.cli.watch_summary import say_summary, verdicts

    name, proxies = command_name(command), {}
    for variable, default in UPSTREAMS.items():
        try:
            proxies[variable] = ProxyOptions(
                os.environ.get(variable, "").strip() or default,
                port=0,
                total_cost=max_cost,
                tags=tags,
                repair=repair,
                repair_prompt=repair_prompt,
                command=name,
            )
        except SetupError as error:
            raise SetupError(f"{variable}: {error}") from None
    status, runs = asyncio.run(_run_behind(proxies, command, db))
    for run in runs if as_json else ():
        say_json(run_json(run))
    judged = verdicts(runs, min_cache_share, max_cost)
    read(db, lambda database: say_summary(database, name, runs, judged))
    return status or int(not all(passed for passed, _ in judged))


async def _run_behind(
    proxies: dict[str, ProxyOptions], command: Sequence[str], db: Path
) -> tuple[int, list[Run]]:
    from agent_core.config.settings import load_config
    from agent_core.proxy.server import serve_all

    runs: list[Run] = []
    held: dict[str, None] | None = {}  # the terminal is the child's while it runs

    def say(line: str) -> None:
        say_aside(f"cachewatch: {line}") if held is None else held.setdefault(line)

    async with serve_all(db, list(proxies.values()), load_config(), say, runs.append) as urls:
        bases = {
            name: _base_url(url, proxies[name].upstream) for name, url in zip(proxies, urls, strict=True)
        }
        status = await run_child(command, os.environ | _past_http_proxies() | bases)
        exit_on_next_signal()
        if status == 128 + signal.SIGINT and sys.stderr.isatty():
            say_aside("")  # the terminal has left its ^C on the line
        lines, held = held or {}, None
        for line in lines:
            say(line)
    return status, runs


def _base_url(proxy: str, upstream: str) -> str:
    """Some clients look for a closing /v1, and the proxy counts one that both sides have once."""
    return proxy + "/v1" * urlsplit(upstream).path.rstrip("/").endswith("/v1")


def _past_http_proxies() -> dict[str, str]:
    """A company's HTTP proxy could not reach ours, which listens on this machine alone."""
    if not {"http_proxy", "all_proxy"} & {name.lower() for name in os.environ}:
        return {}
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = "*" if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
