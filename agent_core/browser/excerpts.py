"""A page cut down for a small model: the passages that share the most words with what it is looking for.

Such a model reads slowly, loses its way in a long page, and cannot be relied on to turn to the next part.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import log

from agent_core.browser.reading import REF, PageText
from agent_core.browser.view import Shown, wrap

EXCERPT_CHARS = 1200
WHOLE_CHARS = 1500  # a page up to this size is not cut
PASSAGE_CHARS = 300
OPENING_CHARS = 300  # shown whatever their words, from where a reader would start
CONTEXT_WEIGHT = 0.5  # of a word in the passage before or the heading above: a value follows its label
TASK_WEIGHT = 0.2  # of the task's words, while the model looks for words of its own
SHOWN_WEIGHT = 0.2  # of a passage, for each time that it has been shown
GAP = "…"
MOST_LINKS = 3
RIVAL_SHARE = 0.7  # of the best link's score, for another to be named with it
LINK_SHARE = 0.6  # of the best passage's score, for a link to be pointed out

_UNBROKEN = re.compile(rf'\s*(?:\[{REF}\] \w+ "(?:[^"\\]|\\.){{0,200}}")?\S{{0,{PASSAGE_CHARS}}}')
_LINK = re.compile(rf'\[{REF}\] link "((?:[^"\\]|\\.)*)"')
_MARKUP = re.compile(rf"\[{REF}\] \w+")
_WORD = re.compile(r"\d+(?:\.\d+)*|[\u3040-\u9fff]|[^\W\d_]+")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ations?|ing|ed|es|e|s)$")
_FIELD = re.compile(rf"\[{REF}\] (?:textbox|searchbox|combobox|button)")
_COMMON = frozenset(
    _WORD.findall(
        "a according an and are as at be by can did do does find for from give how i in is it its many me "
        "much of on one open or page say tell that the then there this to was were what when where which who "
        "with"
    )
)


class Excerpts:
    def __init__(self, task: str) -> None:
        self._task = _words(task)
        self._document = ""
        self._passages: set[str] = set()
        self._shown: Counter[int] = Counter()

    def show(self, page: PageText, find: str | None = None) -> Shown:
        passages = [(index, text) for index, line in enumerate(page.lines) for text in _passages(line)]
        texts = [text for _, text in passages]
        wanted = dict.fromkeys(self._task, TASK_WEIGHT if find else 1) | dict.fromkeys(_words(find or ""), 1)
        weights = _weights(texts, wanted)
        changed = set(texts) - self._passages if page.document == self._document else set()
        self._document, self._passages = page.document, set(texts)
        lines = page.lines
        if sum(map(len, lines)) > WHOLE_CHARS:
            start = None if find else _start(passages, page.viewport_line)
            chosen = self._choose(texts, _scores(texts, weights), changed, start)
            table_headings = {page.headings.get(passages[index][0]) for index in chosen}
            chosen += [index for index, (line, _) in enumerate(passages) if line in table_headings]
            lines = _with_gaps(texts, sorted(set(chosen)))
        text = wrap(page, lines)
        if links := _best_links(lines, weights, page.title):
            text += (
                f"\nUnless the page states the answer, click the link that leads to it: {' or '.join(links)}"
            )
        return Shown(text, text)

    def _choose(
        self, texts: list[str], scores: list[float], changed: set[str], start: int | None
    ) -> list[int]:
        """With no `start` the model is searching, and what it has yet to see comes first."""
        opening = []
        if start is not None:
            self._shown.clear()
            opening = _fitting(texts, list(range(start, len(texts))), OPENING_CHARS)

        def rank(index: int) -> tuple[bool, float]:
            nearness = 0.05 / (1 + (index - (start or 0)) % len(texts))  # only breaks ties
            return texts[index] in changed, (scores[index] + nearness) * SHOWN_WEIGHT ** self._shown[index]

        best = sorted(set(range(len(texts))) - set(opening), key=rank, reverse=True)
        chosen = _fitting(texts, [*opening, *best], EXCERPT_CHARS)
        self._shown.update(chosen)
        return chosen


def _with_gaps(texts: list[str], chosen: list[int]) -> list[str]:
    lines = []
    for before, index in pairwise([-1, *chosen, len(texts)]):
        lines += [GAP] * (index > before + 1) + texts[index : index + 1]
    return lines


def _best_links(lines: list[str], weights: dict[str, float], title: str) -> list[str]:
    """None if plain text fits the task far better. Words in the title have led here, and count no more."""
    used = _words(title)

    def score(text: str) -> float:
        return sum(weights.get(word, 0) for word in _words(text) - used)

    by_name = {link[1]: link[0] for line in reversed(lines) for link in _LINK.finditer(line)}
    links = sorted(by_name.values(), key=lambda link: (-score(link), len(link)))
    enough = max((score(_LINK.sub("", line)) for line in lines), default=0) * LINK_SHARE
    return [link for link in links[:MOST_LINKS] if score(link) > max(enough, score(links[0]) * RIVAL_SHARE)]


def _passages(line: str) -> Iterator[str]:
    """A long line is cut after a sentence if it can be, and never inside a link."""
    passage = ""
    for word in _UNBROKEN.findall(line):
        ends_sentence = passage.endswith((".", "?", "!")) and len(passage) > PASSAGE_CHARS / 2
        if word and passage and (ends_sentence or len(passage + word) > PASSAGE_CHARS):
            yield passage.strip()
            passage = ""
        passage += word
    yield passage.strip()


def _words(text: str) -> set[str]:
    words = set(_WORD.findall(_MARKUP.sub("", text).casefold())) - _COMMON
    return {_ENDING.sub("", word) for word in words}


def _weights(texts: list[str], wanted: Mapping[str, float]) -> dict[str, float]:
    """A word counts for more, the fewer of the page's passages hold it."""
    holders = Counter(word for text in texts for word in _words(text) & wanted.keys())
    return {word: wanted[word] * log(1 + len(texts) / count) for word, count in holders.items()}


def _scores(texts: list[str], weight: dict[str, float]) -> list[float]:
    found = [_words(text) & weight.keys() for text in texts]
    scores = []
    heading: set[str] = set()
    for text, words, before in zip(texts, found, [set(), *found], strict=False):
        is_heading = text.startswith("#")
        # An entry in a list of links says nothing about the next one.
        context = set() if is_heading or _MARKUP.match(text.lstrip("-* ")) else (before | heading) - words
        own = sum(weight[word] for word in words) + bool(_FIELD.search(text))
        score = own + CONTEXT_WEIGHT * sum(weight[word] for word in context)
        scores.append(score / (2 + len(text) / PASSAGE_CHARS))  # a long passage holds words by chance
        heading = words if is_heading else heading
    return scores


def _start(passages: list[tuple[int, str]], viewport_line: int) -> int:
    """Where the page is scrolled to, or else its main heading, which comes after the site's menus."""
    if viewport_line:
        return next((i for i, (line, _) in enumerate(passages) if line >= viewport_line), 0)
    return next((i for i, (_, text) in enumerate(passages) if text.startswith("# ")), 0)


def _fitting(texts: list[str], order: list[int], chars: int) -> list[int]:
    """The first of `order` that hold this many characters."""
    for count, index in enumerate(order):
        chars -= len(texts[index])
        if chars < 0:
            return order[: max(1, count)]
    return order
