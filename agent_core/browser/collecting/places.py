"""Where an example's values stand on its page, and which of several places each field means."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from agent_core.browser.collecting.nodes import TITLE, Node, Span, is_margin
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.patterns import SEPARATORS, is_number, words_in

MAX_PLACES = 1000
PROSE_CHARS = 120
SUBJECT_PLACES = 5
_VIEWS = (None, "struck", "images", "extras")


@dataclass(eq=False)
class Place:
    page: Outline
    span: Span
    including: str | None
    fragment: bool

    @property
    def text(self) -> str:
        return self.page.flat[slice(*self.span)]

    @cached_property
    def holder(self) -> Node:
        return self.page.holder(*self.span)

    @cached_property
    def wholes(self) -> list[Node]:
        """The elements that hold the value and nothing else, innermost first."""
        return list(takewhile(lambda node: node.span == self.span and node.parent, self.holder.lineage()))

    @cached_property
    def line(self) -> Span:
        text, (start, end) = self.page.text, self.span
        after = text.find("\n", end)
        return text.rfind("\n", 0, start) + 1, len(text) if after < 0 else after

    @property
    def is_title(self) -> bool:
        return any(TITLE in node.step.marks for node in self.wholes)

    @property
    def opens_title(self) -> bool:
        """As json does in "json — JSON encoder", or is all of it."""
        start, end = self.span
        rests = (self.page.flat[end : title.end] for title in self.page.titles if title.start == start)
        return not is_number(self.text) and any(re.match(r"$|[(:]| [-–—|(]", rest) for rest in rests)

    @property
    def is_in_sentence(self) -> bool:
        before, after = self.around
        is_labelled = self.is_labelled_whole or before.rstrip().endswith(":")
        return len(f"{before} {after}".split()) > 3 and not is_labelled

    @property
    def is_in_longer_name(self) -> bool:
        """As git-add is in git-add--interactive, and datetime in datetime.date."""
        before, after = self.around
        is_joined = re.search(r"\w[-._]+$", before[-5:]) or re.match(r"[-._]+\w", after)
        return bool(is_joined) and not self.wholes and not is_number(self.text)

    @property
    def around(self) -> tuple[str, str]:
        """The rest of its line."""
        flat = self.page.flat
        return flat[self.line[0] : self.span[0]], flat[self.span[1] : self.line[1]]

    @property
    def is_labelled_whole(self) -> bool:
        return any(label.is_certain for node in self.wholes for label in self.page.labels.beside(node))

    @cached_property
    def names(self) -> list[set[str]]:
        """The words of each thing that the page calls it."""
        labels = self.page.labels
        before = re.split(f"[{SEPARATORS},]", self.around[0])[-1][-40:]
        after = re.split(f"[{SEPARATORS},]", self.around[1])[0][:20]
        names = [f"{before} {after}"]
        if ":" in before:
            names = [before, f"{before} {labels.section(self.holder).heading}"]
        for node in self.holder.lineage():
            is_near = node is self.holder or node.span in (self.span, self.holder.span, self.line)
            is_first = node.span in (self.span, self.holder.span) and not words_in(before)
            beside = [label for label in labels.beside(node) if label.is_certain or is_first]
            for label in beside:
                if not label.is_certain and re.search(r"[:\d]", label.text or ""):
                    continue  # the row before, with its own value
                heading = labels.section(node).heading
                names += [
                    label.text or "",
                    (label.text or "").replace("-", "").lower(),  # Wi-Fi
                    f"{label.text or ''} {label.column or heading}",
                    label.column or "",
                ]
            names += node.step.marks if is_near else ()
            if any(label.is_certain for label in beside):
                break
        return [words for name in names if (words := words_in(name))]

    def likeness(self, field: str) -> tuple[bool, int]:
        """Whether the page calls it just what the field is called, and how many words the two share."""
        wanted = words_in(field)
        return wanted in self.names, max((len(wanted & name) for name in self.names), default=0)


def places_of(page: Outline, value: str, *, fragment: bool) -> list[Place]:
    """White space does not count, and case only if the page has the value in the case given."""
    characters = "".join(value.replace("~~", "").split())
    # Raised cents, which the page's text has as 4^99, may be given as 499 or 4.99.
    pattern = r"[\s^]?".join(f"[{c}^]" if c in ".," else re.escape(c) for c in characters)
    for in_fragment in dict.fromkeys((fragment, False)):
        for flags in (re.NOFLAG, re.IGNORECASE):
            found: list[Place] = []
            for including in _VIEWS[value.startswith("~~") :]:
                if view := page.view(including, in_fragment):
                    hits = (hit.span() for hit in re.finditer(pattern, view.flat, flags))
                    spans = islice((span for span in hits if _stands_alone(view, *span)), MAX_PLACES)
                    places = [Place(view, span, including, in_fragment) for span in spans]
                    found += [place for place in places if not found or _is_extra(place)]
            if found:
                return found
    return []


def _is_extra(place: Place) -> bool:
    """It is in the text that only its view has."""
    kind = (place.including or "").removesuffix("s")
    return any(kind in node.facts for node in place.holder.lineage())


def _stands_alone(page: Outline, start: int, end: int) -> bool:
    """Not 22 in 122 or in a22f, 3 in 3.50, or art in cart. Elements part words, as spaces do."""
    text = page.text
    if page.holder(start, end).span == (start, end):
        return True
    token = re.search(r"\w*$", text[max(0, start - 20) : start]), re.match(r"\w*", text[end : end + 20])
    if (
        all(side and side[0].isascii() and side[0] for side in token)
        and page.holder(start, end).start < start
    ):
        return False

    def joined(at: int, outer: int, beyond: int) -> bool:
        if not 0 < at < len(text):
            return False
        pair = text[at - 1 : at + 1]
        if page.holder(at - 1, at).end == at or page.holder(at, at + 1).start == at:
            return False
        inner = text[2 * at - 1 - outer]
        in_number = inner.isdigit() and text[outer] in ".," and text[beyond : beyond + 1].isdigit()
        return in_number or pair.isdigit() or all(c.lower() != c.upper() for c in pair)

    return not (joined(start, start - 1, start - 2) or joined(end, end, end + 1))


def likeliest(field: str, by_field: dict[str, list[Place]]) -> list[Place]:
    """Of the places that hold the field's value, those that nothing speaks against more than the rest."""
    others = {name: places for name, places in by_field.items() if name != field}
    longer = [place for places in others.values() for place in places if place.wholes]

    def rank(place: Place) -> tuple[object, ...]:
        is_named, shared = place.likeness(field)
        is_prose = not place.wholes and place.line[1] - place.line[0] > PROSE_CHARS and not is_named
        is_anothers = not is_named and any(place.likeness(name)[0] for name in others)
        is_within = not is_named and any(_is_within(place, other) for other in longer)
        is_extra = place.including is not None and not shared
        against = is_prose, is_margin(place.holder), is_extra, is_anothers, is_within and not shared
        # Text for screen readers repeats the value, which is of use only if that has raised cents.
        is_repeat = "^" in place.text, any("unseen" in one.facts for one in place.holder.lineage())
        in_favour = is_named, shared, not place.is_in_longer_name, place.including is None
        return *(not one for one in (*against, *is_repeat)), *in_favour

    places = by_field[field]
    if is_subject(places):
        places = [place for place in places if place.opens_title or _is_stated(place, field)]
    ranks = {place: rank(place) for place in places}
    best = max(ranks.values())
    places = [place for place in ranks if ranks[place] == best]
    if any(place.is_title for place in places):
        return [place for place in places if place.is_title or place.is_labelled_whole]
    return places


def is_subject(places: list[Place]) -> bool:
    """The value opens the title and keeps recurring, so it is what the page is about."""
    return len(places) >= SUBJECT_PLACES and any(place.opens_title for place in places)


def _is_stated(place: Place, field: str) -> bool:
    """As a fact about the page's subject, and not as a mention of it."""
    if place.is_in_sentence:
        return False
    is_by_line = place.line[1] == place.span[1] and re.fullmatch(r"(?i)\W*(by|from) |.*: ?", place.around[0])
    return place.likeness(field)[0] or place.is_labelled_whole or bool(is_by_line)


def _is_within(place: Place, other: Place) -> bool:
    is_inside = other.span[0] <= place.span[0] and place.span[1] <= other.span[1]
    return place.page is other.page and is_inside and place.span != other.span
