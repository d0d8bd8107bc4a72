"""Elements of one role and name: which clues tell one from the rest, and which of them fit a description."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal

from agent_core.browser.collecting.buttons import uncounted
from agent_core.browser.targets.description import CLUES, Description
from storage.records import Json

MAX_PHRASE_CHARS = 200
MAX_PHRASES = 30
MOST_NAMING_PHRASES = 3

_MONEY = r"[$€£¥]\s?\d[\d.,]*|\d[\d.,]*\s?[$€£¥]|(?<![\w.])\d+[.,]\d\d(?![\w.])"
_PARTS = re.compile(rf"(?:^|\s)[-–—|·•:](?:\s|$)|({_MONEY})")
# Such as INV-1001, Order #17, Lamp 2 or an address. A count, a date and a time are not.
_CODE = re.compile(
    r"(?!(qty|quantity|stock|total|count|page|step|day|age|score|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    r"|(january|february|march|april|june|july|august|september|october|november|december))\b)"
    r"(([^\W\d]+[ -]){1,3}#?|#|[^\W\d]+)\d[\w-]*|\S+@\S+",
    re.IGNORECASE,
)
_STATE_OR_COMMAND = re.compile(
    r"(not |un|in)?(active|approved|available|cancell?ed|closed|completed?|delivered|disabled|done|draft|due"
    r"|enabled|failed|new|no|off|offline|on|online|open|overdue|paid|pending|(in )?progress|published"
    r"|read|ready|rejected|running|shipped|sold out|stopped|today|yes|yesterday|(just )?now"
    r"|(in|low|out of) stock)"
    r"|(add|approve|archive|book|buy|cancel|change|choose|copy|delete|details|download|edit|manage|more|open"
    r"|pay|read|reject|remove|select|show|view)( [^\W\d]+){0,2}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Candidate:
    ref: str
    name: str
    kind: Literal["row", "card", "block"]
    """What its context is from. A block is no record, so its words count only against look-alikes."""
    row: int
    """How many siblings come before that."""
    link: str | None
    context: list[str]
    columns: dict[str, list[str]]
    """Where each phrase of the context stands."""
    under: list[str]
    after: list[str]
    markup: list[str]

    @classmethod
    def read(cls, found: Json, mask: Callable[[str], str]) -> "Candidate":
        """From what scripts/targets.js says of it."""

        def masked(key: str) -> list[str]:
            return [mask(phrase) for phrase in found[key] if len(phrase) <= MAX_PHRASE_CHARS]

        before = [part for part in _parts(masked("before")) if _is_name(part)]
        columns = _columns(found, mask)
        return cls(
            found["ref"],
            mask(found["name"]),
            found["kind"],
            found["row"],
            found["link"] and mask(found["link"]),
            list(columns),
            columns,
            masked("under"),
            before[-1:],
            masked("markup"),
        )

    def fits(self, wanted: Description) -> bool:
        placed = zip(wanted.context, wanted.columns, strict=False)
        return (
            uncounted(self.name) == uncounted(wanted.name)
            and all(phrase in getattr(self, clue) for clue in CLUES for phrase in getattr(wanted, clue))
            and all(column in self.columns[phrase] for phrase, column in placed if column)
            and (not wanted.context or bool(wanted.columns) or self._is_named_by(wanted.context))
        )

    def _is_named_by(self, phrases: list[str]) -> bool:
        """With no columns to go by, one must be the record's first name or code, and not, say, its owner."""
        firsts = {_kind_of(phrase): phrase for phrase in reversed(self.context) if phrase != self.name}
        return any(phrase == firsts.get(_kind_of(phrase)) for phrase in phrases)

    @property
    def first_columns(self) -> dict[str, str]:
        """Those that a description holds it to."""
        return {phrase: at[0] for phrase, at in self.columns.items()}


def fitting(candidates: Sequence[Candidate], wanted: Description) -> list[Candidate]:
    """Links to one address count as one."""
    found = [candidate for candidate in candidates if candidate.fits(wanted)]
    return found[:1] if all(each.link and each.link == found[0].link for each in found) else found


def describe(role: str, target: Candidate, candidates: Sequence[Candidate]) -> Description:
    """A record is named even while it has no look-alike, since tomorrow another may stand in its place."""
    rivals = rivals_of(target, candidates)
    clues: Json = {clue: [] for clue in CLUES} | {"context": _naming(target, rivals, role)}
    columns = target.first_columns

    def description(clues: Json) -> Description:
        placed = [columns[phrase] for phrase in clues["context"]]
        return Description(role=role, name=target.name, columns=placed, **clues)

    described = description(clues)
    for clue, phrase in _clues_by_worth(target):
        rivals = [rival for rival in rivals if rival.fits(described)]
        narrower = description(more := clues | {clue: [*clues[clue], phrase]})
        if not all(rival.fits(narrower) for rival in rivals):
            clues, described = more, narrower
    alike = fitting(candidates, described)
    if len(alike) == 1:
        return described
    return described.model_copy(update={"position": (alike.index(target) + 1, len(alike))})


def rivals_of(target: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    return [
        each for each in candidates if each is not target and not (each.link and each.link == target.link)
    ]


def titles_and_codes(target: Candidate) -> list[str]:
    """The phrases that would name its box, if that is a record."""
    names = (phrase for phrase in target.context if _is_name(phrase) and phrase != target.name)
    return [phrase for phrase in names if phrase in target.under or _CODE.fullmatch(phrase)]


def _naming(target: Candidate, rivals: Sequence[Candidate], role: str) -> list[str]:
    """The phrases that say which record this is, and none that is likely to change, such as a price."""
    names_itself = not rivals and role != "button" and _is_name(target.name)
    if target.kind == "block" and not rivals:
        return []
    if names_itself and role == "link" and target.kind != "row":  # it may be its card's title, or come after
        titles = titles_and_codes(target)
        return [phrase for phrase in takewhile(target.name.__ne__, target.context) if phrase in titles]
    shared = {phrase for rival in rivals for phrase in rival.context}
    chosen: list[str] = []
    names_due = 1 if rivals else 2  # with no other row to compare, the first phrase may be common to all
    for phrase in target.context:
        if phrase == target.name:
            if names_itself:
                break
        elif _is_name(phrase) or (not chosen and phrase.isdecimal() and abs(int(phrase) - target.row) > 1):
            chosen.append(phrase)
            names_due -= _is_name(phrase) and phrase not in shared
        if not names_due or len(chosen) == MOST_NAMING_PHRASES:
            break
    codes = [phrase for phrase in target.context if _CODE.fullmatch(phrase) and phrase != target.name]
    return list(dict.fromkeys(chosen + codes[:1]))


def _clues_by_worth(target: Candidate) -> Iterator[tuple[str, str]]:
    yield from (("context", phrase) for phrase in target.context if _is_name(phrase))
    yield from (("under", phrase) for phrase in target.under)
    yield from (("context", phrase) for phrase in target.context)
    yield from (("after", phrase) for phrase in target.after)
    yield from (("markup", phrase) for phrase in target.markup)


def _columns(found: Json, mask: Callable[[str], str]) -> dict[str, list[str]]:
    """The second phrase in the column `Name` stands in `Name #2`."""
    columns: dict[str, list[str]] = {}
    counts = Counter[str]()
    for phrase, column in zip(found["phrases"], found["columns"], strict=True):
        name = mask(column)[:MAX_PHRASE_CHARS]
        for part in _parts([mask(phrase)]) if len(phrase) <= MAX_PHRASE_CHARS else ():
            counts[name] += 1
            columns.setdefault(part, []).append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return dict(islice(columns.items(), MAX_PHRASES))


def _parts(phrases: list[str]) -> list[str]:
    """A line such as `Lamp - $3.50` is a name and a price."""
    parts = (part.strip(" ,:") for phrase in phrases for part in _PARTS.split(phrase) if part)
    return [part for part in parts if any(map(str.isalnum, part))]


def _kind_of(phrase: str) -> str:
    if not _is_name(phrase):
        return "number" if phrase.isdecimal() else "other"
    return "address" if "@" in phrase else "code" if _CODE.fullmatch(phrase) else "name"


def _is_name(phrase: str) -> bool:
    if any(map(str.isdigit, phrase)):
        return bool(_CODE.fullmatch(phrase))
    return any(map(str.isalpha, phrase)) and not _STATE_OR_COMMAND.fullmatch(phrase)
