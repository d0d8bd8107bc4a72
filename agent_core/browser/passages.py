"""A page as short passages, and how well each fits the words that are looked for."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import log

from agent_core.browser.reading import REF

PASSAGE_CHARS = 300
LABEL_CHARS = 80  # a line up to this size may name what the next one is about
CONTEXT_WEIGHT = 0.5  # of a word in the paragraph, the line before or the heading: a value follows its label
PAIR_WEIGHT = 0.5  # of two words side by side, on top of their own
PROSE_WEIGHT = 0.4  # of a link in running text, against one in a list

LINK = re.compile(rf'\[{REF}\] link "((?:[^"\\]|\\.)*)"')
FIELD = re.compile(rf'\[{REF}\] (?:textbox|searchbox|combobox|button)(?: "([^"]*))?')
_UNBROKEN = re.compile(rf'\s*(?:\[{REF}\] \w+ "(?:[^"\\]|\\.){{0,200}}")?\S{{0,{PASSAGE_CHARS}}}')
_ENTRY = re.compile(rf"[-*\d. ]*\[{REF}\] link")
_MARKUP = re.compile(rf"\[{REF}\] \w+")
_NUMBERING_OR_SUBTITLE = re.compile(r"^\w{1,4}\.[\d.]* |(?: [\u2014\u2013-]|:) .*")
_WORD = re.compile(r"\d+(?:\.\d+)*|[\u3040-\u9fff]|[^\W\d_]+")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ations?|ing|ed|es|e|(?<!s)s)$")
_COMMON = frozenset(
    _WORD.findall(
        "a about according an and are as at be by can did do does find for from give has have how i in is it "
        "its look many may me much of on one open or page s say see should tell that the then there this to "
        "under was were what when where which who why with"
    )
)

Weights = dict[str, float]


@dataclass(frozen=True)
class Passage:
    text: str
    line: int
    terms: set[str]  # only those that are looked for, as in `context`
    context: set[str]
    label: int | None  # the passage that says what this one is: a term defined, or a table's first row

    def score(self, weights: Weights) -> float:
        score = weigh(self.terms, weights) + CONTEXT_WEIGHT * weigh(self.context, weights)
        score += bool(FIELD.search(self.text))
        return score / (2 + len(self.text) / PASSAGE_CHARS)  # a long passage holds words by chance

    @property
    def plain(self) -> str:
        return LINK.sub("", self.text)

    def link_score(self, name: str, weights: Weights) -> float:
        is_listed = _ENTRY.match(self.text) or len(self.plain) < LABEL_CHARS
        return (
            weigh(terms(name), weights)
            * (0.5 + named_share(name, weights))
            * (1 if is_listed else PROSE_WEIGHT)
        )


def passages_of(lines: list[str], wanted: set[str]) -> list[Passage]:
    passages: list[Passage] = []
    heading: set[str] = set()
    before: set[str] = set()
    for number, (previous, line) in enumerate(pairwise(["", *lines])):
        found = terms(line) & wanted
        label, context = None, heading | before | found
        if " | " in line and " | " in previous:
            label = len(passages) - 1 if passages[-1].label is None else passages[-1].label
            context = heading | passages[label].terms | passages[label].context
        elif line.startswith("#") or _ENTRY.match(line):  # a list of links says nothing about its next entry
            context = found
        elif 0 < len(previous) <= LABEL_CHARS < len(line):
            label = len(passages) - 1
        for text in _cut(line):
            own = terms(text) & wanted
            passages.append(Passage(text, number, own, context - own, label))
        heading, before = found if line.startswith("#") else heading, found
    return passages


def terms(text: str) -> set[str]:
    """Words and pairs of them, so that "git bisect" finds git-bisect before any other git or bisect."""
    single = words(text)
    return {*single, *map(" ".join, pairwise(single))}


def weights_of(passages: list[Passage], wanted: Mapping[str, float]) -> Weights:
    """A term counts for more, the fewer of the page's passages hold it."""
    holders = Counter(term for passage in passages for term in passage.terms)
    return {
        term: wanted[term] * log(1 + len(passages) / count) ** 1.5 * (PAIR_WEIGHT if " " in term else 1)
        for term, count in holders.items()
    }


def weigh(found: set[str], weights: Weights) -> float:
    return sum(weights.get(term, 0) for term in sorted(found))  # in one order, so that ties stay ties


def named_share(name: str, weights: Weights) -> float:
    """How much of a link's name is looked for, leaving out its numbering and its subtitle."""
    own = [word for word in words(_NUMBERING_OR_SUBTITLE.sub("", name)) if word in weights or word.isalpha()]
    return sum(word in weights for word in own) / max(1, len(own))


def words(text: str) -> list[str]:
    found = _WORD.findall(_MARKUP.sub("", text).casefold())
    return [_ENDING.sub("", word) for word in found if word not in _COMMON]


def _cut(line: str) -> Iterator[str]:
    """A long line is cut after a sentence if it can be, and never inside a link."""
    passage = ""
    for word in _UNBROKEN.findall(line):
        ends_sentence = passage.endswith((".", "?", "!")) and len(passage) > PASSAGE_CHARS / 2
        if word and passage and (ends_sentence or len(passage + word) > PASSAGE_CHARS):
            yield passage.strip()
            passage = ""
        passage += word
    yield passage.strip()
