"""An element of a page, with the stretch of the page's text that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from agent_core.browser.collecting.paths import Path, Step
from storage.records import Json

Span = tuple[int, int]
TITLE = ":title"  # the mark of a heading that names the page
_UNNAMED = ("tbody", "slot")


@dataclass(eq=False, slots=True)
class Node:
    step: Step
    facts: Json
    parent: "Node | None"
    children: list["Node"] = field(default_factory=list)
    start: int = 0
    end: int = 0

    @property
    def tag(self) -> str:
        return self.step.tag

    @property
    def is_block(self) -> bool:
        return "block" in self.facts

    @property
    def is_empty(self) -> bool:
        return self.start == self.end

    @property
    def is_heading(self) -> bool:
        return self.tag in ("h1", "h2", "h3", "h4", "h5", "h6") or "heading" in self.facts

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def path(self) -> Path:
        return self.path_from(None)

    def path_from(self, top: "Node | None") -> Path:
        steps, node = [], self
        while node.parent and node is not top:
            if node.tag not in _UNNAMED and (node.tag != "line" or node is self):
                steps.append(node.step)
            node = node.parent
        return tuple(steps[::-1])

    def lineage(self) -> Iterator["Node"]:
        """Itself, then each element around it."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def descendants(self) -> Iterator["Node"]:
        stack = self.children[::-1]
        while stack:
            yield (node := stack.pop())
            stack += node.children[::-1]


def is_margin(node: Node) -> bool:
    """In a menu, a sidebar or a box of related items."""
    return any(around.step.is_margin for around in node.lineage() if around.parent)
