"""A collect of one page reads the page that the steps lead to, since a parameter may make it another."""

from collections.abc import Sequence
from dataclasses import replace

from agent_core.routines.moves import Move


def with_pages_as_reached(moves: Sequence[Move]) -> list[Move]:
    kept: list[Move] = []
    for move in moves:
        links = move.step.get("links", ())
        if len(links) != 1 or move.is_played or move.step.get("corrects"):
            kept.append(move)
            continue
        here = replace(move, step={key: value for key, value in move.step.items() if key != "links"})
        opened = [each for each in kept if each.kind == "away" and each.address == links[0]]
        clicks = [each for each in opened if each.step["do"] == "click" and each.before == move.before]
        if links[0] == move.before.url or (opened and opened[-1].after == move.before):
            kept.append(here)
        elif clicks:  # the model looked at the page, went back, and collected it from there
            page = clicks[-1].after
            back = Move({"do": "back"}, "back", page, move.after)
            kept += [replace(clicks[-1], before=move.before), replace(here, before=page, after=page), back]
        else:
            kept.append(move)
    return kept
