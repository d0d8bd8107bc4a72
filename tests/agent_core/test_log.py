import asyncio
import gc
import json
import logging
import subprocess
import sys
from urllib.parse import quote_plus

import pytest
from aiohttp.test_utils import make_mocked_request

from agent_core import log
from agent_core.browser.secrets import Secrets
from agent_core.proxy.keys import Keys

logger = logging.getLogger("agent_core.anything")


@pytest.fixture(autouse=True)
def started():
    log.start_for_command()


def logged_error(message):
    try:
        raise ValueError(message)
    except ValueError:
        logger.exception("it failed")
    return log.log_path().read_text()


@pytest.mark.parametrize("form", [str, repr, json.dumps, quote_plus, lambda text: repr(text.encode())])
def test_a_secret_is_hidden_however_an_error_escapes_it(monkeypatch, form):
    monkeypatch.setenv("SHOP_LOGIN", 'zebra "é" \\ crossing')
    [secret] = Secrets.from_env(["SHOP_LOGIN"]).entries
    text = logged_error(f"could not type {form(secret.value)}")
    assert "Traceback" in text
    assert "could not type" in text
    assert "zebra" not in text


def test_our_key_and_a_proxied_key_are_hidden(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " gsk_of_our_own\n")
    Keys(make_mocked_request("POST", "/v1/messages", {"Authorization": "Bearer of-a-client"}))
    assert "[hidden] and [hidden]" in logged_error("gsk_of_our_own and of-a-client")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("http://me:p@ss@shop.example/a", "http://[hidden]@shop.example/a"),
        ("https://a.example/?sig=abc&x=1 failed", "https://a.example/?sig=[hidden]&x=[hidden] failed"),
        ("wss://grid.example/abc123", "wss://grid.example/[hidden]"),
        ("{'X-Api-Key': 'abc', 'Host': 'a'}", "{'X-Api-Key': '[hidden]', 'Host': 'a'}"),
        ("Cookie: a=1; b=2", "Cookie: [hidden]"),
        ("wrong key sk-ab***yz", "wrong key sk-[hidden]"),
        ("the task-list \x1b[2J", "the task-list \ufffd[2J"),
    ],
)
def test_credentials_that_nobody_registered_are_hidden_by_their_place(text, left):
    assert log.masked(text) == left


async def test_a_task_that_fails_unseen_is_logged_once_and_a_library_only_from_warnings_up():
    async def divide():
        return 1 / 0

    await asyncio.wait([asyncio.create_task(divide())])
    gc.collect()
    library = logging.getLogger("some_sdk")
    library.setLevel(logging.DEBUG)
    library.debug("a whole request")
    logger.warning("ours")
    text = log.log_path().read_text()
    assert [text.count(part) for part in ("\n    ZeroDivisionError", "a whole request", ": ours")] == [
        1,
        0,
        1,
    ]


def test_a_log_that_cannot_be_written_stops_nothing(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CACHEWATCH_LOG", str(tmp_path))
    logger.error("lost")
    assert capsys.readouterr() == ("", "")


def test_the_log_is_private_and_only_three_old_files_are_kept(monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 1)
    for n in range(6):
        logger.error("entry %s", n)
    files = sorted(log.log_path().parent.glob("cachewatch.log*"))
    assert [file.read_text().split()[-1] for file in files] == ["5", "4", "3", "2"]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_processes_lose_no_entry_when_one_of_them_rotates():
    script = (
        "from agent_core import log; log.MAX_BYTES = 100_000\n"
        "for n in range(500): log.append('x' * 99 + '\\n')"
    )
    for process in [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]:
        assert process.wait() == 0
    files = list(log.log_path().parent.glob("cachewatch.log*"))
    assert len(files) > 1
    assert [line for file in files for line in file.read_text().split()] == ["x" * 99] * 1500
