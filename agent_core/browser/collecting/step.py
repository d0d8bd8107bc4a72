"""What one use of `collect` did, as a run's record and a routine keep it. It holds no example value."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agent_core.browser.collecting import paths, patterns
from agent_core.config.files import Table
from storage.records import Json

MAX_ROWS = 5000
MAX_FIELDS = 40
ANY_SECTION = "*"

Path = Annotated[str, Field(max_length=2000), AfterValidator(paths.checked)]
Words = Annotated[str, Field(max_length=1000)]


class Anchor(Table):
    """Where a value stands on a page. All that is given must hold."""

    label: Words | None = None
    """The words that the value stands beside or under."""
    other_labels: tuple[Words, ...] = ()
    """Where labels and values are like elements in a row, the labels that are not to be taken for a value."""
    set_off: bool = False
    """There, the value is in another style than its label."""
    column: Words | None = None
    section: Words = ""
    """The heading that it comes under, other than the page's title."""
    usual_section: Words | None = None
    """The heading that it comes under, on a page that has that heading."""
    path: Path
    """The elements around it, from the body down."""
    inside: Path | None = None
    """From the labelled element down to the value."""
    until: Path | None = None
    """An element that follows the value on its line."""
    split: Words | None = None
    """What separates the parts of its line."""
    text: Annotated[Words, AfterValidator(patterns.checked)] | None = None
    """Its line, as in `In stock ({number} available)`."""
    shape: Words | None = None
    """What a value with neither label nor class looks like."""
    among: int | None = None
    """How many elements stand at its path, if even its shape says little."""
    currency: Words | None = None
    """The sign that stands before it."""
    reduced: bool | None = None
    """Whether a struck-out price stands beside it, for a field that is a sale price or a full one."""
    take: Literal["only", "first", "all"] = "only"
    including: Literal["struck", "images", "extras"] | None = None
    fragment: bool = False
    """Look only in the part of the page that the link's # names."""


class LinkList(Table):
    """Which of a page's links make up a list."""

    path: Path
    section: Words | None = None
    column: Words | None = None
    text: Words | None = None
    address: Words | None = None
    """How the path of each link's address begins."""
    follow_next: bool = False
    limit: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    """None is the whole list, however long."""


class CollectStep(Table):
    list_: LinkList | None = Field(default=None, alias="list")
    """Set if the links were a whole list, or its start."""
    links: list[str] = Field(default_factory=list, max_length=MAX_ROWS)
    """Otherwise, their addresses."""
    fields: dict[str, list[Anchor]] = Field(default_factory=dict, max_length=MAX_FIELDS)
    """A cell is filled only where all of its field's anchors agree. With no fields, no rows are made."""
    optional: list[str] = Field(default_factory=list)
    """The fields that some pages lacked."""
    stays_busy: bool = False
    """The pages' scripts go on after the values are there, so their end is not waited for."""

    def to_json(self) -> Json:
        return self.model_dump(exclude_defaults=True, by_alias=True)
