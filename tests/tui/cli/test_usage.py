"""Bad usage and set-up: one line, exit 2, and nothing opened."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from storage.records import Run
from storage.writer import open_writer
from tests.support.command import KEYS, cachewatch
from tui.cli import main
from tui.cli.resume import rerun, resume
from tui.cli.run import run

RUN = ("run", "a task", "--model", "anthropic:claude-sonnet-5-6")
LOCAL = ("run", "a task", "--model", "compatible:mine", "--base-url", "http://127.0.0.1:9/v1")


@pytest.fixture
def refusal(monkeypatch, capsys):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    # Were a check ever to let one of these through, there would still be no browser to start.
    monkeypatch.setenv("CACHEWATCH_BROWSER", "/no/such/browser")

    def of(*arguments):
        monkeypatch.setattr(sys, "argv", ["cachewatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        assert (exited.value.code, out, err.count("\n")) == (2, "", 1), err
        return err

    return of


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("rnu",), "No such command"),
        ((), "needs a terminal"),
        (("run", "a task"), "--model"),
        (("run", "--model", "openai:gpt-6.1-sol"), "give either a TASK"),
        (("run", " ", "--model", "openai:gpt-6.1-sol"), "task is empty"),
        (("run", "x" * 100_001, "--model", "openai:gpt-6.1-sol"), "limit of 100,000"),
        (("run", "a task", "--model", "sonnet"), "write PROVIDER:NAME"),
        (("run", "a task", "--model", "anthropic:claude-sonet-5-6"), "did you mean 'claude-sonnet-5-6'"),
        (("run", "a task", "--model", "compatible:mine"), "needs --base-url"),
        ((*LOCAL, "--max-cost", "1"), "prices = { input"),
        ((*LOCAL, "--max-total-cost", "1"), "prices = { input"),
        ((*RUN, "--policy", "batch-1:1"), "unknown policy"),
        ((*RUN, "--max-steps", "0"), "--max-steps"),
        ((*RUN, "--max-steps", "1.5"), "whole number"),
        ((*RUN, "--max-cost", "nan"), "--max-cost"),
        ((*RUN, "--max-cost", "-1"), "above 0"),
        ((*RUN, "--max-time", "inf"), "--max-time"),
        ((*RUN, "--max-tokens", "1e99"), "at most"),
        ((*RUN, "--history-budget", "5"), "at least 1,000"),
        ((*RUN, "--screenshot-size", "big"), "1280x800"),
        ((*RUN, "--url", "file:///etc/hostname"), "not a web address"),
        ((*RUN, "--base-url", "localhost:8080"), "http(s) address"),
        ((*RUN, "--base-url", "http://me:word@127.0.0.1:9"), "may not hold a password"),
        ((*RUN, "--secret", "NOT_SET_ANYWHERE"), "is not set"),
        ((*RUN, "--answer-schema", "no-such.json"), "cannot read no-such.json"),
        (("show", "abc"), "no database file"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_opened(refusal, arguments, words):
    assert words in refusal(*arguments)
    assert not Path(os.environ["CACHEWATCH_DB"]).exists()


def test_a_missing_key_or_browser_is_named(refusal, monkeypatch):
    assert "CACHEWATCH_BROWSER" in refusal(*RUN)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY is not set" in refusal(*RUN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[defaults]\nmax_cots = 1", "did you mean 'max_cost'"),
        ("[defaults]\nmax_cost = -1", "defaults.max_cost: the cost limit"),
        ("[defaults]\nmodel = ['a']", "takes a single value"),
        ("[defaults]\npolicy = 'nonsense'", "unknown policy 'nonsense'"),
        ("[default]", "did you mean 'defaults'"),
        ("[models.'openai:x']\nprices = { input = 1 }", "prices.output' is missing"),
        ("[defaults", "not valid TOML"),
    ],
)
def test_a_bad_config_file_names_the_key(refusal, configure, text, words):
    configure(text)
    assert words in refusal(*RUN)


def test_the_config_gives_defaults_and_prices_and_flags_win(refusal, configure):
    defaults = "[defaults]\nmodel = 'openai:mine'\nmax-cost = 2\npolicy = ['tail', 'bad']\n"
    configure(defaults)
    assert "unknown policy 'bad'" in refusal("run", "a task", "--model", "openai:gpt-6.1-sol")
    assert "no prices are known for the model openai:mine" in refusal("run", "a task", "--policy", "auto")
    configure(f"{defaults}[models.'openai:mine']\nprices = {{ input = 1, output = 2 }}")
    assert "CACHEWATCH_BROWSER" in refusal("run", "a task", "--policy", "auto")


async def save(*runs):
    async with open_writer(Path(os.environ["CACHEWATCH_DB"])) as writer:
        for made in runs:
            writer.save(made)


async def test_s2_text_cannot_drive_the_terminal():
    hostile = "[/] [b + [ref=e12] \x1b[2J\x1b]0;x\x07\x9b"
    await save(Run("aaaa1111", hostile, hostile, "auto", 0, status="failed", reason=hostile, answer=hostile))
    for arguments in (
        ["ls"],
        ["show", "aaaa"],
        ["show", "aaaa", "--json"],
        ["kill", "aaaa"],
        ["show", hostile],
    ):
        done = await cachewatch(*arguments)
        assert not set(done.out + done.err) & set("\x1b\x07\x9b")
        assert arguments[0] == "kill" or "[/] [b + [ref=e12]" in done.out + done.err


async def test_clean_removes_only_old_runs_and_only_when_told():
    now = time.time()
    ages = {"old": now - 40 * 86_400, "new": now}
    await save(
        *(Run(name, "t", "m", "auto", at, status="answered", ended_at=at) for name, at in ages.items())
    )
    assert "add --yes" in (await cachewatch("clean", "--older-than", 30)).err
    assert "Removed 1 run" in (await cachewatch("clean", "--older-than", 30, "--yes")).out
    assert [run["id"] for run in (await cachewatch("ls", "--json")).objects] == ["new"]


@pytest.mark.parametrize(("line", "offered"), [("who", ""), ("wh", "whatif"), ("kill ab", "abcd1234")])
async def test_the_shell_completes_commands_and_runs(line, offered):
    await save(Run("abcd1234", "t", "m", "auto", 0, status="answered"))
    words = {"COMP_WORDS": f"cachewatch {line}", "COMP_CWORD": str(len(line.split()))}
    done = await cachewatch(env=words | {"_CACHEWATCH_COMPLETE": "bash_complete"})
    assert done.out.strip().removeprefix("plain,") == offered


@pytest.mark.parametrize("command", ["--help", "ls"])
def test_quick_commands_import_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tui.cli", command], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in imported
    assert not imported & {
        "anthropic",
        "openai",
        "playwright",
        "textual",
        "pydantic",
        "aiohttp",
        "mcp",
        "jinja2",
    }


def test_a_configured_address_is_only_for_the_configured_provider(configure):
    configure("[defaults]\nmodel = 'compatible:mine'\nbase_url = 'http://127.0.0.1:9/v1'")
    assert run.make_context("run", ["a task"]).params["base_url"] == "http://127.0.0.1:9/v1"
    assert run.make_context("run", list(RUN[1:])).params["base_url"] is None


@pytest.mark.parametrize("command", [resume, rerun])
def test_a_run_that_goes_again_keeps_its_settings_and_takes_the_configured_total(configure, command):
    configure("[defaults]\nmax_total_cost = 2\nmax_cost = 9\npolicy = 'tail'")
    given = command.make_context("again", ["abcd"]).params
    assert (given["max_total_cost"], given["max_cost"], given.get("policies", ())) == (2, None, ())
