"""`cachewatch ls` and `cachewatch show`."""

import json
import time
from pathlib import Path

import click

from agent_core.analysis.search import parse_search, read_search, search_line
from agent_core.errors import SetupError
from agent_core.runs.summary import full_json, run_json
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Call, Run
from tui.cli import options
from tui.cli.output import headline, say, say_collected, say_json, say_table
from tui.cli.reading import read
from tui.text import (
    cache_share,
    calls_by_model,
    dollars,
    more_models,
    one_line,
    repair_words,
    unverified_note,
)

TABLE_ROWS = 50


@click.command()
@click.argument("words", nargs=-1, metavar="[TERMS]...")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"The newest N runs. Default: {TABLE_ROWS}, or all with --json.",
)
@options.json_option
@options.database_option
def ls(words: tuple[str, ...], limit: int | None, as_json: bool, db: Path) -> None:
    """List runs, newest first.

    A run must match all the TERMS. A plain word may be in its id, task, model, policy or status.

    \b
    Fields:       task:boots model:haiku policy:batch status:failed,killed tag:team=ops
    Dates:        since:7d until:2026-12-01 date:today
    Comparisons:  'cost>0.5' 'lost>0.1' 'calls>=20' 'tokens>200k' 'cache<50%' 'time>5m'
    """
    line, most, runs = search_line(words), limit or (-1 if as_json else TABLE_ROWS), []

    async def search(database: Database) -> list[Run]:
        return await queries.search_runs(database, await read_search(database, line, time.time()), limit=most)

    if db.exists():
        runs = read(db, search)
    else:
        parse_search(line, time.time())  # a bad term is an error even so
    if as_json:
        for run in runs:
            say_json(run_json(run))
    elif runs:
        header = ("RUN", "STARTED", "STATUS", "MODEL", "POLICY", "CALLS", "CACHE", "COST", "TASK")
        say_table(header, [_run_row(run) for run in runs], right=(5, 6, 7))
        if len(runs) == most and not limit:
            say(f"These are the newest {most}; --limit lists more.")
    else:
        say("No run matches." if words else "No runs yet. `cachewatch demo` makes some, and needs no key.")


def _run_row(run: Run) -> tuple[str, ...]:
    return (
        run.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created_at)),
        "idle" if run.is_idle else run.status,
        one_line(run.model, 40) + more_models(run) + " (simulated)" * run.simulated,
        one_line(run.spec.get("client") or run.policy, 20),
        str(run.calls),
        cache_share(run.tokens),
        dollars(run.cost, run.estimated),
        one_line(run.task, 40),
    )


@click.command()
@options.run_argument
@click.option("--request", type=int, metavar="N", help="Print the body of call N, counted from 1.")
@options.json_option
@options.database_option
def show(run_id: str, request: int | None, as_json: bool, db: Path) -> None:
    """Print a run: its calls, misses and answer.

    RUN is its id, or the start of it.
    """

    async def print_run(database: Database) -> None:
        run = await queries.find_run(database, run_id)
        if request is not None:
            call = await queries.find_call(database, run, request)
            if call.request is None:
                raise SetupError(f"run {run.id} was recorded without its content")
            click.echo(json.dumps(await Loader(database).document(call.request), separators=(",", ":")))
        elif as_json:
            say_json(full_json(run, await queries.calls(database, run.id)))
        else:
            await _describe(database, run)

    read(db, print_run)


async def _describe(database: Database, run: Run) -> None:
    from agent_core.analysis.advice import advise

    say(headline(run))
    facts = {
        "Task": run.task,
        "Client": run.spec.get("client"),
        "Model": calls_by_model(run),
        "Chose": run.choice,
        "Drift": run.drift,
        "Notice": run.notice,
        "No cache": f"would have cost {dollars(run.no_cache_cost)}" if run.no_cache_cost else None,
        "Estimate": repair_words(run.repair_saving, run.repaired),
    }
    for name, text in facts.items():
        if text:
            say(f"{name + ':':<10}{one_line(text, 2000)}")
    if calls := await queries.calls(database, run.id):
        say()
        header = ("CALL", "READ", "WRITE", "UNCACHED", "OUTPUT", "COST", "")
        say_table(header, [_call_row(call, run) for call in calls], right=range(6))
    events = [event for event in await queries.events(database, run.id) if event.kind != "prune"]
    if events:
        say()
    for event in events:
        say(f"Call {event.call}, {event.kind}: {one_line(event.text, 600)}")
    for advice in await advise(database, run):
        say(f"\n{dollars(advice.wasted)} lost: {advice.problem}\nFix: {advice.fix}")
    if run.answer is not None:
        say(f"\n{run.answer}")
    if note := unverified_note(run):
        say(f"\n{note}")
    if run.table_rows:
        say_collected(run.id, run.table_rows)


def _call_row(call: Call, run: Run) -> tuple[str, ...]:
    tokens, pruned, miss = call.tokens, call.pruned, call.miss
    remarks = [
        call.model if more_models(run) else None,
        call.kind if call.kind != "step" else None,
        f"{call.state}: {call.error or 'no reply yet'}" if call.state != "done" else None,
        pruned and f"pruned {pruned.tokens_before:,} → {pruned.tokens_after:,} ({pruned.reason})",
        miss and f"miss: {miss.cause} ({miss.where}), {dollars(miss.wasted)} lost",
        f"repair {', '.join(call.repairs)}" if call.repairs else None,
    ]
    cached = [f"{n:,}" if tokens.cache_reported else "–" for n in (tokens.cache_read, tokens.cache_write)]
    uncached = tokens.uncached if tokens.cache_reported else tokens.prompt
    figures = (*cached, f"{uncached:,}", f"{tokens.output:,}", dollars(call.cost, call.estimated))
    return (str(call.n), *figures, "; ".join(remark for remark in remarks if remark))
