"""Reading a copy of a body while the original passes on untouched."""

import json
import zlib
from collections.abc import Mapping

from agent_core.providers.api import Api
from storage.records import Json

READABLE_ENCODINGS = ("identity", "gzip", "deflate")


class Unreadable(Exception):
    """The message says why, and quotes nothing of the body."""


class Unpacker:
    """Undoes a content encoding, piece by piece, up to a size."""

    def __init__(self, headers: Mapping[str, str], most: int) -> None:
        self.encoding = headers.get("content-encoding", "identity").strip().lower()
        self._room = most
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # takes either header

    def feed(self, data: bytes) -> bytes:
        if self.encoding not in READABLE_ENCODINGS:
            raise Unreadable("it is compressed with neither gzip nor deflate")
        if self.encoding != "identity":
            data = self._inflater.decompress(data, self._room + 1)
        self._room -= len(data)
        if self._room < 0:
            raise Unreadable("it is larger than --max-body")
        return data


class ResponseReader:
    """Gathers a response, streamed or whole."""

    def __init__(self, api: Api, headers: Mapping[str, str], most: int) -> None:
        self.is_stream = "text/event-stream" in headers.get("content-type", "").lower()
        self.assembler = api.assembler()
        self.has_ended = False  # the stream has sent its last event
        self._api = api
        self._unpacker = Unpacker(headers, most)
        self._unread: list[bytes] = []  # of a stream, the line that is still arriving; else the whole body
        self._data: list[bytes] = []  # of the event that is still arriving
        self._is_in_event = False
        self._after_return = False

    @property
    def is_readable_stream(self) -> bool:
        return self.is_stream and self._unpacker.encoding in READABLE_ENCODINGS

    @property
    def takes_event(self) -> bool:
        """Whether an event of the proxy's own could follow what has passed so far."""
        is_between = not (self._is_in_event or self._unread)
        return self.is_stream and is_between and self._unpacker.encoding == "identity"

    def feed(self, chunk: bytes) -> None:
        data = self._unpacker.feed(chunk)
        if not self.is_stream:
            self._unread.append(data)
        elif data:
            self._split(data.removeprefix(b"\n") if self._after_return else data)
            self._after_return = data.endswith(b"\r")

    def _split(self, data: bytes) -> None:
        for piece in data.splitlines(keepends=True):
            self._unread.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._unread = b"".join(self._unread).rstrip(b"\r\n"), []
                self._take_line(line)

    def end(self) -> None:
        """The body is over. Some servers leave out the blank line after their last event."""
        if self.is_stream and not self._unread:
            self._take_line(b"")

    def _take_line(self, line: bytes) -> None:
        self._is_in_event = bool(line)
        if line.startswith(b"data:"):
            self._data.append(line[5:])
        elif not line:
            data, self._data = b"\n".join(self._data).strip(), []
            if data.startswith(b"{"):
                self.assembler.feed(json.loads(data))
            closing = self._api.closing_data
            self.has_ended |= data == closing if closing else self.assembler.finished

    @property
    def body(self) -> bytes:
        """Of a response that is not a stream."""
        return b"".join(self._unread)

    def response(self) -> Json:
        response = self.assembler.response() if self.is_stream else json.loads(self.body)
        if not isinstance(response, dict):
            raise Unreadable("it is not a JSON object")
        return response
