"""Starting a runner as a process of its own, so that its runs outlive the screen."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

from agent_core import log
from agent_core.errors import SetupError

_DETACHED = "CACHEWATCH_DETACHED"
_APART_FROM_TERMINAL: dict[str, Any]
if sys.platform == "win32":
    _APART_FROM_TERMINAL = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
else:
    _APART_FROM_TERMINAL = {"start_new_session": True}


async def start_runner(database: Path, arguments: Sequence[str]) -> list[str]:
    """Run a cachewatch command, such as ["resume", RUN], in the background; give the ids of its runs."""
    command = [sys.executable, "-P", "-m", "tui.cli", *["--debug"] * log.is_debug(), *arguments]
    environment = os.environ | {_DETACHED: "1", "CACHEWATCH_DB": str(database.resolve())}
    with TemporaryFile("w+", errors="replace") as errors:
        # Not an asyncio subprocess, which would be killed when its event loop closes.
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            **_APART_FROM_TERMINAL,
        )
        assert process.stdout
        with process.stdout:
            try:
                announcement = await asyncio.to_thread(process.stdout.readline)
            except asyncio.CancelledError:  # such as by Ctrl-C: nobody knows of the runs, so none may go on
                process.terminate()
                raise
        if announcement:
            return cast(list[str], json.loads(announcement))
        await asyncio.to_thread(process.wait)
        errors.seek(0)
        last_words = errors.read().strip().rpartition("\n")[2]
    raise SetupError(last_words.removeprefix("cachewatch: ") or "the runner stopped before it started a run")


def is_detached() -> bool:
    return _DETACHED in os.environ


def announce(run_ids: Sequence[str]) -> None:
    """Tell whoever started this runner that it is under way, and fall silent: the record has the rest."""
    if is_detached():
        print(json.dumps(list(run_ids)), flush=True)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, sys.stdout.fileno())
        os.dup2(nowhere, sys.stderr.fileno())
