"""The log file, which all of a user's processes share and which holds no secret.

Modules log through `logging.getLogger(__name__)`. Code that learns a secret passes it to `hide`.
"""

import json
import logging
import os
import re
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, quote_plus

MAX_BYTES = 2_000_000
OLD_FILES = 3
MASK = "[hidden]"
SHORTEST_SECRET = 4  # hiding anything shorter would riddle ordinary text
MOST_SECRETS = 10_000  # a proxy may meet a new token with every request

_PACKAGES = ("agent_core", "storage", "tui")
_FORMAT = logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(name)s: %(message)s")
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Each keeps its first group, and hides the rest.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)[^\s/]+(?=@)",  # a URL's user and password
        r"(\bwss?://[^\s/]+/)[^\s'\"]+",  # a remote browser's path is often its token
        r"([?&#][\w.%-]+=)[^\s&'\"]+",  # the values in a query
        r"((?:authorization|api[-_]?key|cookie)['\"]?\s*[:=,]\s*b?['\"]?)[^'\"\n]+",
        r"(\bsk-)[\w*.-]+",
    )
]
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_secrets: OrderedDict[str, None] = OrderedDict()


def log_path() -> Path:
    from platformdirs import user_log_path

    return Path(os.environ.get("CACHEWATCH_LOG") or user_log_path("cachewatch") / "cachewatch.log")


def hide(*secrets: str) -> None:
    """Keep these values out of the log from now on."""
    for secret in secrets:
        _secrets[secret] = None
        _secrets.move_to_end(secret)
    while len(_secrets) > MOST_SECRETS:
        _secrets.popitem(last=False)


def masked(text: str) -> str:
    from_environment = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    secrets = {secret.strip() for secret in (*_secrets, *from_environment)}
    forms = {form for secret in secrets if len(secret) >= SHORTEST_SECRET for form in _escaped(secret)}
    for form in sorted(forms, key=len, reverse=True):  # one secret may hold another
        text = text.replace(form, MASK)
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{MASK}", text)
    return _CONTROLS.sub("\ufffd", text)


def _escaped(secret: str) -> set[str]:
    """The forms that a value takes in an exception's message."""
    if secret.isascii() and secret.replace("-", "").isalnum():
        return {secret}
    data = secret.encode(errors="replace")
    literals = (repr(secret), repr(data)[1:], json.dumps(secret), json.dumps(secret, ensure_ascii=False))
    return {secret, quote(data), quote(data, safe=""), quote_plus(data), *(text[1:-1] for text in literals)}


def append(text: str) -> None:
    """The file is open only for this one write, so any process may rotate it, and none waits for a lock."""
    path = log_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # there is no file yet, or another process is rotating it
        if path.stat().st_size > MAX_BYTES:
            _rotate(path)
    with open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        file.write(text.encode(errors="replace"))


def _rotate(path: Path) -> None:
    old = [Path(f"{path}.{n}") for n in range(OLD_FILES + 1)]
    path.replace(old[0])  # first, so that of several processes only one goes on
    for n in reversed(range(OLD_FILES)):
        with suppress(FileNotFoundError):
            old[n].replace(old[n + 1])


class _FileHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Exception):  # a log that cannot be written stops nothing
            # Indented, so that no text from a page can pass for an entry.
            append(masked(_FORMAT.format(record)).replace("\n", "\n    ") + "\n")


_OUR_RECORDS = _FileHandler()
# Below warnings, the providers' SDKs log whole requests.
_LIBRARY_RECORDS = _FileHandler(logging.WARNING)
_LIBRARY_RECORDS.addFilter(lambda record: record.name.partition(".")[0] not in _PACKAGES)


def start() -> None:
    """Send our own records to the file. A program that embeds us keeps its levels and its handlers."""
    for package in _PACKAGES:
        logging.getLogger(package).addHandler(_OUR_RECORDS)


def start_for_command() -> None:
    """Also take the libraries' warnings. Among them is asyncio's, of a task that failed unseen."""
    start()
    set_level(logging.INFO)
    logging.getLogger().addHandler(_LIBRARY_RECORDS)


def set_level(level: int) -> None:
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level)


def is_debug() -> bool:
    return logging.getLogger(_PACKAGES[0]).level == logging.DEBUG
