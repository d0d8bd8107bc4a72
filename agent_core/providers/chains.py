from storage.records import Json


class Chain:
    """Follows one conversation's calls, to give each request the history that the provider adds to it.

    This one is for the APIs that keep no history, where every request is whole as it is.
    """

    @staticmethod
    def link_of(body: Json) -> str | None:
        """The id of the history that a request continues."""
        return None

    @staticmethod
    def link_to(response: Json) -> str | None:
        """The id by which a later request could continue from this response."""
        return None

    @staticmethod
    def has_history(body: Json) -> bool:
        """Whether the provider is sure to hold earlier calls of this request's conversation."""
        return False

    def __contains__(self, link: str) -> bool:
        return False

    def whole(self, body: Json) -> Json:
        """The request as if it carried all its history; as far back as that was seen."""
        return body

    def add(self, body: Json, response: Json) -> None:
        """Take in a request, as it was sent, and its response."""
