"""Writing a file so that it is whole or absent, private, and never in place of another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_core.errors import SetupError


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """Gives an empty file to fill, which becomes `target` if no error is raised."""
    try:
        _require_free(target)
        with TemporaryDirectory(prefix=".cachewatch-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.touch(mode=0o600)
            yield draft
            _require_free(target)
            draft.rename(target)
    except OSError as error:
        raise SetupError(f"{target} cannot be written: {error.strerror}") from error


def _require_free(target: Path) -> None:
    if os.path.lexists(target):
        raise SetupError(f"{target} already exists: remove it, or name another file")
    # SQLite would replay the log of a database that had this name into the new one.
    log = Path(f"{target}-wal")
    if log.exists() and log.stat().st_size:
        raise SetupError(f"{log} is left from another database: remove it, or name another file")
