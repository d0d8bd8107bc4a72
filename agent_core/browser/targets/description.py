"""How a run's record and a routine name an element. This is a stored format: only add to it."""

import json
from itertools import zip_longest
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from agent_core.config.files import Table
from storage.records import Json

Phrases = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
_IN_WORDS = {"context": "with", "under": "under", "after": "after", "markup": "marked"}
CLUES = tuple(_IN_WORDS)


class Description(Table):
    """All that is given must hold, each phrase in full."""

    role: str
    """A control's role, `text` or `words` for all or part of a text, or else a tag such as `<canvas>`."""
    name: str
    context: Phrases = Field(default_factory=list)
    """Phrases of its own row, card or dialog."""
    columns: Phrases = Field(default_factory=list)
    """Where each of those stands: its column's heading, or its place in the row. An empty one is anywhere."""
    under: Phrases = Field(default_factory=list)
    """Its column, or the headings of its sections."""
    after: Phrases = Field(default_factory=list)
    """The phrase that comes last before it."""
    markup: Phrases = Field(default_factory=list)
    """Attributes, as in `name=city`, for elements that look the same."""
    position: tuple[PositiveInt, PositiveInt] | None = None
    """The second of exactly three, for elements that nothing else tells apart."""
    frame: str | None = None
    at: tuple[int, int] | None = None
    """A point, in pixels from its top left corner."""

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self.columns and len(self.columns) != len(self.context):
            raise ValueError('columns needs one for each phrase of context, or "" for any column')
        return self

    def squeezed(self) -> Self:
        """As a page shows its words, which a parameter may give with more white space."""
        context = [" ".join(phrase.split()) for phrase in self.context]
        return self.model_copy(update={"name": " ".join(self.name.split()), "context": context})

    def anywhere(self) -> Self:
        return self.model_copy(update={"columns": [""] * len(self.context)})

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        words = [self.role, _quoted(self.name)]
        for clue, lead in _IN_WORDS.items():
            if phrases := getattr(self, clue):
                placed = zip_longest(phrases, self.columns if clue == "context" else ())
                said = (_quoted(phrase) + (f" in {_quoted(at)}" if at else "") for phrase, at in placed)
                words += [lead, ", ".join(said)]
        return " ".join(words)


class Targets(Table):
    """What one action is meant for."""

    on: Description | None = None
    to: Description | None = None
    """Where a drag ends."""
    focus: Description | None = None
    """What must have the focus, for keys that are sent to no element."""
    asks: str | None = None
    """The question of the dialog that it answers."""
    checked: bool | None = None
    """The state that a click is to leave a checkbox in."""
    closes_form: bool | None = None
    """The form that it sends must be gone afterwards."""
    may_fail: bool | None = None
    """The site may answer it with an error."""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
