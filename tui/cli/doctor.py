"""`cachewatch doctor`."""

import asyncio
import os
from pathlib import Path

import click

from agent_core import log
from agent_core.errors import SetupError
from storage.budget import usage_today
from storage.database import StorageError, open_database
from storage.writer import open_writer
from tui.cli import options
from tui.cli.defaults import configured_defaults
from tui.cli.output import say
from tui.cli.run import run
from tui.text import cache_share, dollars, one_line

USUAL_MODELS = ("anthropic:claude-sonnet-5-6", "openai:gpt-6.1-sol")


@click.command()
@click.option("--model", metavar="PROVIDER:NAME", help="The model to check. Default: the config file's.")
@click.option("--base-url", metavar="URL", help="The provider's address, as for run.")
@click.option("--cache-check", is_flag=True, help="Spend a few cents on three calls, to see the cache hit.")
@options.database_option
def doctor(model: str | None, base_url: str | None, cache_check: bool, db: Path) -> int:
    """Check the browser, keys, database, log, prices, budget and telemetry."""
    if cache_check and not (model or configured_defaults(run).get("model")):
        raise SetupError("--cache-check needs --model")
    checks = _Checks(db, model, base_url)
    wanted = [checks.config, checks.browser, checks.database, checks.log, checks.keys, checks.prices]
    wanted += [checks.budget, checks.traces]
    if cache_check:
        wanted.append(checks.cache)

    async def failures() -> int:
        failed = 0
        for check in wanted:
            try:
                verdict, words = "ok", await check()
            except (SetupError, StorageError) as error:
                verdict, words, failed = "FAILED", str(error), 1
            say(f"{verdict:<8}{check.__name__:<10}{one_line(words, 1000)}")
        return failed

    return asyncio.run(failures())


class _Checks:
    """Each check gives what it found, or raises."""

    def __init__(self, db: Path, model: str | None, base_url: str | None) -> None:
        self._db = db
        self._model = model
        self._base_url = base_url

    async def config(self) -> str:
        from agent_core.config.settings import config_path

        defaults = configured_defaults(run)
        if self._model is None:
            self._model, self._base_url = defaults.get("model"), self._base_url or defaults.get("base_url")
        return str(config_path()) if config_path().exists() else f"none; it would be {config_path()}"

    async def browser(self) -> str:
        from agent_core.browser.discovery import find_browser
        from agent_core.browser.observation import BrowserLost
        from agent_core.browser.options import PageOptions
        from agent_core.browser.pool import BrowserPool

        try:
            async with BrowserPool() as pool:
                await (await pool.open(PageOptions())).start()
        except BrowserLost as lost:
            raise SetupError(f"{find_browser()}: {lost}") from None
        return f"{find_browser()} starts and opens a page"

    async def database(self) -> str:
        async with open_database(self._db) as database, database.transaction():
            [(verdict,), *_] = await database.rows("PRAGMA quick_check(1)")
            [(runs,)] = await database.rows("SELECT count(*) FROM runs")
        if verdict != "ok":
            raise StorageError(f"{self._db} is corrupt; `sqlite3 FILE .recover` can salvage it")
        status = self._db.stat()
        if os.name == "posix" and status.st_mode & 0o077:
            raise StorageError(
                f"other users can open {self._db}, which holds pages and cookies: chmod 600 it"
            )
        return f"{self._db}: {runs:,} runs, {status.st_size / 1e6:,.1f} MB"

    async def log(self) -> str:
        try:
            log.append("")
        except OSError as error:
            return f"{log.log_path()} cannot be written ({error.strerror}), so runs go on without a log"
        return str(log.log_path())

    async def keys(self) -> str:
        from agent_core.providers.client import Account, key_in
        from agent_core.providers.lookup import parse_model
        from agent_core.providers.registry import APIS

        if self._model:
            Account.from_environment(parse_model(self._model).provider, self._base_url)
        states = {api.sdk.key_variable: bool(key_in(api.sdk.key_variable)) for api in APIS}
        words = ", ".join(f"{name} is {'set' if is_set else 'not set'}" for name, is_set in states.items())
        if not (self._model or any(states.values())):
            raise SetupError(f"{words}: only the demo and local models can run")
        return words

    async def prices(self) -> str:
        from agent_core.config.settings import load_config
        from agent_core.models.catalogue import how_to_price
        from agent_core.providers.lookup import look_up, parse_model
        from agent_core.providers.registry import api_for

        found = []
        for name in map(parse_model, [self._model] if self._model else USUAL_MODELS):
            prices = look_up(name, load_config(), self._base_url).prices
            if prices is None and not api_for(name.provider).provider.is_hosted:
                return f"none for {name}, so its cost will read unknown"
            if prices is None:
                raise SetupError(how_to_price(name))
            rates = prices.base
            found.append(
                f"{name}: ${rates.input:f} in, ${rates.cache_read:f} read, ${rates.cache_write:f} write, "
                f"${rates.output:f} out a million tokens ({prices.source})"
            )
        return "; ".join(found)

    async def budget(self) -> str:
        from agent_core.config.settings import load_config

        if not (settings := load_config().budget):
            return "no daily budget is set"
        async with open_database(self._db) as database:
            today = await usage_today(database)
        return f"{dollars(today.spent)} of {dollars(settings.daily)} is spent today"

    async def traces(self) -> str:
        from agent_core.runs import telemetry

        if not telemetry.is_wanted():
            return "none are sent"
        telemetry.check()
        return (
            f"sent to the OTLP endpoint, {'with' if telemetry.sends_content() else 'without'} prompts' text"
        )

    async def cache(self) -> str:
        from agent_core.agent.cache_check import check_cache
        from agent_core.config.settings import load_config

        assert self._model
        async with open_writer(self._db) as writer:
            done = await check_cache(writer, self._model, self._base_url, load_config())
        figures = f"cache {cache_share(done.tokens)}, cost {dollars(done.cost, done.estimated)}"
        words = f"{done.answer or done.reason} (run {done.id}: {figures}{', simulated' * done.simulated})"
        if done.answer is None:
            raise SetupError(words)
        return words
