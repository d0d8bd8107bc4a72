"""Calls that go on at the provider after their request has been answered, and the client's polls for them."""

import time
from collections.abc import Mapping

from agent_core.proxy.faults import guarded
from agent_core.proxy.response_reader import ResponseReader
from agent_core.proxy.runs import Say
from agent_core.proxy.settling import Settlement, State

UNPOLLED_SECONDS = 3600.0  # after which a call is given up, and keeps its worst case for good


class BackgroundCalls:
    """Each stays open, and reserved, until a poll shows how it ended."""

    def __init__(self, say: Say, most_bytes: int) -> None:
        self.say, self.most_bytes = say, most_bytes
        self._open: dict[str, Settlement] = {}

    def add(self, call_id: str, settlement: Settlement) -> None:
        self._abandon(call_id)  # in case a server gives one id twice
        self._open[call_id] = settlement
        owner = settlement.conversation.owner
        owner.background += 1
        owner.state.call_deferred(settlement.opened.call)

    def poll(self, path: str) -> "Poll | None":
        """For a request that fetches or cancels one of these calls."""
        call_id = path.rstrip("/").removesuffix("/cancel").rpartition("/")[2]
        return Poll(self, call_id, self._open[call_id]) if call_id in self._open else None

    def take(self, call_id: str) -> Settlement | None:
        if settlement := self._open.pop(call_id, None):
            settlement.conversation.owner.background -= 1
        return settlement

    def abandon(self, unpolled_seconds: float = UNPOLLED_SECONDS) -> None:
        for call_id, settlement in list(self._open.items()):
            if time.time() - settlement.conversation.owner.seen_at >= unpolled_seconds:
                self._abandon(call_id)

    def _abandon(self, call_id: str) -> None:
        if settlement := self.take(call_id):
            settlement.finish(0, None, "cancelled", "the proxy never saw this background call end")


class Poll:
    """Reads the response to a poll, as `Recording` reads that of a call."""

    def __init__(self, calls: BackgroundCalls, call_id: str, settlement: Settlement) -> None:
        self.reader: ResponseReader | None = None
        self._calls, self._id = calls, call_id
        self._api, self._owner = settlement.opened.request.api, settlement.conversation.owner

    def responded(self, status: int, headers: Mapping[str, str]) -> None:
        self._owner.seen_at = time.time()
        self._owner.show_waiting()
        if status == 200:
            self.reader = ResponseReader(self._api, headers, self._calls.most_bytes)

    def feed(self, chunk: bytes) -> None:
        reader, self.reader = self.reader, None
        if reader:
            with guarded("a poll could not be read", self._calls.say, self._owner):
                reader.feed(chunk) if chunk else reader.end()
                self.reader = reader

    def end(self, state: State, error: str | None = None) -> None:
        reader, self.reader = self.reader, None
        if not (reader and (reader.is_stream or state == "done")):
            return
        with guarded("a poll could not be read", self._calls.say, self._owner):
            response = reader.response()
            if not response.get("status") or self._api.capping.unfinished_id(response):
                return
            if settlement := self._calls.take(self._id):
                is_uncounted = response["status"] == "cancelled" and not response.get("usage")
                settlement.finish(200, reader, "cancelled" if is_uncounted else "done", None)
