"""Reading a field from a page by its anchors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from agent_core.browser.collecting import paths, patterns, shapes
from agent_core.browser.collecting.labels import Label, Labels, alike_around, plain
from agent_core.browser.collecting.nodes import Node, Span, is_margin
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.step import ANY_SECTION, Anchor

MAX_CELL = 10_000
_LOADING = re.compile(
    r"(loading|please wait)\b.{0,30}(…|\.\.\.)|loading|…|\.\.\.|\{\{( .* |\w+\.[\w.]+)\}\}", re.IGNORECASE
)
_OTHER_ITEMS = re.compile(
    r"\b(related|similar|recommend\w*|also|more from|you m\w+ like|other \w+s|recently viewed"
    r"|bought|viewed|popular|trending|best ?sellers?|featured|goes with|accessories|reviews|comments)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Cell:
    text: str | None = None
    why_null: Literal["missing", "empty", "ambiguous", "too long"] | None = None


def read_field(page: Outline, anchors: list[Anchor]) -> Cell:
    readings = [values(page, anchor) for anchor in anchors]
    found = set[str]().union(*readings)
    if not found:
        is_empty = anchors and all(_is_left_empty(page, anchor) for anchor in anchors)
        return Cell(why_null="empty" if is_empty else "missing")
    if len(found) > 1 or not all(readings):
        return Cell(why_null="ambiguous")
    text = found.pop()
    return Cell(text) if len(text) <= MAX_CELL else Cell(why_null="too long")


def _is_left_empty(page: Outline, anchor: Anchor) -> bool:
    """The label is there, with nothing beside it, so a look at the page would find no more."""
    if anchor.label is None or anchor.inside or anchor.including or anchor.fragment:
        return False
    nodes = [node for node in at_path(page, anchor.path) if _label_of(page.labels, node, anchor)]
    return bool(nodes) and all(node.is_empty and _is_plain(node) for node in nodes)


def _is_plain(node: Node) -> bool:
    """A picture, a frame or struck-out text would still say something to a reader."""
    return all({"image", "frame", "struck"}.isdisjoint(one.facts) for one in (node, *node.descendants()))


def values(page: Outline, anchor: Anchor) -> set[str]:
    view = page.view(anchor.including, anchor.fragment)
    texts = {view.flat[start:end] for start, end in spans(view, anchor)} if view else set()
    return {text for text in texts if not _LOADING.fullmatch(text)}


def spans(page: Outline, anchor: Anchor) -> list[Span]:
    """Every stretch of the page's text that fits the anchor."""
    found: list[Span] = []
    for nodes in groups(page, anchor):
        if anchor.take == "all" and not anchor.text:
            found.append((nodes[0].start, nodes[-1].end))
            continue
        for node in nodes[:1] if anchor.take == "first" else nodes:
            found += _parts(page, node, anchor)
    if anchor.shape:
        found = [span for span in found if shapes.has_shape(page.flat[slice(*span)], anchor.shape)]
    if anchor.currency:
        found = [span for span in found if patterns.currency_before(page.flat[: span[0]]) == anchor.currency]
    if anchor.reduced is not None:
        found = [span for span in found if is_reduced(page, span) == anchor.reduced]
    return list(dict.fromkeys(found))


def is_reduced(page: Outline, span: Span) -> bool:
    """Something is struck out right beside it."""
    struck = (node for node in page.root.descendants() if "struck" in node.facts)
    return any(span[0] - 2 <= node.start <= span[1] + 2 for node in struck)


def at_path(page: Outline, spelt: str, *, exact_end: bool = True) -> list[Node]:
    path = paths.parse(spelt)
    nodes = page.by_tag.get(path[-1].tag, []) if path else [page.root]
    return [node for node in nodes if paths.admits(path, node.path, exact_end=exact_end)]


def groups(page: Outline, anchor: Anchor) -> list[list[Node]]:
    """The elements that fit the anchor. Those that share one label are together."""
    labels = page.labels
    nodes = at_path(page, anchor.path, exact_end=not (anchor.text and patterns.words_in(anchor.text)))
    is_labelled = anchor.label is not None or anchor.column is not None
    if is_labelled and not nodes and not anchor.inside:
        nodes = list(_laid_out_otherwise(page, anchor))
    if anchor.among not in (None, len(nodes)):
        return []
    if (usual := anchor.usual_section) and any(patterns.says(usual, one) for one in page.headings):
        nodes = [node for node in nodes if patterns.says(usual, labels.section(node).heading)]
    by_label: dict[Node | None, list[Node]] = {}
    for node in nodes:
        label = _label_of(labels, node, anchor) if is_labelled else None
        if label and not label.is_certain and page.words(node) in map(page.words, page.titles):
            continue  # such as the end of a breadcrumb trail that is shorter than the example's
        if label and anchor.other_labels and not is_paired(page, node, anchor.other_labels):
            continue
        if label and _is_next_label(page, node, label):
            continue
        if anchor.set_off and not is_set_off(node, alike_around(node)[0]):
            continue
        if (label or not is_labelled) and _in_section(labels, node, anchor):
            source = (label.source or node) if label else None
            by_label.setdefault(source, []).extend(_inside(node, anchor))
    return [kept for nodes in by_label.values() if (kept := [node for node in nodes if not node.is_empty])]


def _is_next_label(page: Outline, node: Node, label: Label) -> bool:
    """As the second of <p>Colour:<p>Size: M is, where the colour is missing."""
    is_alike = label.source and label.source is not node and label.source.step.kind() == node.step.kind()
    text = page.words(node)
    return (
        bool(is_alike)
        and "columns" not in node.facts
        and (text.endswith(":") or patterns.is_labelled_line(text))
    )


def is_paired(page: Outline, node: Node, other_labels: tuple[str, ...]) -> bool:
    """Where labels and values look alike, a value is no known label, and pairs lead to the next one."""
    known = {label.casefold() for label in other_labels}
    before, after = alike_around(node)
    run = [node, *after]
    ends = (at for at, one in enumerate(run) if plain(page.words(one)).casefold() in known)
    count = next(ends, len(run))
    # "Colour, Weight, Depth, 2" lacks two values. Unless its style tells, so may "Colour, Red, Depth, 2".
    is_doubtful = count > 1 and shapes.is_like_label(page.words(node)) and not is_set_off(node, before)
    return count % 2 == 1 and not is_doubtful


def is_set_off(node: Node, before: list[Node]) -> bool:
    """Its text is set in another style than that of the element before it."""
    return bool(before) and _look(node) != _look(before[0])


def _look(node: Node) -> int:
    inner = next((child for child in node.children if child.span == node.span), None)
    return _look(inner) if inner else int(node.facts.get("look", -1))


def _label_of(labels: Labels, node: Node, anchor: Anchor) -> Label | None:
    def same(wanted: str | None, found: str | None) -> bool:
        return wanted is None or (found is not None and wanted.casefold() == found.casefold())

    def is_plural(found: str | None) -> bool:
        """Before several names, Authors is the label Author. Before one value, Units is not Unit."""
        plurals = (f"{anchor.label}s", re.sub("y$", "ies", anchor.label or ""))
        return any(same(one, found) for one in plurals) and labels.lists_several(node)

    fitting = (
        label
        for label in labels.beside(node)
        if (same(anchor.label, label.text) or is_plural(label.text)) and same(anchor.column, label.column)
    )
    # A column that the example lacked may be any of several.
    return next((one for one in fitting if anchor.column is not None or one.column is None), None)


def _laid_out_otherwise(page: Outline, anchor: Anchor) -> Iterator[Node]:
    """On a page with nothing at the path, a sure label will do, unless it is in what may be another item."""
    labels = page.labels
    for node in page.root.descendants():
        label = _label_of(labels, node, anchor)
        if label and label.is_certain and not labels.is_label(node) and not is_margin(node) and node.parent:
            box = list(node.lineage())[: 6 if node.tag == "td" else 3]
            around = next(one for one in box[::-1] if one.parent)
            if not any("href" in one.facts for one in around.descendants()):
                yield node


def _in_section(labels: Labels, node: Node, anchor: Anchor) -> bool:
    section = labels.section(node)
    if anchor.section not in ("", ANY_SECTION):
        return patterns.says(anchor.section, section.heading)
    if section.heading.casefold() == (anchor.label or "").casefold():
        return True
    if anchor.usual_section and patterns.says(anchor.usual_section, section.heading):
        return True
    return not _OTHER_ITEMS.search(section.heading) and (bool(anchor.section) or not section.is_boxed)


def _inside(node: Node, anchor: Anchor) -> list[Node]:
    if not anchor.inside:
        return [node]
    path = paths.parse(anchor.inside)
    return [inner for inner in node.descendants() if paths.admits(path, inner.path_from(node))]


def _parts(page: Outline, node: Node, anchor: Anchor) -> Iterator[Span]:
    start, end = node.span
    if anchor.until:
        path = paths.parse(anchor.until)
        later = (one for one in node.children if one.start > start and paths.admits(path, (one.step,)))
        end = next((one.start for one in later if not one.is_empty), end)
        end = start + len(page.flat[start:end].rstrip())
    if not anchor.text:
        yield start, end
        return
    for first, last in [(start, end)] if anchor.take == "all" else _pieces(page, start, end, anchor.split):
        if not (span := patterns.span_in(anchor.text, page.flat[first:last])):
            continue
        span = first + span[0], first + span[1]
        block = next((one for one in page.holder(first, last).lineage() if one.is_block), node)
        is_own = (
            anchor.label is not None
            or not node.is_block
            or node in (block, block.tag == "line" and block.parent)
        )
        if anchor.take != "all" and _runs_into_label(page, first, span):
            continue
        # Else "Colour {text}" would find "family blue" in <b>Colour family</b> blue.
        begun_in = page.holder(span[0], span[0] + 1)
        if is_own and not (begun_in.start < span[0] and begun_in.end < span[1] and anchor.take != "all"):
            yield span


def _runs_into_label(page: Outline, line_start: int, span: Span) -> bool:
    """After a label in plain text, a second colon may end another, as in `Colour: red Size: M`."""
    before = page.flat[line_start : span[0]].rstrip()
    if not before.endswith((":", "：")) or not patterns.has_colon(page.flat[slice(*span)]):
        return False
    return page.holder(line_start + len(before) - 1, line_start + len(before)).end > span[0]


def _pieces(page: Outline, start: int, end: int, separator: str | None) -> Iterator[Span]:
    for first, last in page.lines(start, end):
        for piece in page.flat[first:last].split(separator) if separator else [page.flat[first:last]]:
            begin = first + len(piece) - len(piece.lstrip())
            if piece.strip():
                yield begin, begin + len(piece.strip())
            first += len(piece) + len(separator or "")
