"""The `cachewatch` command in a real terminal: keys in, escape sequences out."""

import asyncio
import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from storage.writer import open_writer
from tests.support.dashboard import add_call, add_run, orders

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

RETITLE = "\x1b]2;hijacked\x07"


@pytest.fixture
async def tmux():
    async def run(*arguments):
        process = await asyncio.create_subprocess_exec(
            *("tmux", "-u", "-f", os.devnull, "-S", Path(folder) / "socket", *arguments),
            stdout=asyncio.subprocess.PIPE,
            # A size in the environment would override the terminal's own.
            env={name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")},
        )
        return (await process.communicate())[0].decode()

    with TemporaryDirectory() as folder:  # tmp_path may be too long for a socket
        yield run
        await run("kill-server")


async def test_watch_kill_resize_browse_and_quit(tmux, tmp_path):
    async def sees(wanted, *keys):
        if keys:
            await tmux("send-keys", *keys)
        deadline = asyncio.get_running_loop().time() + 60
        while wanted not in (screen := await tmux("capture-pane", "-p")):
            assert asyncio.get_running_loop().time() < deadline, f"no {wanted!r} in:\n{screen}"
            await asyncio.sleep(0.05)

    async with open_writer(tmp_path / "runs.db") as writer:
        run = add_run(writer, "aaaa1111", activity=f"[/] {RETITLE}", simulated=True)
        await writer.flush()
        command = shlex.join([sys.executable, "-m", "tui.cli", "--db", str(writer.database.path)])
        await tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", f'{command}; echo "exit $?"; cat')
        await sees("[/] �]2;hijacked�")
        assert "hijacked" not in await tmux("display-message", "-p", "#{pane_title}")

        add_call(writer, run)
        await sees("4/100")
        await tmux("send-keys", "k", "y")  # as one burst, the way a slow link delivers them
        assert await orders(writer, 1) == [("aaaa1111", "kill", "")]
        run.status = "killed"
        writer.save(run)
        await sees("✕ killed")

        await tmux("resize-window", "-x", "200", "-y", "50")
        await sees("x clear")
        await sees("History · 1 run", "h")
        await sees("No run matches", "/", "dyq")
        await sees("History · 1 run", "Escape")
        await sees("Call 1", "Enter")
        await sees("exit 0", "q")
        assert await tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
