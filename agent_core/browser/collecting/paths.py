"""Paths such as `main > div.book > p.price:not(.old)`. They name kinds of element, and never count them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

# Their classes mostly tell of their state, and a label tells what they are.
ROW_TAGS = frozenset({"tr", "td", "th", "dd", "li", "input", "select", "textarea"})

_MARK = r"[.#@:][\w-]+"  # a class, an id, an itemprop or a control's name, and :title
_STEP = re.compile(rf"([\w-]+)((?:{_MARK})*?)((?::not\({_MARK}\))*)")
_MARGIN_TAGS = frozenset({"aside", "nav", "footer", "title"})
_MARGIN_MARK = re.compile(
    r"^[.#](sidebar|sphinxsidebar|nav|footer|toc$)|related|recommend|similar|suggest|upsell|cross-?sell"
    r"|also|breadcrumb|sponsor|advert|^[.#]ads?$",
    re.IGNORECASE,
)
_SALE_MARK = re.compile(r"sale(?!s)|special|discounted|reduced|(^.|[-_])(now|new)($|[-_])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Step:
    tag: str
    marks: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.tag + "".join(self.marks) + "".join(f":not({mark})" for mark in self.without)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(mark for mark in self.marks if mark[0] == ".")

    @property
    def margin_marks(self) -> tuple[str, ...]:
        """Those that set it apart from what the page is about."""
        return tuple(filter(_MARGIN_MARK.search, self.marks))

    @property
    def is_margin(self) -> bool:
        return self.tag in _MARGIN_TAGS or bool(self.margin_marks)

    @property
    def is_sale_wrapper(self) -> bool:
        """It is around a price only while that is reduced."""
        is_marked = self.tag == "span" and bool(self.classes) and all(map(marks_sale, self.classes))
        return self.tag == "ins" or is_marked

    def admits(self, found: "Step", *, exact: bool) -> bool:
        """If `exact`, a step with no marks admits only an element with no class."""
        return (
            self.tag == found.tag
            and all(mark in found.marks for mark in self.marks)
            and not any(mark in found.marks for mark in self.without)
            and (bool(self.margin_marks) or not found.margin_marks)
            and not (exact and not self.marks and found.classes)
        )

    def kind(self) -> "Step":
        """Authors put what an element is in its first class, and its states after that."""
        return Step(self.tag, tuple(dict.fromkeys((*self.classes[:1], *self.margin_marks))))


Path = tuple[Step, ...]


def marks_sale(text: str) -> bool:
    return bool(_SALE_MARK.search(text))


def spell(path: Path) -> str:
    return " > ".join(map(str, path))


@lru_cache(maxsize=1000)
def parse(text: str) -> Path:
    steps = []
    for piece in text.split(">") if text.strip() else ():
        if not (found := _STEP.fullmatch(piece.strip())):
            raise ValueError(f"{piece.strip()!r} is not a step of a path such as 'main > p.price'")
        marks, without = re.findall(_MARK, found[2]), re.findall(rf"\(({_MARK})\)", found[3])
        steps.append(Step(found[1], tuple(marks), tuple(without)))
    return tuple(steps)


def checked(text: str) -> str:
    return spell(parse(text))


def admits(path: Path, found: Path, *, exact: bool = True, exact_end: bool = True) -> bool:
    if len(found) > len(path):
        found = (*(step for step in found[:-1] if not step.is_sale_wrapper), found[-1])
    return len(path) == len(found) and all(
        step.admits(other, exact=exact and (exact_end or depth > 0) and step.tag not in ROW_TAGS)
        for depth, (step, other) in enumerate(zip(path[::-1], found[::-1], strict=True))
    )


def told_apart(path: Path, own: Sequence[Path], rival: Path) -> Path:
    """`path` with one more mark, that all of `own` have and `rival` lacks, or the reverse, if any."""
    if len(rival) != len(path) or any(len(one) != len(path) for one in own):
        return path
    for at in reversed(range(len(path))):
        step, theirs = path[at], rival[at].marks
        ours = [one[at].marks for one in own]
        if more := [m for m in ours[0] if m not in theirs and all(m in marks for marks in ours)]:
            return (*path[:at], replace(step, marks=(*step.marks, more[0])), *path[at + 1 :])
        if less := [m for m in theirs if not any(m in marks for marks in ours)]:
            return (*path[:at], replace(step, without=(*step.without, less[0])), *path[at + 1 :])
    return path
