"""`cachewatch demo`, and the sandbox for its runs when they go again."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import click

from agent_core.runs.spec import Capacity, RunSpec
from storage.records import Json, Limits
from tui import launch
from tui.cli import options
from tui.cli.running import run_or_watch, run_specs

POLICIES = ("baseline", "history-only", "batch-20:1")
WATCHED_LATENCY = 0.6  # seconds a reply, so that the eye can follow


@click.command()
@click.option(
    "--model", default="openai:gpt-6.1-sol", metavar="PROVIDER:NAME", help="Whose rules and prices."
)
@click.option("--books", type=click.IntRange(1, 60), default=32, metavar="N", help="Books to collect: 32.")
@options.no_tui_option
@options.json_option
@options.database_option
def demo(model: str, books: int, no_tui: bool, as_json: bool, db: Path) -> int:
    """Watch five simulated runs side by side. Needs no key.

    Three read the same books one by one, under different policies. The fourth reads one book and has
    collect read the rest. The fifth drifts: kill it with k, then y.
    """

    async def work() -> int:
        from agent_core.sandbox.shop.tasks import drifting_task, shop_task

        # With nobody there to kill it, the drifting run is left to a limit that comes soon.
        is_watched = launch.is_detached()
        specs = [RunSpec(shop_task(books), model, policy=policy, collect=False) for policy in POLICIES]
        specs.append(RunSpec(shop_task(books), model, policy="auto"))
        drift_limits = Limits(steps=200 if is_watched else books + 12)
        specs.append(RunSpec(drifting_task(), model, policy="keep-all", limits=drift_limits, collect=False))
        async with in_sandbox(specs, {"latency": WATCHED_LATENCY * is_watched}) as hosted:
            return await run_specs(db, hosted, Capacity(len(specs)), as_json)

    return run_or_watch(db, no_tui, as_json, work)


def in_sandbox(specs: Sequence[RunSpec], settings: Json) -> AbstractAsyncContextManager[list[RunSpec]]:
    from agent_core.sandbox.hosting import hosted

    return hosted(specs, settings)


def in_own_sandbox(spec: RunSpec) -> AbstractAsyncContextManager[None]:
    from agent_core.sandbox.hosting import hosted_again

    return hosted_again(spec)
