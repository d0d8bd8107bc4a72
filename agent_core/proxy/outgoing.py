"""What goes to the upstream: the client's own bytes, unless the request has been changed."""

import json
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace

from pydantic_core import PydanticSerializationError, to_json

from agent_core.providers.requests import Request
from agent_core.proxy.keys import Keys, mask_mcp_credentials
from agent_core.proxy.response_reader import Unpacker, Unreadable
from policies.prompt import Prompt
from storage.records import Json

# Gives a new body and leaves the old one alone. It is run on the real body and on the masked copy alike.
Edit = Callable[[Json], Json]
_SIGNING_HEADERS = ("signature", "digest", "content-digest", "repr-digest", "content-md5")


class ClientBody:
    """A request's body as it came, and a copy that may be recorded, in which keys are masked."""

    def __init__(self, raw: bytes, headers: Mapping[str, str], keys: Keys, most_bytes: int) -> None:
        self._data = Unpacker(headers, most_bytes).feed(raw)
        self.size = len(self._data)
        masked = keys.hidden_in(self._data)
        self.masked: Json = json.loads(masked)
        if not isinstance(self.masked, dict):
            raise Unreadable("its body is not a JSON object")
        self.holds_keys = mask_mcp_credentials(self.masked) or masked != self._data
        is_aws = headers.get("authorization", "").startswith("AWS4-")
        self.is_signed = is_aws or any(name in headers for name in _SIGNING_HEADERS)

    def real(self) -> Json:
        body: Json = json.loads(self._data)
        return body


class Outgoing:
    def __init__(self, body: ClientBody, request: Request, read_prompt: Callable[[Json], Prompt]) -> None:
        self.original = request  # as the client wrote it
        self.request = request  # as it is sent, which is what limits reserve for and the record keeps
        self.size = body.size
        self.can_change = not body.is_signed  # a signature would not match another body
        self._real = body.real if body.holds_keys else None
        self._read_prompt = read_prompt
        self._edits: list[Edit] = []

    def copy(self) -> "Outgoing":
        """For trying edits that are not to be sent."""
        other = copy(self)
        other._edits = [*self._edits]
        return other

    def change(self, edit: Edit) -> bool:
        """Make an edit, before the call enters the record. Says whether it made a difference."""
        if not self.can_change or (body := edit(self.request.body)) == self.request.body:
            return False
        self.request = replace(self.request, body=body, prompt=self._read_prompt(body))
        self._edits.append(edit)
        return True

    def undo(self, edit: Edit) -> None:
        """Take one edit back, and keep the others."""
        others = [other for other in self._edits if other is not edit]
        self.request, self._edits = self.original, []
        for other in others:
            self.change(other)

    def changed_bytes(self) -> bytes | None:
        """Plain JSON, even if the client's was compressed. None if the client's own bytes are to go."""
        if not self._edits:
            return None
        body = self.request.body
        if self._real:
            body = self._real()
            for edit in self._edits:
                body = edit(body)
        try:
            return to_json(body)  # several times faster than the standard library, on screenshots
        except PydanticSerializationError:  # half a surrogate pair, which only an escape can write
            return json.dumps(body).encode()
