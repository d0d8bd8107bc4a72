"""Reading a file in a process of its own, within limits of size, time and memory."""

import asyncio
import base64
import io
import json
import logging
import os
import pickle
import sys
from asyncio.subprocess import PIPE
from pathlib import Path
from typing import Any

from PIL import Image

from agent_core.browser.documents import worker
from agent_core.browser.documents.content import MAX_FILE_MB, MAX_MEMORY_MB, MAX_SECONDS, Content, Unreadable
from agent_core.browser.observation import Screenshot
from agent_core.browser.secrets import Secrets

_KINDS = {
    "PDF": ".pdf",
    "XLSX": ".xlsx .xlsm",
    "CSV": ".csv .tsv .tab",
    "JSON": ".json .geojson",
    "text": ".txt .text .md .rst .log .xml .yaml .yml .toml .ini .conf .jsonl .ndjson .ics .vcf .sql",
}
_logger = logging.getLogger(__name__)


async def read_file(path: Path, secrets: Secrets) -> Content:
    """Raises Unreadable."""
    try:
        kind, size = _kind(path), path.stat().st_size
    except OSError:
        raise Unreadable("it is no longer in the download folder") from None
    if size > MAX_FILE_MB * 1_000_000:
        raise Unreadable(f"it is too large: the limit is {MAX_FILE_MB} MB")
    return Content(**await _work("text", path, kind, secrets))


async def picture_of(path: Path, page_index: int, longest_side: int) -> Screenshot:
    """Raises Unreadable."""
    jpeg = base64.b64decode((await _work("picture", path, page_index, longest_side))["jpeg"])
    return Screenshot(jpeg, *Image.open(io.BytesIO(jpeg)).size)


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1024)
    if start.lstrip().startswith(b"%PDF-"):
        return "PDF"
    if not path.suffix:
        return "text"
    for kind, suffixes in _KINDS.items():
        if path.suffix.lower() in suffixes.split():
            return kind
    raise Unreadable("only PDF, CSV, TSV, JSON, XLSX and plain text can be")


async def _work(*job: object) -> dict[str, Any]:
    # With -P and our own path, no module comes from the current folder, where downloads may be saved.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", worker.__name__, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(pickle.dumps(job)), MAX_SECONDS)
    except TimeoutError:
        raise Unreadable(f"it takes longer than the limit of {MAX_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode == worker.OUT_OF_MEMORY:
        raise Unreadable(f"it is too large: it needs more than the limit of {MAX_MEMORY_MB} MB of memory")
    if process.returncode:
        _logger.debug("a file could not be read: %s", errors[-2000:].decode(errors="replace"))
        raise Unreadable("it is damaged, or is not what its name says")
    reply: dict[str, Any] = json.loads(output)
    if "unreadable" in reply:
        raise Unreadable(reply["unreadable"])
    return reply
