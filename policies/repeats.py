"""Paying once for a page that the agent keeps returning to, such as a list between its items."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from policies.conditions import Conditions
from policies.history import History, Result, Turn

AS_BEFORE = (
    ' showing="nothing new">\n</page>\nAs last shown above, with the same refs. Use read to see it again.'
)
_OPENING = re.compile(r'^(<page url="[^"\n]*") title="[^"\n]*"', re.MULTILINE)


class _Page(NamedTuple):
    lead: str  # what the action did
    address: str
    opening: str
    rest: str


def as_pointers(history: History, _: Conditions) -> History:
    """Pages of the newest step that the history already holds become a pointer. Nothing sent changes."""
    newest, turns = history.newest_step, history.turns

    def shorten(result: Result, earlier: Sequence[Result]) -> Result:
        page = _page(result.text)
        # With no lead, the model asked to read the page; after an error it needs it at hand.
        if not page or not page.lead or result.is_error or not page.rest.startswith(">"):
            return result
        before = _last_shown(page, earlier)
        if not before or (before.opening, before.rest) != (page.opening, page.rest):
            return result
        pointer = page.lead + page.opening + AS_BEFORE
        is_worth_it = len(pointer) < len(result.text) / 2
        return replace(result, text=pointer, full_text=result.text) if is_worth_it else result

    if not turns or not turns[newest].reply:
        return history
    (turn,) = _rewritten([turns[newest]], turns[:newest], shorten)
    return (
        history
        if turn is turns[newest]
        else replace(history, turns=(*turns[:newest], turn, *turns[newest + 1 :]))
    )


def without_loose_pointers(turns: Sequence[Turn]) -> list[Turn]:
    """Spell out each page whose earlier copy is gone."""

    def mend(result: Result, earlier: Sequence[Result]) -> Result:
        page = _pointer(result)
        is_loose = page and not _last_shown(page, earlier)
        return replace(result, text=result.full_text) if is_loose and result.full_text else result

    return _rewritten(turns, (), mend)


def in_full(turns: Sequence[Turn], before: Iterable[Turn]) -> list[Turn]:
    """The turns as the browser gave them, where only the pointers that were sent are known."""

    def expand(result: Result, earlier: Sequence[Result]) -> Result:
        if (page := _pointer(result)) and (shown := _last_shown(page, earlier)):
            return replace(result, text=page.lead + shown.opening + shown.rest)
        return result

    return _rewritten(turns, before, expand)


def _rewritten(
    turns: Sequence[Turn], before: Iterable[Turn], rewrite: Callable[[Result, Sequence[Result]], Result]
) -> list[Turn]:
    """A turn that does not change stays the same object, which is how the planner tells an edit."""
    earlier = [result for turn in before for result in turn.results]
    rewritten = []
    for turn in turns:
        start = len(earlier)
        for result in turn.results:
            earlier.append(rewrite(result, earlier) if result.kind == "page" else result)
        results = tuple(earlier[start:])
        rewritten.append(turn if results == turn.results else replace(turn, results=results))
    return rewritten


def _last_shown(page: _Page, earlier: Sequence[Result]) -> _Page | None:
    for result in reversed(earlier):
        shown = _page(result.text) if result.kind == "page" else None
        if shown and shown.address == page.address and shown.rest != AS_BEFORE:
            return shown
    return None


def _pointer(result: Result) -> _Page | None:
    return _page(result.text) if result.text.endswith(AS_BEFORE) else None


def _page(text: str) -> _Page | None:
    found = _OPENING.search(text)
    return _Page(text[: found.start()], found[1], found[0], text[found.end() :]) if found else None
