"""`cachewatch watch` as a process, with both upstreams on this machine."""

import asyncio
import json
import os
import shlex
import signal
import sys
from asyncio.subprocess import PIPE
from dataclasses import replace
from decimal import Decimal

import pytest
from aiohttp import web

from storage.records import Run, Tokens
from tests.agent_core.proxy.rig import BODY, answer, stub
from tui.cli.child import command_name
from tui.cli.watch_summary import verdicts

AGENT = f"""
import json, os, sys, urllib.request
calls = ("ANTHROPIC", "/v1/messages", "claude-sonnet-5-6"), ("OPENAI", "/responses", "gpt-5")
for variable, path, model in calls:
    body = json.dumps({BODY!r} | {{"model": model}}).encode()
    urllib.request.urlopen(os.environ[variable + "_BASE_URL"] + path, body).read()
print(input().upper())
"""
RUN = Run("a", "Task.", "m", "proxied", 0, "proxy", "closed", tokens=Tokens(10, 90, cache_reported=True))


async def responses(request):
    return web.json_response({"output": [], "usage": {"input_tokens": 5, "output_tokens": 5}})


@pytest.fixture
async def watch(tmp_path):
    started = []
    async with (
        stub(answer) as (anthropic, messages),
        stub(responses) as (openai, others),
        asyncio.timeout(90),
    ):

        async def start(*arguments):
            bases = {"ANTHROPIC_BASE_URL": anthropic, "OPENAI_BASE_URL": f"{openai}/gateway"}
            command = (sys.executable, "-m", "tui.cli", "watch", "--db", tmp_path / "watch.db", *arguments)
            pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
            started.append(await asyncio.create_subprocess_exec(*command, env=os.environ | bases, **pipes))
            return started[-1]

        start.paths = lambda: [request.path for request, _ in messages + others]
        yield start
        for process in started:
            if process.returncode is None:
                process.kill()


async def test_both_providers_are_recorded_and_a_missed_threshold_fails(watch, tmp_path):
    (agent := tmp_path / "agent.py").write_text(AGENT)
    flags = ("--json", "--tag", "team=ops", "--max-cost", "1", "--min-cache-share", "0.5")
    process = await watch(*flags, "--", sys.executable, agent, "secret")
    out, err = (data.decode() for data in await process.communicate(b"hello\n"))
    said, *lines = out.splitlines()
    assert (process.returncode, said) == (1, "HELLO")
    assert watch.paths() == ["/v1/messages", "/gateway/responses"]
    assert "agent.py made 2 calls in 2 runs" in err and "ok cost" in err and "FAIL the cache share" in err
    for run in map(json.loads, lines):
        assert (run["status"], run["tags"]) == ("closed", {"team": "ops"}) and "agent.py" in run["task"]
    assert len(lines) == 2 and "secret" not in out + err


async def test_a_signal_reaches_the_child_whose_status_is_given(watch):
    process = await watch("--max-cost", "1", "sh", "-c", "echo ready; exec sleep 60")
    await process.stdout.readline()
    process.terminate()
    _, err = await process.communicate()
    assert process.returncode == 128 + signal.SIGTERM and b"sh made no call" in err


async def test_a_child_that_suspends_itself_gives_the_shell_its_terminal_back(tmp_path):
    agent = ("sh", "-c", "kill -TSTP $$; exit 7")
    command = shlex.join((sys.executable, "-m", "tui.cli", "watch", "--db", str(tmp_path / "w.db"), *agent))
    script = f"{command}; echo $? > {shlex.quote(str(tmp_path / 'status'))}; fg"
    outer, inner = os.openpty()
    shell = await asyncio.create_subprocess_exec(
        "bash", "-mc", script, preexec_fn=lambda: os.login_tty(inner)
    )
    try:
        assert await asyncio.wait_for(shell.wait(), 90) == 7
    finally:
        os.close(inner)
        os.close(outer)  # which hangs up on whatever is left
    assert int((tmp_path / "status").read_text()) == 128 + signal.SIGTSTP


async def test_a_missing_command_is_named(watch):
    process = await watch("--", "no-such-agent")
    _, err = await process.communicate()
    assert (process.returncode, err) == (
        2,
        b"cachewatch: cannot run 'no-such-agent': there is no such command\n",
    )


@pytest.mark.parametrize(
    ("runs", "share", "cost", "passes"),
    [
        ([], None, None, True),
        ([], None, 1, False),
        ([RUN, RUN], "0.9", 1, True),
        ([RUN, replace(RUN, tokens=Tokens(100))], "0.9", None, False),
        ([replace(RUN, cost=Decimal("0.6"))] * 2, None, 1, False),
        ([RUN, replace(RUN, cost=None)], None, 1, False),
        ([replace(RUN, status="limit")], None, None, False),
        ([RUN, replace(RUN, status="failed", created_at=1)], None, 1, False),
        ([replace(RUN, status="failed"), replace(RUN, created_at=1)], None, 1, True),
    ],
)
def test_thresholds_judge_all_the_runs_together(runs, share, cost, passes):
    judged = verdicts(runs, share and Decimal(share), cost and Decimal(cost))
    assert all(passed for passed, _ in judged) == passes


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["/usr/bin/python", "-u", __file__, "word"], "python test_watch.py"),
        (["python", "-m", "my_agent.cli", "--key", "secret"], "python -m my_agent.cli"),
        (["npm", "run", "eval", "--password", "secret"], "npm run eval"),
        (["env", "KEY=secret", "agent"], "env"),
        (["python", "-c", "x" * 5000], "python"),
    ],
)
def test_a_command_is_named_without_its_arguments(command, name):
    assert command_name(command) == name
