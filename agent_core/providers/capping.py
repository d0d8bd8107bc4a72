"""What the proxy must know about an API to hold someone else's calls to a limit."""

from agent_core.models.catalogue import Model
from storage.records import Json


class Capping:
    """This one is for an API with nothing special about it. An edit gives a new body."""

    def replies(self, body: Json) -> int:
        """How many the request asks for. Its output limit is for each of them."""
        return 1

    def least_output(self, body: Json) -> int:
        """The lowest output limit with which the request is still valid."""
        return 1

    def limit_field(self, model: Model) -> str | None:
        """Where the API has several names for the output limit, the one that this model's server knows."""
        return None

    def within_limit(self, body: Json, limit: int) -> Json:
        """With the settings that depend on the output limit brought below it."""
        return body

    def with_usage(self, body: Json) -> Json:
        """Asking for the token counts, where they do not come unasked."""
        return body

    def is_usage_event(self, event: Json) -> bool:
        """Whether a stream's event is there only because of `with_usage`."""
        return False

    def adds_input(self, body: Json) -> bool:
        """Whether the provider adds to the prompt on its own, as with the results of its web search."""
        return False

    def is_background(self, body: Json) -> bool:
        """Whether the call may go on at the provider after its request has been answered."""
        return False

    def unfinished_id(self, response: Json) -> str | None:
        """The id to poll, while such a call goes on."""
        return None


def tool_types(body: Json) -> list[str]:
    tools = body.get("tools")
    return (
        [str(tool.get("type")) for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
    )
