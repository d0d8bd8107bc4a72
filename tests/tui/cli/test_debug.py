"""What reaches the log from a command, a detached runner and the dashboard."""

import logging

import pytest

from agent_core import log
from agent_core.errors import SetupError
from storage.writer import open_writer
from tests.support.dashboard import dashboard, until
from tests.support.in_process import assert_refused, cachewatch
from tui.launch import start_runner


@pytest.fixture
def broken_ls(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "a-key-of-ours")

    def fail(*_):
        raise TypeError(f"no good: {key}")

    monkeypatch.setattr("tui.cli.listing.say", fail)


async def test_an_internal_error_is_one_line_and_its_traceback_is_in_the_log(broken_ls):
    done = await cachewatch("ls")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert f"internal error (TypeError: no good: [hidden]); see {log.log_path()}" in done.err
    text = log.log_path().read_text()
    assert "in fail" in text
    assert "DEBUG" not in text


@pytest.mark.parametrize("arguments", [("--debug", "ls"), ("ls", "--debug")])
async def test_debug_goes_before_or_after_the_command(broken_ls, arguments):
    done = await cachewatch(*arguments)
    text = log.log_path().read_text()
    assert "Traceback" in done.err
    assert "cachewatch ls, Python" in text
    assert "a-key-of-ours" not in done.err + text


async def test_a_detached_runner_debugs_too(tmp_path):
    log.set_level(logging.DEBUG)
    try:
        with pytest.raises(SetupError, match="no database file"):
            await start_runner(tmp_path / "none.db", ["show", "abcd"])
    finally:
        log.set_level(logging.INFO)
    assert "cachewatch show, Python" in log.log_path().read_text()


async def test_a_failure_of_the_dashboard_is_logged(tmp_path, capsys):
    async def divide():
        return 1 / 0

    log.start_for_command()
    async with open_writer(tmp_path / "runs.db") as writer:
        with pytest.raises(Exception, match="ZeroDivisionError"):
            async with dashboard(writer) as pilot:
                pilot.app.run_worker(divide())
                await until(lambda: pilot.app.return_code)
    assert "in divide" in log.log_path().read_text()
    assert "the dashboard failed" in capsys.readouterr().err


async def test_doctor_prints_the_place_of_the_log(monkeypatch):
    monkeypatch.setenv("CACHEWATCH_BROWSER", "/no/such/browser")
    assert f"ok      log       {log.log_path()}\n" in (await cachewatch("doctor")).out
    assert_refused(await cachewatch("doctor", "--cache-check"), "needs --model")
