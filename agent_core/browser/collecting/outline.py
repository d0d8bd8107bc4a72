"""A page as one text, and the elements that each hold a stretch of it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from agent_core.browser.collecting.labels import Labels
from agent_core.browser.collecting.nodes import TITLE, Node, Span
from agent_core.browser.collecting.paths import Step
from agent_core.browser.collecting.shapes import is_like_label
from agent_core.browser.collecting.trees import Tree, fragment_of

_TITLE_PARTS = re.compile(r" [-–—|·:»] |: ")
_BOLD = ("b", "strong")


class Outline:
    """Struck-out text, commands and the names of images are left out, unless it is `including` them."""

    def __init__(self, tree: Tree, title: str, including: str | None = None) -> None:
        self._tree, self._title = tree, title
        self._left_out = {"struck", "image", "extra"} - {including and including.removesuffix("s")}
        self._pieces: list[str] = []
        self._length, self._gap = 0, ""
        self._unstarted: list[Node] = []
        self._views: dict[tuple[str | None, bool], Outline | None] = {}
        self.by_tag: dict[str, list[Node]] = defaultdict(list)
        self.root = self._build(tree, None)
        self.text = "".join(self._pieces)
        self.labels = Labels(self.flat)
        self.titles = self._mark_titles()

    def view(self, including: str | None, fragment: bool) -> "Outline | None":
        """With `fragment`, only the part that the address's # names. None if there is no such part."""
        if (key := (including, fragment)) == (None, False):
            return self
        if key not in self._views:
            tree = fragment_of(self._tree) if fragment else self._tree
            self._views[key] = Outline(tree, self._title, including) if tree else None
        return self._views[key]

    @cached_property
    def flat(self) -> str:
        return self.text.replace("\n", " ")

    @cached_property
    def headings(self) -> set[str]:
        """Those of its sections."""
        return {self.labels.section(node).heading for node in self.root.descendants()}

    def words(self, node: Node) -> str:
        return self.flat[node.start : node.end]

    def lines(self, start: int, end: int) -> Iterator[Span]:
        for line in self.text[start:end].split("\n"):
            yield start, start + len(line)
            start += len(line) + 1

    def holder(self, start: int, end: int) -> Node:
        """The smallest element that holds all of that text."""
        node = self.root
        while True:
            at = bisect_right(node.children, start, key=lambda child: child.start)
            child = next((one for one in node.children[:at][::-1] if not one.is_empty), None)
            if child is None or child.end < end:
                return node
            node = child

    def _build(self, tree: Tree, parent: Node | None, *, is_label: bool = False) -> Node:
        tag, marks, facts, children = tree
        node = Node(Step(tag, tuple(marks)), facts, parent)
        self.by_tag[tag].append(node)
        gap = "\n" if "block" in facts else " " if "apart" in facts or "image" in facts else ""
        self._leave_gap("\n" if self._gap and (is_label or _is_inline_label(tree)) else gap)
        self._unstarted.append(node)
        has_labels = _has_bold_labels(children)
        for child in children if self._left_out.isdisjoint(facts) else ():
            if isinstance(child, str):
                self._write(child)
            else:
                node.children.append(self._build(child, node, is_label=has_labels and child[0] in _BOLD))
        if self._unstarted:
            self._unstarted.pop().start = self._length
        node.end = self._length
        self._leave_gap(gap)
        return node

    def _leave_gap(self, gap: str) -> None:
        if gap and self._length and self._gap != "\n":
            self._gap = gap

    def _write(self, text: str) -> None:
        self._leave_gap(" " * text[:1].isspace())
        if words := " ".join(text.split()):
            is_after_digit = not self._gap and self._length and self._pieces[-1][-1].isdigit()
            if is_after_digit and any("raised" in node.facts for node in self._unstarted):
                self._gap = "^"  # or $4<sup>99</sup> would be $499
            for node in self._unstarted:
                node.start = self._length + len(self._gap)
            self._unstarted.clear()
            self._pieces += [self._gap, words]
            self._length += len(self._gap) + len(words)
            self._gap = " " * text[-1].isspace()

    def _mark_titles(self) -> list[Node]:
        """The headings that name the page, and not a section of it."""
        headings = [node for node in self.root.descendants() if node.is_heading and not node.is_empty]
        names = {self._title, *_TITLE_PARTS.split(self._title)}
        titles = [node for node in headings if node.tag == "h1" or self.words(node) in names]
        if "fragment" in self.root.facts:
            titles = sorted([*headings[:1], *self.by_tag["dt"][:1]], key=lambda node: node.start)[:1]
        for node in titles:
            node.facts = node.facts | {"heading": True}
            node.step = Step(node.tag, (*node.step.marks, TITLE))
        return titles


def _is_inline_label(tree: Tree) -> bool:
    """It begins a line of its own, or in <b>Colour:</b> red <b>Size:</b> L the colour would run on."""
    tag, _, _, children = tree
    text = children[0] if len(children) == 1 and isinstance(children[0], str) else ""
    return tag in ("b", "strong", "label", "span") and bool(re.fullmatch(r"\s*\w[^:]{0,30}[:：]\s*", text))


def _has_bold_labels(children: list[Tree | str]) -> bool:
    """As in <b>Colour</b> red <b>Size</b> L, and not as in a sentence that stresses some words."""
    parts = [child for child in children if not isinstance(child, str) or child.strip()]
    if not parts or isinstance(parts[0], str) or parts[0][0] not in _BOLD:
        return False
    return all(
        len(part.split()) <= 5 and part[0].isspace() and not part.rstrip().endswith(".")
        if isinstance(part, str)
        else part[0] not in _BOLD or (len(part[3]) == 1 and is_like_label(str(part[3][0]).strip()))
        for part in parts
    )
