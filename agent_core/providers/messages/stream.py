"""Folding a Messages stream into a whole response."""

import json
from typing import Any

from storage.records import Json


class StreamAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.error: Json | None = None
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._message = dict(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                # These counters are cumulative: they replace the earlier ones, unless null.
                counters = {
                    key: value for key, value in (event.get("usage") or {}).items() if value is not None
                }
                self._message |= event.get("delta") or {}
                self._message["usage"] = (self._message.get("usage") or {}) | counters
            case "message_stop":
                self.finished = True
            case "error":
                self.error = event.get("error") or {}

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        if "partial_json" in delta:
            self._inputs[index] = self._inputs.get(index, "") + delta["partial_json"]
        elif "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        for key in ("text", "thinking", "signature", "content"):
            if isinstance(delta.get(key), str):
                block[key] = (block.get(key) or "") + delta[key]

    def response(self) -> Json:
        if not self._message:
            return {}
        content = [
            block | {"input": _parsed(self._inputs[index])} if self._inputs.get(index) else block
            for index, block in self._blocks.items()
        ]
        return self._message | {"content": content}


def _parsed(arguments: str) -> Any:
    """Arguments that broke off stay text, so that the loop can tell the model what was wrong."""
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments
