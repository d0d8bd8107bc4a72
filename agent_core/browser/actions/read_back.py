"""Comparing what a field holds with what was typed into it."""

import re
from dataclasses import dataclass
from enum import Enum, auto

_MARKS = "()/:+-"


@dataclass(frozen=True)
class Field:
    ref: str | None
    held: str
    private: bool
    """It holds a secret or a password, which is never quoted."""
    limit: int
    unseen: bool


class Taken(Enum):
    EXACTLY = auto()
    REFORMATTED = auto()
    OTHERWISE = auto()


def compare(typed: str, held: str) -> Taken:
    """A mask may add punctuation and change case, but 1.5 is not 15, -5 is not 5, and a-b is not ab."""
    if held.split() == typed.split():
        return Taken.EXACTLY
    (typed_sign, typed_groups), (held_sign, held_groups) = _groups(typed), _groups(held)
    joined = "".join(typed_groups)
    if (typed_sign, joined) != (held_sign, "".join(held_groups)):
        return Taken.OTHERWISE
    regrouped = typed_groups != held_groups and re.search(f"[{_MARKS}]", typed)
    long_number = len(held_groups) == 1 and re.fullmatch(r"\d{7,}", joined)  # as of a phone or a card
    return Taken.OTHERWISE if regrouped and not long_number else Taken.REFORMATTED


def compare_boxes(typed: str, boxes: list[Field]) -> Taken:
    """Text may run on into the next box of a code, but not into some other field."""
    if all(box.limit > 0 or len(box.held) <= len(boxes[0].held) == 1 for box in boxes):
        return compare(typed, "".join(box.held for box in boxes))
    return Taken.OTHERWISE


def compare_insertion(typed: str, before: str, selected: str, field: Field) -> Taken:
    """For text typed at the caret, in place of `selected`."""
    typed_ink, before_ink, selected_ink, held_ink = (
        "".join(text.split()) for text in (typed, before, selected, field.held)
    )
    if before_ink == selected_ink:
        return compare(typed, field.held)
    grew = len(held_ink) == len(before_ink) - len(selected_ink) + len(typed_ink)
    # Looking for the text in a private field would let guesses at it be tested.
    if grew and (field.private or _spaced(typed).rstrip() in _spaced(f" {field.held}")):
        return Taken.EXACTLY
    # The rest of an empty mask, or the end of a number that is being grouped.
    wholes = (typed, before + typed) if not selected else (typed,)
    fits = not field.private and any(compare(whole, field.held) is not Taken.OTHERWISE for whole in wholes)
    return Taken.REFORMATTED if fits and held_ink != before_ink else Taken.OTHERWISE


def _spaced(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def _groups(text: str) -> tuple[bool, list[str]]:
    """Whether it is negative, and what stands between the marks that a mask may add."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)|[$€£¥%]", "", text.strip().casefold())
    return text.startswith("-"), re.findall(rf"[^\s{_MARKS}]+", text)
