"""Holding a Responses call to a limit."""

from agent_core.providers.capping import Capping, tool_types
from storage.records import Json

_HOSTED_TOOLS = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")


class ResponsesCapping(Capping):
    def adds_input(self, body: Json) -> bool:
        return bool(body.get("prompt")) or any(kind.startswith(_HOSTED_TOOLS) for kind in tool_types(body))

    def is_background(self, body: Json) -> bool:
        return bool(body.get("background"))

    def unfinished_id(self, response: Json) -> str | None:
        is_unfinished = response.get("status") in ("queued", "in_progress")
        return str(response["id"]) if is_unfinished and response.get("id") else None
