"""What the browser hands back. Every string here has its secrets masked already."""

from dataclasses import dataclass

from storage.records import Json


class BrowserLost(Exception):
    """The browser, or the connection to it, is gone."""


class ActionError(Exception):
    """An action failed in a way that the model can act on. A session turns it into an Observation."""


@dataclass(frozen=True)
class Screenshot:
    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Observation:
    text: str
    """For the model: the outcome, then the page or its change since the last result with a `full_text`."""
    full_text: str | None
    """The same result with the whole page, so that it stands alone. None if it shows no page."""
    url: str
    title: str
    screenshot: Screenshot | None
    is_error: bool
    collected: Json | None = None
    """For `Action.collected`."""
    facts: Json | None = None
    """For `Action.facts`."""
