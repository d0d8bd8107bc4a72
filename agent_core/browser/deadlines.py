"""How long the browser is given, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Deadlines:
    action: float = 30
    """For an action, with the page load that it starts."""
    parsing: float = 10
    """For a document that has begun to arrive, after which it is shown as far as it got."""
    placeholder: float = 4
    """For a page that is empty or only says that it is loading."""
    element: float = 3
    """For an element to become clickable or editable."""
    target: float = 10
    """For the element that a routine's step names to appear."""
    reading: float = 20
    frame: float = 5
    screenshot: float = 10
    download: float = 10
    """Before the step goes on while the download continues."""
    download_notice: float = 2
    """For Chromium to announce a download, after a navigation that ended without a page."""
    housekeeping: float = 5
    """For a checkpoint, for closing, and for each attempt to revive a tab."""
