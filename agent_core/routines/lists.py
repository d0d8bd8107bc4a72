"""Where the model went through a list to its end, the routine goes to the end of today's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from agent_core.routines.moves import Move

_NEXT = re.compile(r"\W*(next|older)( \w+)?\W*|[>›»]", re.IGNORECASE)
_MORE = re.compile(r"\b(more|older)\b", re.IGNORECASE)


def with_whole_lists(moves: Sequence[Move]) -> list[Move]:
    kept: list[Move] = []
    for move in moves:
        if _takes_whole_list(move):
            _repeat_loading(kept)
            move = _across_pages(kept, move)
        kept.append(move)
    return kept


def _takes_whole_list(move: Move) -> bool:
    return not move.is_played and "list" in move.step and "limit" not in move.step["list"]


def _name(move: Move) -> str:
    return str(move.step["on"]["name"]) if move.step["do"] == "click" and not move.is_played else ""


def _repeat_loading(kept: list[Move]) -> None:
    """Clicks on "Load more" until it went, or scrolls until they brought nothing."""
    tail = list(takewhile(lambda move: move.kind == "look" or _MORE.search(_name(move)), reversed(kept)))[
        ::-1
    ]
    clicks = [move for move in tail if move.step["do"] == "click"]
    scrolls = [move for move in tail if move.step["do"] == "scroll"]
    if clicks and clicks[-1].facts.get("again") is False and len({_name(move) for move in clicks}) == 1:
        first, step = clicks[0], clicks[0].step
    elif not clicks and any(m.changed_the_text for m in scrolls) and not scrolls[-1].changed_the_text:
        first = next(move for move in scrolls if move.changed_the_text)
        step = {"do": "scroll", "direction": "bottom"} | {
            k: v for k, v in first.step.items() if k in ("on", "text")
        }
    else:
        return
    start = next(n for n, move in enumerate(kept) if move is first)
    kept[start:] = [replace(first, step=step | {"repeat": True}, kind="work", after=kept[-1].after)]


def _across_pages(kept: list[Move], last: Move) -> Move:
    """A collect on each page, and a click on "Next" between them until there was none."""
    if not (kept and kept[-1].facts.get("again") is False):
        return last
    start, path, fields = len(kept), last.step["list"]["path"], last.step["fields"].keys()
    while start >= 2 and kept[start - 1].kind == "away" and _NEXT.fullmatch(_name(kept[start - 1])):
        page = kept[start - 2]
        if not (
            _takes_whole_list(page)
            and (page.step["list"]["path"], page.step["fields"].keys()) == (path, fields)
        ):
            break
        start -= 2
    if start == len(kept):
        return last
    first, pages = kept[start], [*kept[start::2], last]
    del kept[start:]
    step = first.step | {"list": first.step["list"] | {"follow_next": True}}
    if optional := [name for name in fields if any(name in page.step.get("optional", ()) for page in pages)]:
        step["optional"] = optional
    return replace(first, step=step)
