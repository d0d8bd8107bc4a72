"""Running someone else's command on our own terminal, as if we were not there."""

import asyncio
import os
import re
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from agent_core.errors import SetupError

NAME_WORDS = 4
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", *_FROM_KEYBOARD)
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z_.:-]{0,23}")


async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Gives its exit status as a shell would: 128 and the signal's number, if one ended it."""
    loop, received = asyncio.get_running_loop(), asyncio.Queue[int]()
    numbers = [getattr(signal, name) for name in (*_PASSED_ON, "SIGCHLD") if hasattr(signal, name)]

    def take(number: int, _: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(received.put_nowait, number)

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # under nohup, the child is to ignore it too
            signal.signal(number, take)
    try:
        child = await asyncio.create_subprocess_exec(*command, env=environment, close_fds=False)
    except OSError as error:
        cause = "there is no such command" if isinstance(error, FileNotFoundError) else error.strerror
        raise SetupError(f"cannot run {command[0]!r}: {cause}") from error

    async def pass_signals_on() -> None:
        while number := await received.get():
            name = signal.Signals(number).name
            if name == "SIGCHLD":
                _suspend_with(child.pid)
            elif not (name in _FROM_KEYBOARD and _has_the_terminal()):
                with suppress(ProcessLookupError):
                    child.send_signal(number)

    passing = asyncio.create_task(pass_signals_on())
    status = await child.wait()
    passing.cancel()
    return status if status >= 0 else 128 - status


def _suspend_with(pid: int) -> None:
    """A full-screen program reads Ctrl-Z as a key and suspends only itself, but the shell waits for us."""
    with suppress(psutil.NoSuchProcess):
        if psutil.Process(pid).status() == psutil.STATUS_STOPPED and _has_the_terminal():
            signal.raise_signal(signal.SIGTSTP)


def _has_the_terminal() -> bool:
    """Then Ctrl-C has reached the child already, and a second one would break off its cleaning up."""
    if os.name == "nt":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def command_name(command: Sequence[str]) -> str:
    """Such as "python agent.py" or "npm run eval". Other arguments are left out, since they may be secret."""
    words, after_option = [Path(command[0]).name], False
    for previous, word in pairwise(command):
        if previous == "-m" and _PLAIN_WORD.fullmatch(word):
            return " ".join([*words, "-m", word])
        if os.path.isfile(word):  # noqa: PTH113  # Path raises on a very long word
            return " ".join([*words, Path(word).name])
        after_option |= not _PLAIN_WORD.fullmatch(word)
        if not after_option and len(words) < NAME_WORDS:
            words.append(word)
    return " ".join(words)
