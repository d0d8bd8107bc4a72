"""The process that reads one file. A parser that hangs, swells or crashes takes only this process with it."""

import base64
import faulthandler
import json
import os
import pickle
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from agent_core.browser.documents.content import (
    MAX_MEMORY_MB,
    MAX_SECONDS,
    ContentWriter,
    LimitReached,
    Unreadable,
)
from agent_core.browser.secrets import Secrets

OUT_OF_MEMORY = 3


def text(path: Path, kind: str, secrets: Secrets) -> dict[str, Any]:
    writer = ContentWriter(secrets)
    try:
        # Each library is slow to import, and a file needs only one.
        if kind == "PDF":
            from agent_core.browser.documents.pdf import read_pdf

            read_pdf(path, writer)
        elif kind == "XLSX":
            from agent_core.browser.documents.workbook import read_workbook

            read_workbook(path, writer)
        else:
            from agent_core.browser.documents.text import read_csv, read_json, read_text

            {"CSV": read_csv, "JSON": read_json, "text": read_text}[kind](path, writer)
    except LimitReached as limit:
        writer.content.notes.append(f"The file is too large to show whole, and its end is missing: {limit}.")
    return vars(writer.content)


def picture(path: Path, index: int, longest_side: int) -> dict[str, Any]:
    from agent_core.browser.documents.pdf import render_page

    return {"jpeg": base64.b64encode(render_page(path, index, longest_side)).decode()}


def _watch_memory() -> None:
    """Only Linux enforces a resource limit on memory."""
    process = psutil.Process()
    while process.memory_info().rss < MAX_MEMORY_MB * 1_000_000:
        time.sleep(0.01)
    os._exit(OUT_OF_MEMORY)


def main() -> None:
    faulthandler.dump_traceback_later(MAX_SECONDS + 1, exit=True)  # in case the runner is gone
    threading.Thread(target=_watch_memory, daemon=True).start()
    job, *arguments = pickle.load(sys.stdin.buffer)
    try:
        reply = text(*arguments) if job == "text" else picture(*arguments)
    except Unreadable as error:
        reply = {"unreadable": str(error)}
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    print(json.dumps(reply))


if __name__ == "__main__":
    main()
