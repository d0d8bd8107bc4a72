"""Taking the usage out of a stream, for a client that did not ask for it and may trip over it."""

import json
import re
from collections.abc import Mapping

from agent_core.providers.api import Api
from agent_core.proxy.response_reader import Unpacker

STALE_HEADERS = ("content-length", "content-encoding")  # the filtered stream is shorter, and plain
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class UsageFilter:
    def __init__(self, api: Api, headers: Mapping[str, str], most_bytes: int) -> None:
        self._api = api
        self._unpacker = Unpacker(headers, most_bytes)
        self._unfinished = b""

    def feed(self, chunk: bytes) -> bytes:
        """Gives the events that are now whole, each as it came."""
        data, start, kept = self._unfinished + self._unpacker.feed(chunk), 0, []
        for end in _EVENT_END.finditer(data):
            kept.append(self._unless_usage(data[start : end.end()]))
            start = end.end()
        self._unfinished = data[start:]
        return b"".join(kept)

    def rest(self) -> bytes:
        return self._unless_usage(self._unfinished)

    def _unless_usage(self, event: bytes) -> bytes:
        data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        try:
            parsed = json.loads(data)
        except ValueError:
            return event
        return b"" if isinstance(parsed, dict) and self._api.capping.is_usage_event(parsed) else event
