"""The `cachewatch` command, without the cost of starting a process."""

import asyncio
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from unittest.mock import patch

from tui.cli import main


@dataclass
class Done:
    status: int
    out: str
    err: str


def _run(arguments):
    out, err = (TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["cachewatch", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            return Done(end.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


async def cachewatch(*arguments):
    return await asyncio.to_thread(_run, arguments)


def assert_refused(done, words):
    assert (done.status, done.out) == (2, "")
    assert words in done.err
    assert done.err.count("\n") == 1
