"""A page cut down for a small model: the passages that fit what it is looking for, and where to go next.

Such a model reads slowly, loses its way in a long page, and cannot be relied on to turn to the next part.
"""

import re
from collections import Counter
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urldefrag

from agent_core.browser.passages import (
    FIELD,
    LINK,
    Passage,
    Weights,
    named_share,
    passages_of,
    terms,
    weigh,
    weights_of,
    words,
)
from agent_core.browser.reading import PageText
from agent_core.browser.view import Shown, wrap

EXCERPT_CHARS = 1200
WHOLE_CHARS = 1500  # a page up to this size is not cut
OPENING_CHARS = 200  # shown whatever their words, from where a reader would start
CANDIDATES = 200  # the passages that an excerpt is chosen from
TASK_WEIGHT = 0.2  # of the task's words, while the model looks for words of its own
TITLE_WEIGHT = 0.3  # of a word in the title of a page that was opened: it has done its work
COVERED_WEIGHT = 0.7  # of a word, for each chosen passage that holds it
SHOWN_WEIGHT = 0.2  # of a passage, for each time that it has been shown
FEW_MENTIONS = 3  # of a word, by a page that is about something else
GAP = "…"
MOST_LINKS = 3
RIVAL_SHARE = 0.6  # of the best link's score, for another to be named with it
LINK_SHARE = 0.6  # of the best passage's score, for a link to be pointed out

MAY_CLICK = "Unless the page states the answer, click the link that leads to it:"
MUST_CLICK = "Click the link that leads to the answer, such as:"
MUST_GO_BACK = "The task needs another page too. Note what this one states, and go back for:"
ANSWER_ALL = "This is the page that you went back for. If it states the rest, answer the whole task now."

_CONJUNCTION = re.compile(r"\b(?:and|or|than|versus)\b")


class _Link(NamedTuple):
    score: float
    name: str
    text: str
    passage: int


class Excerpts:
    def __init__(self, task: str) -> None:
        self._task = terms(task)
        self._parts = [terms(part) for part in _CONJUNCTION.split(task)]
        self._urls: list[str] = []
        self._titles: list[set[str]] = []
        self._named: list[str] = []  # links of the page before, which the task names in full
        self._sought: set[str] = set()  # the words of the link that the model was sent back for
        self._document = ""
        self._texts: set[str] = set()
        self._shown: Counter[int] = Counter()

    def show(self, page: PageText, find: str | None = None) -> Shown:
        url = urldefrag(page.url).url
        if has_arrived := [url] != self._urls[-1:]:
            self._urls.append(url)
            self._titles.append(terms(page.title))
        wanted = dict.fromkeys(self._task, TASK_WEIGHT if find else 1) | dict.fromkeys(terms(find or ""), 1)
        passages = passages_of(page.lines, set(wanted))
        weights = weights_of(passages, wanted)
        for term in weights.keys() & set().union(*self._titles):
            weights[term] *= TITLE_WEIGHT
        best = self._best_links(passages, weights)
        links = [link for link in best if link.score > best[0].score * RIVAL_SHARE]
        text = wrap(page, self._excerpt(page, passages, weights, links, is_search=bool(find)))

        if has_arrived and (advice := self._advice_on_arrival(passages, links)):
            text += f"\n{advice}"
        elif links:
            text += f"\n{MAY_CLICK} {_either(links)}"
        if has_arrived:
            self._named = [link.name for link in best if named_share(link.name, weights) == 1]
        return Shown(text, text)

    def _advice_on_arrival(self, passages: list[Passage], links: list[_Link]) -> str | None:
        is_index = self._urls[-1] == self._urls[0] or _is_mostly_links(passages)
        # The other cells of a table's row may be the answer.
        if is_index and links and " | " not in passages[links[0].passage].text:
            return f"{MUST_CLICK} {_either(links)}"
        if other := self._other_page(passages):
            self._sought = set(words(other)) & self._task
            return f'{MUST_GO_BACK} "{other}"'
        if self._sought and self._sought <= self._titles[-1]:  # or it goes back again, as it did before
            return ANSWER_ALL
        return None

    def _other_page(self, passages: list[Passage]) -> str | None:
        """If a link for one part of the task led here, that for another, unless this page covers it too."""
        if any(terms(name) & self._task for passage in passages for name in FIELD.findall(passage.text)):
            return None  # there may be something to do here first
        named = {name: set(words(name)) & self._task for name in self._named}
        followed = [found for found in named.values() if found <= self._titles[-1]]
        done = [part for part in self._parts if any(found <= part for found in followed)]
        mentions = Counter(term for passage in passages for term in passage.terms)
        covered = {term for term in mentions if mentions[term] > FEW_MENTIONS}.union(*done, *self._titles)
        return next((name for name, found in named.items() if done and found - covered), None)

    def _best_links(self, passages: list[Passage], weights: Weights) -> list[_Link]:
        """None to a page that has been opened, and none if plain text fits the task far better."""
        links = [
            _Link(passage.link_score(link[1], weights), link[1], link[0], index)
            for index, passage in enumerate(passages)
            if passage.terms
            for link in LINK.finditer(passage.text)
            if not any(terms(link[1]) <= title for title in self._titles)
        ]
        by_name: dict[str, _Link] = {}
        for link in sorted(links, key=lambda link: -link.score):
            by_name.setdefault(link.name, link)
        best = list(by_name.values())[:MOST_LINKS]
        plain = max(
            (weigh(terms(passage.plain), weights) for passage in passages if passage.terms), default=0
        )
        return best if best and best[0].score > plain * LINK_SHARE else []

    def _excerpt(
        self, page: PageText, passages: list[Passage], weights: Weights, links: list[_Link], is_search: bool
    ) -> list[str]:
        texts = [passage.text for passage in passages]
        changed = set(texts) - self._texts if page.document == self._document else set()
        self._document, self._texts = page.document, set(texts)
        if sum(map(len, page.lines)) <= WHOLE_CHARS:
            return page.lines
        first = [link.passage for link in links]
        if not is_search:
            self._shown.clear()
            first += _opening(passages, page.viewport_line)
        chosen = self._choose(passages, dict(weights), first, changed)
        table_headings = {page.headings.get(passages[index].line) for index in chosen}
        chosen |= {index for index, passage in enumerate(passages) if passage.line in table_headings}
        lines = []
        for before, index in pairwise([-1, *sorted(chosen), len(texts)]):
            lines += [GAP] * (index > before + 1) + texts[index : index + 1]
        return lines

    def _choose(
        self, passages: list[Passage], weights: Weights, first: list[int], changed: set[str]
    ) -> set[int]:
        """Each choice makes its words count for less, so that every part of the task gets a passage."""

        def rank(index: int) -> tuple[bool, float]:
            text, score = passages[index].text, passages[index].score(weights)
            nearness = 0.05 / (1 + (index - start) % len(passages))  # only breaks ties
            return text in changed, (score + nearness) * SHOWN_WEIGHT ** self._shown[index]

        start = first[-1] if first else 0
        left = nlargest(CANDIDATES, range(len(passages)), key=rank)
        chosen: set[int] = set()
        while left and sum(len(passages[index].text) for index in chosen) < EXCERPT_CHARS:
            index = first.pop(0) if first else max(left, key=rank)
            passage = passages[index]
            chosen |= {index} if passage.label is None else {index, passage.label}
            left = [other for other in left if other not in chosen]
            for term in passage.terms:
                weights[term] *= COVERED_WEIGHT
        self._shown.update(chosen)
        return chosen


def _either(links: list[_Link]) -> str:
    return " or ".join(link.text for link in links)


def _is_mostly_links(passages: list[Passage]) -> bool:
    plain = sum(len(passage.plain) for passage in passages)
    return plain < sum(len(passage.text) for passage in passages) / 3


def _opening(passages: list[Passage], viewport_line: int) -> list[int]:
    """From where the page is scrolled to, or else its main heading, which comes after the site's menus."""
    starts = (
        index
        for index, passage in enumerate(passages)
        if (passage.line >= viewport_line if viewport_line else passage.text.startswith("# "))
    )
    opening: list[int] = []
    room = OPENING_CHARS
    for index in range(next(starts, 0), len(passages)):
        room -= len(passages[index].text)
        if room < 0 and opening:
            break
        opening.append(index)
    return opening
