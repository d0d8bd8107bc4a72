"""A run's recorded actions as moves: each a step, with where the browser was before and after it."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urldefrag

from agent_core.browser.actions.looking import MAX_WAIT_SECONDS
from agent_core.errors import SetupError
from agent_core.routines.routine import SENDING, TARGETS, pointing_arguments
from storage.records import Action, Json

# away: to another page, by its address. back: to a page that was open before. look: it only brings more
# into view. work: all else.
Kind = Literal["away", "back", "look", "work"]
_READING = ("read", "screenshot")


@dataclass(frozen=True)
class Place:
    tab: int = 1
    url: str = ""
    text: int | None = field(default=None, compare=False)
    """A checksum of the page's text."""


@dataclass
class Move:
    step: Json
    kind: Kind
    before: Place
    after: Place
    facts: Json = field(default_factory=dict)
    failed: bool = False
    list_url: str | None = None
    """Of a collect: the page that held its list."""

    @property
    def is_played(self) -> bool:
        """It is a step of the routine that the run replayed, and stays as it was written."""
        return "played" in self.facts

    @property
    def address(self) -> str:
        """Where it was meant to lead."""
        return str(self.step.get("url") or (self.facts.get("on") or {}).get("link") or "")

    @property
    def changed_the_text(self) -> bool:
        return self.before.text != self.after.text


def going_to(place: Place, before: Place) -> Move:
    return Move({"do": "navigate", "url": place.url}, "away", before, place)


def read_moves(actions: Sequence[Action], played: Sequence[Json], notes: list[str]) -> list[Move]:
    """`played` are the steps of the routine that the run began with. `notes` is added to."""
    moves: list[Move] = []
    place, rows = Place(), 0
    for action in actions:
        facts = action.facts or {}
        before, place = place, Place(facts.get("tab", place.tab), action.url or place.url, facts.get("text"))
        if action is actions[0]:
            continue
        if "played" in facts:
            moves.append(Move(played[facts["played"]], "work", before, place, facts))
        elif played and action.call == 0 and action.run_id == actions[0].run_id:
            pass  # the step that failed, or a turn of one that repeats
        elif made := list(_moves_of(action, before, place, notes)):
            if action.collected and action.collected.get("pages") == facts.get("rows"):
                moves = [move for move in moves if not _is_replaced(move, made[-1])]
            moves += made
            follows_collect = any(move.step["do"] == "collect" for move in moves[:-1])
            if "links" in made[-1].step and follows_collect and facts.get("rows") == rows:
                made[-1].step["corrects"] = True
        elif moves and moves[-1].after == before:  # the page may have moved on by itself
            moves[-1].after = replace(place, text=moves[-1].after.text)
        rows = facts.get("rows", rows)
    notes += _failed_typing(actions)
    return moves


def _failed_typing(actions: Sequence[Action]) -> list[str]:
    """A field keeps what it took of the text, and the run may have gone on with that."""
    last_by_field = {
        json.dumps(action.facts["on"]["description"]): action
        for action in actions
        if action.name == "type" and action.facts and action.facts.get("on")
    }
    return [
        f"The typing of call {action.call} failed and is left out, though its field may have kept part of it."
        for action in last_by_field.values()
        if action.state == "error" and not (action.facts or {}).get("declined")
    ]


def same_page(one: str, other: str) -> bool:
    return urldefrag(one).url.rstrip("/") == urldefrag(other).url.rstrip("/")


def _is_replaced(earlier: Move, whole: Move) -> bool:
    """`whole` wrote every row of the table, so an earlier collect of its fields was only a try."""
    is_collect = earlier.step["do"] == "collect" and not earlier.is_played
    return is_collect and earlier.step["fields"].keys() <= whole.step.get("fields", {}).keys()


def _moves_of(action: Action, before: Place, after: Place, notes: list[str]) -> Iterator[Move]:
    name, facts = action.name, action.facts or {}
    if name == "open":  # the run was resumed, so its page was loaded afresh
        yield going_to(after, before)
        return
    if name not in TARGETS:
        if name not in _READING and action.state == "done":
            notes.append(f"The call to {name} is left out, since a routine does only what the browser does.")
        return
    if facts.get("asks") is not None and name != "dialog":  # the model moved on, which dismissed it
        yield Move({"do": "dialog", "asks": facts["asks"], "accept": False}, "work", before, before)
    if action.state == "started" or facts.get("lost"):
        notes.append(f"The {name} of call {action.call} is left out, though it may have taken effect.")
        return
    if facts.get("declined"):
        notes.append(f"The form of call {action.call} was declined, so the routine does not submit it there.")
        if name == "type" and (typing := _move(action, before, after)) and typing.step.pop("submit", False):
            yield replace(typing, failed=False)  # the text stayed in its field
        return
    had_effect = action.state == "done" or (before != after and name in ("navigate", "click", "back"))
    if had_effect and (move := _move(action, before, after)):
        yield move


def _move(action: Action, before: Place, after: Place) -> Move | None:
    name, facts = action.name, action.facts or {}
    if name == "collect":
        if not (action.collected and action.collected["step"].get("fields")):
            return None
        step = (
            {"do": name}
            | action.collected["step"]
            | ({"partial": True} if action.collected.get("more") else {})
        )
        return Move(step, "work", before, after, facts, list_url=action.collected["list_url"])
    step = _step(action)
    move = Move(step, "work", before, after, facts, failed=action.state == "error")
    if name == "navigate" or (name == "click" and move.address and before != after and "how" not in step):
        move.kind = "away"
    elif name in ("back", "tabs"):
        move.kind = "back" if before != after or name == "back" else "look"
    elif name in ("scroll", "hover", "wait"):
        move.kind = "look"
    return None if step == {"do": "tabs"} else move


def _step(action: Action) -> Json:
    name, facts = action.name, action.facts or {}
    arguments = json.loads(action.arguments or "{}")
    pointing = pointing_arguments(name)
    if action.facts is None and name not in ("navigate", "back", "wait"):
        raise SetupError(
            f"run {action.run_id} was stored by an earlier release, which did not record what its {name} "
            f"acted on: `cachewatch rerun {action.run_id}` makes a run that can be saved"
        )
    step: Json = {"do": name}
    for key in ("on", "to", "focus"):
        if key in facts and facts[key] is None:
            raise SetupError(
                f"run {action.run_id} cannot be saved: what the {name} of call {action.call} acted on could "
                "not be told from the elements around it"
            )
        if key in facts:
            step[key] = facts[key]["description"]
    if name == "click" and arguments.get("how") in (None, "", "single") and "checked" in facts.get("on", {}):
        step["checked"] = facts["on"]["checked"]
    if name == "dialog":
        step["asks"] = facts["asks"]
    for key, value in arguments.items():
        is_needed = (name, key) in (("type", "text"), ("dialog", "accept"), ("select", "option"))
        if key not in pointing and (is_needed or (value and (key, value) != ("how", "single"))):
            step[key] = value
    step |= {key: True for key in SENDING if facts.get(key)}
    if name == "wait" and re.search(r"\d", arguments.get("text") or ""):  # a figure of that day
        return {"do": name, "seconds": min(math.ceil(action.seconds), MAX_WAIT_SECONDS)}
    return step
