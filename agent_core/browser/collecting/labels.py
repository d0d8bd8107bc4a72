"""What a page says about each of its elements: the label beside it, its column and its section."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from agent_core.browser.collecting.nodes import TITLE, Node
from agent_core.browser.collecting.patterns import is_labelled_line, is_scale
from agent_core.browser.collecting.shapes import is_like_label

MAX_LABEL = 80
_LABEL_TAGS = ("label", "th", "dt", "legend")
_LABEL_MARK = re.compile(r"(^.|[-_])(label|lbl|key|k|term|caption)$", re.IGNORECASE)
_BOX_TITLE = re.compile(r"\.(card|panel|box|section|widget)[-_]+head(er|ing)?")
_WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True, slots=True)
class Label:
    text: str | None
    source: Node | None
    """None for text that stands loose before it."""
    is_certain: bool
    """The markup or a colon says that it is a label. Otherwise it is only what comes before."""
    column: str | None = None


@dataclass(frozen=True, slots=True)
class Section:
    heading: str = ""
    is_boxed: bool = False
    """An element holds the heading and what comes under it, and nothing before."""
    is_group: bool = False
    """It is some of a table's rows."""


def plain(label: str) -> str:
    return label.strip(" :：*")


class Labels:
    """Worked out when first asked for, for all the children of an element at once."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._labels: dict[Node, list[Label]] = {}
        self._sections: dict[Node, Section] = {}

    def beside(self, node: Node) -> list[Label]:
        if "label" in node.facts:
            return [Label(plain(node.facts["label"]), node, True)]
        if node not in self._labels and node.parent:
            if "columns" in node.facts:
                self._label_table(node.parent)
            else:
                self._label_children(node.parent)
        return self._labels.setdefault(node, [])

    def section(self, node: Node) -> Section:
        if node not in self._sections and node.parent:
            around = section = self.section(node.parent)
            for child in node.parent.children:
                heading = _heading_in(child)
                self._sections[child] = around if heading else section
                if group := _group_in(child):
                    section = Section(plain(self._words(group))[:200], is_group=True)
                    self._sections[child] = section if len(child.children) > 1 else around
                if heading and TITLE in heading.step.marks:
                    section = Section()
                elif heading:
                    is_boxed = child.start == node.parent.start and node.parent.parent is not None
                    section = Section(plain(self._words(heading))[:200], is_boxed)
        return self._sections.get(node, Section())

    def is_label(self, node: Node) -> bool:
        return _is_marked(node) or self._words(node).endswith((":", "："))

    def lists_several(self, node: Node) -> bool:
        return bool(re.search(r"[^\W\d](,| and| &) [^\W\d]", self._words(node)))

    def _words(self, node: Node) -> str:
        return self._text[node.start : node.end]

    def _label_children(self, parent: Node) -> None:
        """An element's label is what comes just before it. Like elements in a row share the first's too."""
        if pair := self._figure_and_caption(parent):
            figure, caption = pair
            text = self._words(caption)
            self._labels[figure], self._labels[caption] = [Label(plain(text), caption, is_scale(text))], []
            return
        previous: Node | None = None
        shared: Label | None = None
        for child in parent.children:
            is_alike = previous is not None and previous.step.kind() == child.step.kind()
            if "columns" in child.facts or (child.is_empty and not is_alike and child.tag != "dd"):
                continue
            between = self._text[previous.end if previous else parent.start : child.start]
            label = self._label(previous, between)
            if child.tag == "dd" and previous and previous.tag == "dd":
                labels = [shared]
            elif is_alike and shared and not _WORD.search(between) and not (label and label.is_certain):
                labels = [label, None if is_labelled_line(self._words(child)) else shared]
            else:
                labels, shared = [label], None if is_alike else label
            self._labels[child] = [one for one in labels if one]
            previous = child

    def _figure_and_caption(self, parent: Node) -> tuple[Node, Node] | None:
        """As in a box that says 120, and under that Followers."""
        filled = [child for child in parent.children if not child.is_empty]
        if len(filled) != 2 or (filled[0].start, filled[1].end) != parent.span or not filled[1].is_block:
            return None
        figure, caption = map(self._words, filled)
        is_figure = re.fullmatch(r"\W?\d[\d.,]*\w?\W?", figure) and not self.is_label(filled[0])
        is_caption = (is_like_label(caption.capitalize()) or is_scale(caption)) and not filled[1].is_heading
        return (
            (filled[0], filled[1]) if is_figure and is_caption and "columns" not in filled[0].facts else None
        )

    def _label(self, previous: Node | None, between: str) -> Label | None:
        if _WORD.search(between):
            source, text = None, re.split(r"[|·•;]", between)[-1]
        elif previous and previous.end - previous.start <= MAX_LABEL:
            source, text = previous, self._words(previous) + between
        else:
            return None
        if len(text) > MAX_LABEL or not _WORD.search(text):
            return None
        is_marked = source is not None and _is_marked(source)
        return Label(plain(text), source, is_marked or text.rstrip().endswith((":", "：")))

    def _label_table(self, some_row: Node) -> None:
        """Under headings, a cell has its column and its row's first cell. Else it has the cell before it."""
        rows = _grid(some_row)
        headings: dict[int, list[str]] = {}
        was_heading = False
        for row in rows:
            cells = list(dict.fromkeys(row.values()))
            if is_heading := _are_headings(cells, is_first_row=row is rows[0]):
                headings = headings if was_heading else {}
                for column, cell in row.items():
                    headings.setdefault(column, []).append(self._words(cell))
            was_heading = is_heading
            for cell in cells:
                self._labels.setdefault(cell, [])
            if is_heading:
                continue
            if not headings:
                for before, cell in pairwise(cells):
                    if (label := self._label(before, "")) and cell.tag != "th":
                        self._labels[cell] = [Label(label.text, before, True)]
                continue
            first = next((cell for cell in cells if not cell.is_empty and "input" not in _tags(cell)), None)
            for column, cell in reversed(row.items()):
                name = plain(" ".join(dict.fromkeys(headings.get(column, []))))
                key = plain(self._words(first))[:200] if first and first is not cell else None
                self._labels[cell] = [Label(key, first, True, name)]


def alike_around(node: Node) -> tuple[list[Node], list[Node]]:
    """The unbroken runs of its own kind of element before it and after it, nearest first."""
    siblings, kind = node.parent.children if node.parent else [node], node.step.kind()
    at = siblings.index(node)
    sides = siblings[:at][::-1], siblings[at + 1 :]
    before, after = (list(takewhile(lambda one: one.step.kind() == kind, side)) for side in sides)
    return before, after


def _is_marked(node: Node) -> bool:
    return node.tag in _LABEL_TAGS or any(map(_LABEL_MARK.search, node.step.marks))


def _tags(node: Node) -> set[str]:
    return {inner.tag for inner in node.descendants()}


def _are_headings(cells: list[Node], *, is_first_row: bool) -> bool:
    """Old pages only set theirs in bold. With two columns, that may as well be a label and its value."""
    filled = [cell for cell in cells if not cell.is_empty]
    if len(filled) > 1 and all("header" in cell.facts for cell in filled):
        return True
    return is_first_row and len(cells) > 2 and all(map(_is_bold, filled))


def _is_bold(cell: Node) -> bool:
    return any(one.tag in ("b", "strong") and one.span == cell.span for one in cell.children)


def _grid(some_row: Node) -> list[dict[int, Node]]:
    """The rows of its table, each with a cell for every column that the cell covers."""
    table = some_row.parent or some_row
    if table.tag in ("tbody", "thead", "tfoot") and table.parent:
        table = table.parent
    rows: list[dict[int, Node]] = []
    held: dict[int, tuple[Node, int]] = {}  # by a cell from above, up to which row
    for row in (row for child in table.children for row in (child, *child.children)):
        if cells := [cell for cell in row.children if "columns" in cell.facts]:
            placed = {column: cell for column, (cell, until) in held.items() if until > len(rows)}
            column = 0
            for cell in cells:
                while column in placed:
                    column += 1
                for _ in range(cell.facts["columns"]):
                    placed[column], held[column] = cell, (cell, len(rows) + cell.facts.get("rows", 1))
                    column += 1
            rows.append(dict(sorted(placed.items())))
    return rows


def _heading_in(node: Node) -> Node | None:
    """The heading that this element is, or only wraps."""
    if node.is_empty:
        return None
    if node.is_heading or node.tag in ("caption", "legend", "summary"):
        return node
    is_header = node.tag in ("header", "hgroup")
    wrapped = (child for child in node.children if is_header or child.span == node.span)
    is_box_title = any(map(_BOX_TITLE.fullmatch, node.step.classes)) and node.end - node.start <= MAX_LABEL
    is_box_title = is_box_title and not any(inner.is_heading for inner in node.descendants())
    return next(filter(None, map(_heading_in, wrapped)), node if is_box_title else None)


def _group_in(row: Node) -> Node | None:
    """The heading that a table's row gives to those after it: one across the row, or down several."""
    first = row.children[0] if row.tag == "tr" and row.children else None
    if not first or "header" not in first.facts or first.is_empty:
        return None
    is_across = len(row.children) == 1 and first.facts.get("columns", 1) > 1
    is_beside = len(row.children) == 3 and row.children[1].tag == "td" and "rows" in first.facts
    return first if is_across or is_beside else None
