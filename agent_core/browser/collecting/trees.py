"""The tree that scripts/outline.js gives: masking it, and cutting out the part that a link's # names."""

import re
from collections.abc import Callable
from typing import Any

Tree = list[Any]  # [tag, marks, facts, children]


def masked(tree: Tree, mask: Callable[[str], str]) -> str:
    """Mask the tree in place, also where a secret runs across elements. Gives its text."""
    facts, children = tree[2], tree[3]
    facts |= {name: mask(facts[name]) for name in ("label", "button") if name in facts}
    tree[1] = [mark for mark in tree[1] if mask(mark) == mark]
    texts = []
    for at, child in enumerate(children):
        if isinstance(child, str):
            children[at] = mask(child)
        texts.append(children[at] if isinstance(child, str) else masked(child, mask))
    text = "".join(texts)
    if len(texts) > 1 and (safe := mask(text)) != text:
        tree[3], text = [safe], safe
    return f" {text} " if "block" in facts else text


def fragment_of(tree: Tree) -> Tree | None:
    """The target's content, or, for a heading, a term or a bare anchor, all up to the next of its rank."""
    trail = _trail(tree)
    if len(trail) < 2:
        return None
    if _has_text(trail[-1]) and not any(_rank(node) for node in trail[-3:]):
        return ["body", [], {"fragment": True}, trail[-1][3]]
    while len(trail) > 2 and not _rank(trail[-1]) and ("block" not in trail[-1][2] or trail[-1][0] == "line"):
        if (trail[-1][0] == "line" or not _rank(trail[-2])) and trail[-2][0] != "line":
            break
        trail.pop()
    siblings = trail[-2][3]
    rest = siblings[next(at for at, node in enumerate(siblings) if node is trail[-1]) :]
    rest = [node for node in rest if _has_text(node)]
    if not rest or not (rank := _rank(rest[0])):
        return None
    # Several terms may share one definition.
    ends = (at for at in range(1, len(rest)) if 0 < _rank(rest[at]) <= rank and rest[at - 1][0] != "dt")
    return ["body", [], {"fragment": True}, rest[: next(ends, None)]]


def _trail(tree: Tree) -> list[Tree]:
    if "target" in tree[2]:
        return [tree]
    for child in tree[3]:
        if not isinstance(child, str) and (trail := _trail(child)):
            return [tree, *trail]
    return []


def _rank(node: Tree | str) -> int:
    tag = "" if isinstance(node, str) else node[0]
    return 7 if tag == "dt" else int(tag[1]) if re.fullmatch("h[1-6]", tag) else 0


def _has_text(node: Tree | str) -> bool:
    return bool(node.strip()) if isinstance(node, str) else any(map(_has_text, node[3]))
