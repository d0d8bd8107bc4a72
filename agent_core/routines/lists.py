"""Where the model went through a list to its end, the routine goes to the end of today's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from agent_core.browser.collecting.buttons import loads_more, turns_page, uncounted
from agent_core.routines.moves import Move
from storage.records import Json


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


def _on_any_page(click: Move) -> Json:
    """Its button, without the page's number or the count that stood beside it."""
    button = dict(click.step["on"])
    button.pop("columns", None)
    context = [phrase for phrase in button.pop("context", ()) if not any(map(str.isdigit, phrase))]
    return button | {"context": context, "columns": [""] * len(context)} if context else button


def _repeat_loading(kept: list[Move]) -> None:
    """Clicks on "Load more" until it went, or scrolls until they brought nothing."""
    tail = list(takewhile(lambda move: move.kind == "look" or loads_more(_name(move)), kept[::-1]))[::-1]
    clicks = [move for move in tail if move.step["do"] == "click"]
    scrolls = [move for move in tail if move.step["do"] == "scroll"]
    if len({uncounted(_name(move)) for move in clicks}) == 1 and clicks[-1].facts.get("again") is False:
        first, step = clicks[0], {"do": "click", "on": _on_any_page(clicks[0])}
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
    """A collect on each page, and a click between them that turned the page, until there was no other."""
    start = len(kept)
    while start >= 2 and _turns_page(kept[start - 1]) and _collects_alike(kept[start - 2], last):
        start -= 2
    pages, turns = [*kept[start::2], last], kept[start + 1 :: 2]
    if not turns or turns[-1].facts.get("again") is not False:
        return last
    first, names = pages[0], [_name(turn) for turn in turns]
    # A page's list is marked to be followed only where `collect` saw no link to a next page.
    can_follow = [not page.step["list"].get("follow_next") for page in pages]
    is_numbered = names == [str(number) for number in range(2, len(pages) + 1)]
    if not (is_numbered or all(map(turns_page, names))):
        return last
    if can_follow[0] and not (is_numbered and can_follow[-1]):
        step, after = first.step | {"list": first.step["list"] | {"follow_next": True}}, first.after
    elif len(set(map(uncounted, names))) == 1 and not is_numbered:
        step, after = first.step | {"next": _on_any_page(turns[0])}, last.after
    else:
        return last
    del kept[start:]
    step.pop("partial", None)
    if optional := [n for n in step["fields"] if any(n in page.step.get("optional", ()) for page in pages)]:
        step["optional"] = optional
    return replace(first, step=step, after=after)


def _turns_page(move: Move) -> bool:
    return turns_page(_name(move)) or _name(move).isdecimal()


def _collects_alike(page: Move, last: Move) -> bool:
    return (
        _takes_whole_list(page)
        and page.step["list"]["path"] == last.step["list"]["path"]
        and page.step["fields"].keys() == last.step["fields"].keys()
    )
