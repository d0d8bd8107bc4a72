"""Holding a Messages call to a limit."""

from agent_core.providers.capping import Capping, tool_types
from storage.records import Json

LEAST_BUDGET = 1024  # for thinking
_HOSTED_TOOLS = ("web_search_", "web_fetch_", "code_execution_", "advisor_")


class MessagesCapping(Capping):
    def least_output(self, body: Json) -> int:
        return 2 * LEAST_BUDGET if _budget(body) else 1

    def within_limit(self, body: Json, limit: int) -> Json:
        if _budget(body) < limit:
            return body
        # A power of two, so that it seldom changes: each change loses the cached messages.
        budget = 1 << ((limit * 3 // 4).bit_length() - 1)
        return body | {"thinking": body["thinking"] | {"budget_tokens": budget}}

    def adds_input(self, body: Json) -> bool:
        return bool(body.get("mcp_servers")) or any(t.startswith(_HOSTED_TOOLS) for t in tool_types(body))


def _budget(body: Json) -> int:
    match body.get("thinking"):
        case {"budget_tokens": int(budget)}:
            return budget
    return 0
