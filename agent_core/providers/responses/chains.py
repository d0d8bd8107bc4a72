"""Histories that OpenAI keeps on its side, behind `previous_response_id` or `conversation`."""

from agent_core.providers import chains
from agent_core.providers.responses.reader import input_items
from storage.records import Json


def link_of(body: Json) -> str | None:
    """The id of the history that a request continues."""
    conversation = body.get("conversation")
    link = body.get("previous_response_id") or (
        conversation.get("id") if isinstance(conversation, dict) else conversation
    )
    return link if isinstance(link, str) else None


class Chain(chains.Chain):
    link_of = staticmethod(link_of)

    @staticmethod
    def link_to(response: Json) -> str | None:
        return response["id"] if isinstance(response.get("id"), str) else None

    @staticmethod
    def has_history(body: Json) -> bool:
        return bool(body.get("previous_response_id"))

    def __init__(self) -> None:
        # By id: the history that the call continued, and the items that it added.
        self._links: dict[str, tuple[str | None, list[Json]]] = {}
        self._latest: dict[str, str] = {}  # a conversation's latest response

    def __contains__(self, link: str) -> bool:
        return link in self._links or link in self._latest

    def whole(self, body: Json) -> Json:
        link, parts = self._response_id(link_of(body)), []
        while link:
            link, items = self._links[link]
            parts.append(items)
        if not parts:
            return body
        return body | {"input": [item for items in reversed(parts) for item in items] + input_items(body)}

    def add(self, body: Json, response: Json) -> None:
        link, response_id = link_of(body), self.link_to(response)
        if link is None:  # a client that resends its history would pile up copies of it here
            self._links.clear()
            self._latest.clear()
        is_kept = link is not None or body.get("store") is not False
        if is_kept and response_id and response_id not in self._links:
            items = input_items(body) + (response.get("output") or [])
            self._links[response_id] = self._response_id(link), items
            if link and not body.get("previous_response_id"):
                self._latest[link] = response_id

    def _response_id(self, link: str | None) -> str | None:
        return link if link in self._links else self._latest.get(link or "")
