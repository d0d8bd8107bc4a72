"""Leaving out the moves that only looked. Where a move may have done more, it stays."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from agent_core.routines.moves import Move, Place, going_to, same_page

_VERBS = (
    "accept|activate|add|apply|approve|archive|buy|cancel|claim|clear|confirm|delete|disable|dismiss|enable"
    "|follow|like|log ?(?:in|out)|mark|pay|reject|remove|reset|save|send|set|sign ?(?:in|out)|star|subscribe"
    "|switch|toggle|unsubscribe|vote"
)


def without_detours(moves: Sequence[Move], collected: Collection[str]) -> list[Move]:
    """`collected` are the addresses in the run's table, which are known to be pages to read."""
    if not moves:
        return []
    route = _Route(collected)
    for move in moves:
        route.add(move)
    route.leave_dead_end()
    return _joined_up(route.kept, moves[0].before)


class _Route:
    def __init__(self, collected: Collection[str]) -> None:
        self.kept: list[Move] = []
        self._collected = set(collected)

    def add(self, move: Move) -> None:
        if move.kind in ("away", "back") and self._returns(move):
            return
        if move.step["do"] == "navigate" and not move.is_played:
            self.leave_dead_end()
        elif {"list", "links"} & move.step.keys() and not move.is_played:
            move = self._from_its_list(move)
        elif self.kept and _retypes(self.kept[-1], move):
            move = replace(move, before=self.kept.pop().before)
        self.kept.append(move)

    def leave_dead_end(self) -> None:
        """Drop the latest moves, if they only led to a page that failed or that is in the table."""
        for start in self._departures():
            if all(self._was_only_read(move) for move in self.kept[start:] if move.kind == "away"):
                del self.kept[start:]
                return

    def _departures(self) -> list[int]:
        """Where the browser left a page since it last did any work, earliest first."""
        work = [n for n, move in enumerate(self.kept) if move.kind == "work" or self._may_have_acted(move)]
        return [n for n in range(work[-1] + 1 if work else 0, len(self.kept)) if self.kept[n].kind == "away"]

    def _returns(self, move: Move) -> bool:
        """If `move` ends a detour, drop the detour."""
        if self._may_have_acted(move):
            return False
        start = next((n for n in self._departures() if self.kept[n].before == move.after), None)
        if start is None and not (move.kind == "away" and move.before == move.after):
            return False
        start = len(self.kept) if start is None else start
        detour = self.kept[start:]
        left = (detour[0] if detour else move).before
        is_as_left = left.text == move.after.text
        if not (is_as_left or all(self._was_only_read(each) for each in detour if each.kind == "away")):
            return False  # something on the way changed this page
        del self.kept[start:]
        is_untouched = not self.kept or self.kept[-1].before != self.kept[-1].after
        if not (is_as_left or is_untouched):  # coming back undid what had been done here
            self.kept.append(going_to(move.after, left))
        return True

    def _from_its_list(self, move: Move) -> Move:
        """The model may collect from the example's page, but a replay has to be on the list."""
        here = Place(move.before.tab, move.list_url or move.before.url, move.before.text)
        if move.list_url and same_page(move.list_url, move.before.url):
            return move
        count, earlier = len(self.kept), list(self.kept)
        self.leave_dead_end()
        if len(self.kept) < count and (
            not move.list_url or same_page(earlier[len(self.kept)].before.url, here.url)
        ):
            here = earlier[len(self.kept)].before
        return replace(move, before=here, after=here)

    def _was_only_read(self, move: Move) -> bool:
        is_error = move.failed or move.facts.get("status", 0) >= 400
        return is_error or bool({move.address, move.after.url} & self._collected)

    def _may_have_acted(self, move: Move) -> bool:
        """A link can do more than show a page: it may be named so, redirect, or fetch a file."""
        if move.kind != "away" or not move.address or self._was_only_read(move):
            return False
        parts, name = urlsplit(move.address), move.step.get("on", {}).get("name", "")
        return bool(
            re.match(rf"({_VERBS})\b", name, re.IGNORECASE)
            or re.search(rf"[/?&=]({_VERBS})(?![a-z])", f"{parts.path}?{parts.query}", re.IGNORECASE)
            or not same_page(move.address, move.after.url)
            or move.facts.get("status") == 0
        )


def _retypes(earlier: Move, later: Move) -> bool:
    is_typing = all(move.step["do"] == "type" and not move.is_played for move in (earlier, later))
    is_same_field = "on" in later.step and earlier.step.get("on") == later.step["on"]
    return is_typing and is_same_field and not earlier.step.get("submit") and "\n" not in earlier.step["text"]


def _joined_up(moves: Sequence[Move], start: Place) -> list[Move]:
    """With detours gone, the tabs have other numbers, and `back` may lead elsewhere."""
    joined: list[Move] = []
    here, numbers = start, {start.tab: 1}
    visited: dict[int, list[str]] = defaultdict(list, {start.tab: [start.url]})

    def take(move: Move) -> None:
        nonlocal here
        here, pages = move.after, visited[move.after.tab]
        numbers.setdefault(here.tab, len(numbers) + 1)
        if move.step["do"] == "back" and pages[-2:-1] == [here.url]:
            pages.pop()
        elif pages[-1:] != [here.url]:
            pages.append(here.url)
        joined.append(move)

    def go_to(place: Place) -> None:
        if place.url != here.url:
            take(going_to(replace(place, tab=here.tab), here))

    for move in moves:
        tool = move.step["do"]
        if move.is_played:
            take(move)
        elif tool == "tabs":
            kept = {key: numbers[n] for key in ("switch", "close") if (n := move.step.get(key)) in numbers}
            if kept:
                take(
                    replace(
                        move,
                        step={"do": tool} | kept,
                        after=move.after if move.after.tab in numbers else here,
                    )
                )
            go_to(move.after)
        elif tool == "back":
            leaves_file_or_tab = move.before.tab != move.after.tab or visited[here.tab][-2:-1] == [
                move.after.url
            ]
            take(move) if move.before == here and leaves_file_or_tab else go_to(move.after)
        else:
            if tool != "navigate":
                go_to(move.before)
            stays = move.before.tab == move.after.tab
            take(replace(move, after=replace(move.after, tab=here.tab)) if stays else move)
    return joined
