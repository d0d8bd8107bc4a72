from dataclasses import dataclass, field

from agent_core.providers.api import Api
from storage.records import Json


@dataclass(eq=False)
class Rejection(Exception):
    """An HTTP error in place of a reply. Nothing is billed."""

    message: str
    status: int = 400
    code: str | None = None
    fields: Json = field(default_factory=dict)  # laid over the body's `error` object
    headers: dict[str, str] = field(default_factory=dict)

    def body(self, api: Api) -> Json:
        body = api.error_body(self.status, self.message, self.code)
        return body | {"error": body["error"] | self.fields}


def too_long(provider: str, tokens: int, window: int) -> Rejection:
    if provider == "anthropic":
        return Rejection(f"prompt is too long: {tokens} tokens > {window} maximum")
    message = f"Your input of {tokens} tokens exceeds the context window of this model, {window} tokens."
    return Rejection(message, code="context_length_exceeded")


def too_large() -> Rejection:
    return Rejection("Request exceeds the maximum allowed number of bytes.", 413)
