"""Keeping a client's keys out of the record."""

import json
import re
from contextlib import suppress
from typing import Any

from aiohttp import web

from agent_core import log
from agent_core.providers.failures import error_message
from storage.records import Json

MASK = "[key]"
SHORTEST_KEY = 12  # a shorter one, such as "ollama", is a stand-in that ordinary text may hold too
ERROR_CHARS = 500
_CARRIES_KEY = re.compile(r"auth|key|token|secret|password|cookie|^sig|^code$", re.IGNORECASE)
_QUOTED_KEY = re.compile(r"\bsk-[\w*.-]+|[\w-]*\*{3,}[\w-]*")  # providers echo a wrong key half hidden
_ERROR_NAME = re.compile(r"[a-z_]{1,60}")


class Keys:
    """The credentials that came with one request."""

    def __init__(self, request: web.BaseRequest) -> None:
        fields = [*request.headers.items(), *request.query.items()]
        values = {value.split()[-1] for name, value in fields if value.strip() and _CARRIES_KEY.search(name)}
        log.hide(*values)
        self._all = sorted(values, key=len, reverse=True)
        self._long = [json.dumps(key)[1:-1].encode() for key in self._all if len(key) >= SHORTEST_KEY]

    def hidden_in(self, data: bytes) -> bytes:
        """An agent that reads its own environment puts its key into the conversation."""
        for key in self._long:
            data = data.replace(key, MASK.encode())
        return data

    def masked(self, document: Json) -> Any:
        return json.loads(self.hidden_in(json.dumps(document).encode()))

    def error_words(self, error: Any, *, with_message: bool) -> str:
        """A provider's error, from its body or its JSON. The message can quote the request."""
        if isinstance(error, bytes):
            error = error.decode(errors="replace")
            with suppress(ValueError):
                error = json.loads(error)
        if isinstance(error, dict):
            error = error.get("error", error)
        if not isinstance(error, dict):
            error = {"message": error}
        names = [str(error.get(field) or "") for field in ("code", "type")]
        words = [name for name in names if _ERROR_NAME.fullmatch(name)][:1]
        if with_message and error.get("message"):
            words.append(error_message(error))
        text = ": ".join(words)
        for key in self._all:
            edge = "" if len(key) >= SHORTEST_KEY else r"\b"
            text = re.sub(edge + re.escape(key) + edge, MASK, text)
        return _QUOTED_KEY.sub(MASK, text[:ERROR_CHARS])


def mask_mcp_credentials(body: Json) -> bool:
    """A request hands the provider the credentials for each MCP server that it names. Says if it did."""
    has_any = False
    lists = (body.get("mcp_servers"), body.get("tools"))
    for server in (server for servers in lists if isinstance(servers, list) for server in servers):
        for field in ("authorization_token", "authorization", "headers"):
            if isinstance(server, dict) and server.get(field):
                server[field], has_any = MASK, True
    return has_any
