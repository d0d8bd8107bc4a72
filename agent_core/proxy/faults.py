"""Faults of the proxy's own, which are told to its user and never reach the client."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent_core.proxy.refusal import Refusal
from agent_core.proxy.response_reader import Unreadable
from agent_core.proxy.runs import ProxiedRun, Say

log = logging.getLogger(__name__)


@contextmanager
def guarded(what: str, say: Say, owner: ProxiedRun | None = None) -> Iterator[None]:
    """`what` is the consequence of a fault in the block."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        warning = f"{what}: {describe_fault(error)}"
        log.warning("%s\n%s", warning, "".join(traceback.format_tb(error.__traceback__)))
        if owner:
            owner.state.warn(warning)
            warning = f"run {owner.run.id}: {warning}"
        say(warning)


def describe_fault(error: Exception) -> str:
    """Where it happened, but not its message, which may quote the content or a key."""
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return "it is not valid JSON"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
