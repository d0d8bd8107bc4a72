"""Folding a Responses stream into a whole response."""

from storage.records import Json


class StreamAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.error: Json | None = None
        self._response: Json = {}
        self._items: list[Json] = []
        self._unfinished: list[str] = []  # what has come of the item that is being written

    def feed(self, event: Json) -> None:
        kind = event.get("type")
        if isinstance(event.get("response"), dict):
            self._response = event["response"]
        if kind == "response.output_item.done":
            self._items.append(event["item"])
            self._unfinished.clear()
        elif isinstance(event.get("delta"), str):
            self._unfinished.append(event["delta"])
        elif kind in ("response.completed", "response.incomplete"):
            self.finished = True
        elif kind == "response.failed":
            self.error = self._response.get("error") or {}
        elif kind == "error":
            self.error = event.get("error") or event

    def response(self) -> Json:
        # Only the item events are sure to carry the whole encrypted reasoning.
        items = self._items
        if self._unfinished and not self.finished:  # kept, since it is billed
            content = [{"type": "output_text", "text": "".join(self._unfinished)}]
            items = [*items, {"type": "message", "status": "incomplete", "content": content}]
        return self._response | {"output": items} if items else self._response
