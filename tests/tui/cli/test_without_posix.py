"""Commands start and stop on a Python from which the POSIX-only parts are taken away, as on Windows."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE

from tests.support.command import finish

WITHOUT_POSIX = """
import asyncio, importlib, os, pkgutil, signal, sys
import aiohttp.web, platformdirs, plotext, psutil  # they choose by the platform's name, which is still Linux

for name in "geteuid getuid getpgid setsid killpg fork fchmod nice O_NOFOLLOW O_NONBLOCK".split():
    delattr(os, name)
for name in "SIGHUP SIGKILL SIGQUIT SIGSTOP SIGCONT SIGUSR1 SIGALRM SIGWINCH SIGPIPE alarm setitimer".split():
    delattr(signal, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "tty", "pty", "pwd", "grp"]))
del asyncio.SelectorEventLoop.add_signal_handler

for package in ("agent_core", "policies", "storage", "tui"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        # The MCP SDK chooses by the platform's name too.
        if not module.name.endswith("__main__") and ".mcp." not in module.name:
            importlib.import_module(module.name)

from tui.cli import cachewatch, main
cachewatch.main(["--help"], standalone_mode=False)
main()
"""


async def test_every_module_imports_and_the_proxy_stops_in_good_order():
    arguments = ("proxy", "--port", "0", "--upstream", "http://127.0.0.1:9")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", WITHOUT_POSIX, *arguments, stdout=PIPE, stderr=PIPE
    )
    said = await process.stderr.readline()
    if b"passing calls on" in said:
        process.send_signal(signal.SIGTERM)
    done = await finish(process)
    assert done.status == 0, said.decode() + done.err
    assert "Commands:" in done.out
    assert "stopping" in done.err
