"""Browsers that die, remote browsers, and the window for logging in."""

import asyncio
import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from aiohttp import web
from PIL import Image

from agent_core.browser.discovery import find_browser, is_root
from agent_core.browser.login import save_login
from agent_core.browser.observation import BrowserLost
from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool
from agent_core.browser.switches import PROXY_ONLY
from agent_core.errors import SetupError

pytestmark = pytest.mark.asyncio(loop_scope="module")

RUNNER = """
import asyncio, signal, sys
from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool

async def main():
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    async with BrowserPool() as pool:
        session = await pool.open(PageOptions())
        print("ready", flush=True)
        await interrupted.wait()
        print("error" if (await session.start()).is_error else "still works", flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


@contextmanager
def started(*command, **options):
    """A process of our own, ended with all that it started."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(command, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            kill_tree(process)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def address_printed_by(process):
    return next("ws://" + line.split("ws://")[1].strip() for line in process.stdout if "ws://" in line)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_the_browser_survives_ctrl_c_but_not_its_runner():
    with started(sys.executable, "-c", RUNNER) as runner:
        assert runner.stdout.readline() == "ready\n"
        os.killpg(runner.pid, signal.SIGINT)  # as a terminal does
        assert runner.stdout.readline() == "still works\n"
        descendants = runner.children(recursive=True)
        flags = " ".join(descendants[1].cmdline()).split()  # the driver, then the browser
        assert "--disable-background-networking" in flags and ("--no-sandbox" in flags) == is_root()
        runner.kill()
        async with asyncio.timeout(30):
            while not all(map(is_gone, descendants)):
                await asyncio.sleep(0.05)


@pytest.mark.parametrize("victim", ["browser", "driver"])
async def test_a_dead_local_browser_is_reported_then_relaunched(visit_with, victim):
    others = set(psutil.Process().children())
    async with BrowserPool() as pool:
        (driver,) = set(psutil.Process().children()) - others
        agent = await visit_with(pool, "<body><script>document.write(document.cookie += 'n=1')</script>")
        checkpoint = await agent.session.checkpoint()
        (driver if victim == "driver" else driver.children()[0]).kill()
        with pytest.raises(BrowserLost):
            await agent.do("wait", seconds=0.2)
        assert await agent.session.checkpoint() == checkpoint
        await agent.session.close()
        assert "n=1n=1" in (await visit_with(pool, checkpoint=checkpoint)).page


async def test_runs_spread_over_two_servers_and_survive_the_death_of_one(visit_with, site, tmp_path):
    server = (
        sys.executable,
        "-m",
        "playwright",
        "run-server",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--unsafe",
    )
    with started(*server) as first, started(*server) as second:
        async with BrowserPool(remote_urls=[address_printed_by(first), address_printed_by(second)]) as pool:
            doomed, spared = await visit_with(pool, "Shop"), await visit_with(pool)
            checkpoint = await doomed.session.checkpoint()
            kill_tree(first)
            with pytest.raises(BrowserLost):
                await doomed.do("wait", seconds=0.2)
            await doomed.session.close()
            assert "Shop" in (await spared.do("read")).text
            moved = await visit_with(pool, checkpoint=checkpoint, download_dir=tmp_path)
            assert "Shop" in moved.page
            site.pages["/a.csv"] = lambda request: web.Response(text="a,b", content_type="text/csv")
            await moved.do("navigate", url=site.url("/a.csv"))
            assert (tmp_path / "a.csv").read_text() == "a,b"
            kill_tree(second)
            with pytest.raises(BrowserLost):
                await pool.open(PageOptions())


async def test_a_cdp_endpoint_on_a_2x_display_keeps_sizes_and_each_runs_rules(visit_with, site, tmp_path):
    flags = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={tmp_path}", "--no-first-run"]
    flags += [
        "--force-device-scale-factor=2",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags += [PROXY_ONLY[0] + ", EXCLUDE 127.0.0.2", *["--no-sandbox"] * is_root()]
    away = site.url("/away", "127.0.0.2")
    site.redirect("/hop", away)
    site.pages["/away"] = "<iframe src=/inner></iframe>"
    site.pages["/inner"] = "Elsewhere"
    with started(find_browser(), *flags, "about:blank") as chromium:
        endpoint = address_printed_by(chromium).replace("ws:", "http:").split("/devtools")[0]
        async with BrowserPool(remote_urls=[endpoint]) as pool:
            neighbour = await visit_with(pool, start_url=away)
            assert "Elsewhere" in neighbour.page
            site.requests.clear()
            agent = await visit_with(
                pool,
                "<a href=/hop>Redirect</a> <a href=/hop target=_blank>Popup</a><iframe src=/hop></iframe>",
                screenshots="every-step",
            )
            assert Image.open(io.BytesIO(agent.first.screenshot.jpeg)).size == (1280, 800)
            for link in ("Redirect", "Popup"):
                assert "private address" in (await agent.click(link)).text
                await agent.do("back")
            assert ("127.0.0.2", "/away") not in site.requests
            assert "Elsewhere" in (await neighbour.do("navigate", url=away)).text


async def test_no_browser_is_a_setup_error(monkeypatch, closed_port):
    for url, message in [
        ("ftp://127.0.0.1", "takes a ws://"),
        (f"ws://127.0.0.1:{closed_port}/?t=token", "no remote"),
    ]:
        with pytest.raises(SetupError, match=message) as raised:
            await BrowserPool(remote_urls=[url]).__aenter__()
        assert "token" not in str(raised.value) and "\n" not in str(raised.value)
    monkeypatch.setenv("CACHEWATCH_BROWSER", shutil.which("false"))
    with pytest.raises(SetupError, match="did not start"):
        await BrowserPool().__aenter__()


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Xvfb for a window")
async def test_a_login_made_in_a_window_is_private_and_reusable(visit_with, site, tmp_path, monkeypatch):
    site.pages["/login"] = "<script>document.cookie = 'user=ann'; fetch('/done')</script>"
    path = tmp_path / "login.json"
    quiet = tmp_path / "browser"  # the login window has no host rules, so keep it on loopback here
    quiet.write_text(f'#!/bin/sh\nexec "{find_browser()}" "{PROXY_ONLY[0]}" "$@"\n')
    quiet.chmod(0o700)
    monkeypatch.setenv("CACHEWATCH_BROWSER", str(quiet))
    with started("Xvfb", "-displayfd", "1", stderr=subprocess.DEVNULL) as display:
        monkeypatch.setenv("DISPLAY", f":{display.stdout.readline().strip()}")
        await save_login(site.url("/login"), path, lambda: site.requested("/done"))
        assert path.stat().st_mode & 0o777 == 0o600
        async with BrowserPool(headed=True) as pool:
            agent = await visit_with(
                pool, lambda r: f"Hello {r.cookies['user']}", login=path, screenshots="every-step"
            )
            assert "Hello ann" in agent.page
            assert Image.open(io.BytesIO(agent.first.screenshot.jpeg)).size == (1280, 800)
        display.terminate()
        display.wait()
