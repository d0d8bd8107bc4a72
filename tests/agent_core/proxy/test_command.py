"""`cachewatch proxy` as a process."""

import asyncio
import signal
import socket
import sys
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from agent_core.config.settings import Config
from agent_core.errors import SetupError
from agent_core.proxy import server
from agent_core.proxy.options import ProxyOptions
from storage import queries
from storage.database import open_database
from tests.agent_core.proxy.rig import BODY, KEY, STREAM, open_stream, stub


async def recorded(path):
    async with open_database(path) as database:
        [run] = await queries.search_runs(database)
        [call] = await queries.calls(database, run.id)
    return run, call


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
async def test_a_signal_lets_the_call_finish_and_closes_the_run(tmp_path, stop):
    go_on = asyncio.Event()

    async def handler(request):
        response = await open_stream(request)
        await go_on.wait()
        await response.write(STREAM)
        return response

    async with stub(handler) as (upstream, _), aiohttp.ClientSession() as http, asyncio.timeout(60):
        arguments = ("proxy", "--port", "0", "--upstream", upstream, "--db", tmp_path / "proxy.db")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tui.cli", *arguments),
            stdout=PIPE,
            stderr=PIPE,
            preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # even if the tests run under nohup
        )
        try:
            url = (await process.stdout.readline()).decode().strip()
            response = await http.post(f"{url}/v1/messages", json=BODY, headers={"x-api-key": KEY})
            process.send_signal(stop)
            said = await process.stderr.readuntil(b"stopping")
            go_on.set()
            assert await response.read() == STREAM
            said += await process.stderr.read()
            assert await process.wait() == 0
        finally:
            if process.returncode is None:
                process.kill()
    run, call = await recorded(tmp_path / "proxy.db")
    assert url.startswith("http://127.0.0.1:")
    assert (run.status, call.state) == ("closed", "done")
    assert run.id.encode() in said and KEY.encode() not in said


async def test_a_call_that_outlasts_the_stop_is_cut_and_kept(tmp_path, monkeypatch):
    async def handler(request):
        await open_stream(request)
        await asyncio.Event().wait()

    monkeypatch.setattr(server, "GRACE_SECONDS", 0.05)
    async with stub(handler) as (upstream, _), aiohttp.ClientSession() as http:
        async with server.serve(tmp_path / "proxy.db", ProxyOptions(upstream, 0), Config(), print) as url:
            response = await http.post(f"{url}/v1/messages", json=BODY)
        assert b"the proxy was stopped" in await response.read()
    run, call = await recorded(tmp_path / "proxy.db")
    assert (run.status, call.state, run.estimated) == ("closed", "cancelled", True)


async def test_a_port_in_use_is_a_setup_error(tmp_path):
    async with stub() as (upstream, _):
        with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="in use"):
            options = ProxyOptions(upstream, taken.getsockname()[1])
            async with server.serve(tmp_path / "proxy.db", options, Config(), print):
                pass
