"""From the places of an example's values to anchors that find the same fields on other pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from agent_core.browser.collecting import paths, patterns, shapes
from agent_core.browser.collecting.labels import MAX_LABEL, Label, alike_around, plain
from agent_core.browser.collecting.nodes import TITLE, Node, is_margin
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.paths import Path, Step
from agent_core.browser.collecting.places import Place, is_subject, likeliest
from agent_core.browser.collecting.reading import (
    at_path,
    groups,
    is_paired,
    is_reduced,
    is_set_off,
    spans,
    values,
)
from agent_core.browser.collecting.step import ANY_SECTION, Anchor

MAX_ANCHORS = 6
Draft = dict[str, Any]  # some of an Anchor's fields
_ASIDES = ("small", "sup")
_LEADING = ("By", "From", "In", "At", "On", "For", "With", "About")
_SALE_PRICE = {"sale", "special", "discounted", "reduced"}
_FULL_PRICE = {"regular", "list", "original", "full", "old", "normal"}
_GENERIC = {"value", "val", "data", "content", "text", "cell", "field", "item", "row", "col", "detail"}


@dataclass(frozen=True, slots=True)
class Learnt:
    anchors: list[Anchor]
    """Empty if only its position tells the value from others."""
    had_choice: bool


def learn(by_field: dict[str, list[Place]], samples: Sequence[Outline]) -> dict[str, Learnt]:
    """`samples` are a few of the other pages."""
    chosen = {field: likeliest(field, by_field) for field in by_field}
    learnt = {}
    for field, places in chosen.items():
        page = places[0].page
        varying = [*(others[0].text for others in chosen.values()), *map(page.words, page.titles)]
        others = [place for name in chosen if name != field for place in chosen[name]]
        found = {one: _Learner(field, one, varying, others).anchor(samples) for one in places[:MAX_ANCHORS]}
        if len(samples) > 1 and places[0].opens_title and is_subject(by_field[field]):
            # A place that no other page has is one more mention of it.
            found = {
                place: anchor
                for place, anchor in found.items()
                if place.opens_title or (anchor and any(values(sample, anchor) for sample in samples))
            }
        anchors = list(dict.fromkeys(filter(None, found.values())))
        # With no name to go by, the place that has no anchor may be the one that was meant.
        is_open = not places[0].likeness(field)[1] and any(
            place.wholes and "href" not in place.holder.facts for place in found if not found[place]
        )
        is_lost = is_open or len(places) > MAX_ANCHORS
        learnt[field] = Learnt([] if is_lost else anchors, len(by_field[field]) > 1)
    return learnt


class _Learner:
    """Drafts anchors from the surest kind down, and takes the first that finds just this place."""

    def __init__(self, field: str, place: Place, varying: list[str], others: list[Place]) -> None:
        self._name = patterns.words_in(field)
        self._place, self._page = place, place.page
        self._labels = place.page.labels
        self._varying = varying
        # A scale that is a field too may vary, since the table then shows it.
        unit, end = patterns.unit_in(place.around[1]) if place.text[-1].isdigit() else "", place.span[1]
        is_field = any(one.page is place.page and end <= one.span[0] < end + len(unit) for one in others)
        self._unit = "" if is_field else unit
        sign = patterns.currency_before(place.around[0]) if place.text[0].isdigit() else None
        self._currency = None if any(one.text == sign for one in others) else sign
        self._is_sale = bool(self._name & _SALE_PRICE)

    def anchor(self, samples: Sequence[Outline]) -> Anchor | None:
        reduced = is_reduced(self._page, self._place.span)
        is_meant = "price" in self._name and self._name & (_SALE_PRICE if reduced else _FULL_PRICE)
        for cell, draft in self._drafts(samples):
            draft["reduced"] = reduced if is_meant and self._place.including != "struck" else None
            if not draft.get("text"):
                draft["currency"] = self._currency
            elif self._has_bare_label(draft["text"]):
                draft["shape"] = f"up to {len(self._place.text.split())} words"
            if anchor := self._narrowed(cell, draft):
                return self._fitted(anchor, cell, samples)
        return None

    def _has_bare_label(self, pattern: str) -> bool:
        """In the plain text "Colour red", nothing shows where the label ends, or another begins."""
        (start, end), page = self._place.span, self._page
        is_plain = start > 1 and page.holder(start - 2, start - 1).end >= end
        found = re.search(r"([^\W\d]+) \{text\}", pattern)
        return is_plain and bool(found and found[1].istitle() and found[1] not in _LEADING)

    def _drafts(self, samples: Sequence[Outline]) -> Iterator[tuple[Node, Draft]]:
        place = self._place
        for node, part in self._parts():
            is_worded = bool(patterns.words_in(part.get("text") or ""))
            labelled = [(cell, label) for cell in node.lineage() for label in self._labels.beside(cell)]
            labelled = [(cell, label) for cell, label in labelled if self._is_label(cell, label)]
            near = [(cell, label) for cell, label in labelled if cell.span == node.span]
            sure = [
                one for one in labelled if one[1].is_certain or (one in near and self._names(one[1].text))
            ]
            is_named = any(map(self._names, node.step.marks)) or node.is_heading
            headed = [one for one in near if one[1].source and one[1].source.is_heading]
            recurring = [one for one in near if _recurs(*one, samples)]
            for cell, label in sure[:1] or ([] if is_named or is_worded else headed or recurring):
                yield from self._labelled(cell, label, node, part)
            if sure:
                continue
            if is_named or is_worded or self._is_distinct(node):
                yield node, part | {"path": self._path(node, is_label_line=": {" in (part.get("text") or ""))}
            if node.is_heading:
                yield node, part | {"path": self._path(node), "take": "first"}
            for cell, label in labelled[:2]:
                yield from self._labelled(cell, label, node, part)
            if not any(self._follows_text(cell) for cell in node.lineage() if cell.span == node.span):
                is_known = part.get("text") or place.fragment or node.tag == "pre"
                shape = None if is_known else shapes.shape_of(place.text)
                path = self._path(node)
                is_vague = shape == shapes.WORDS and not self._is_distinct(node)
                among = len(at_path(self._page, path)) if is_vague else None
                yield node, part | {"path": path, "shape": shape, "among": among}
                # Its label is the heading that the link names.
                if place.fragment and not part and self._is_paragraph(node):
                    yield node, part | {"path": self._path(node), "take": "first"}

    def _parts(self) -> Iterator[tuple[Node, Draft]]:
        """An element, and how the value is cut from its text."""
        place, (start, end) = self._place, self._place.span
        wholes, holder, unit = place.wholes, place.holder, self._unit
        if any("label" in node.facts for node in wholes):  # a form's field is read whole
            unit = ""
        is_marked = any(node.step.marks or node.tag == "time" or "label" in node.facts for node in wholes)
        is_marked = is_marked or (bool(wholes) and self._stands_among_elements(wholes[-1]))
        # In "<b>1.2k</b> followers", the word says more than a class that does not name the field.
        is_counted = place.text[0].isdigit() and re.fullmatch(r" [^\W\d]+", place.around[1])
        if is_counted and not any(self._names(mark) for node in wholes for mark in node.step.marks):
            is_marked = any("label" in node.facts for node in wholes)
        if wholes and not unit and (is_marked or place.line == place.span):
            named = (node for node in wholes if any(map(self._names, node.step.marks)))
            ranked = [
                *(node for node in wholes if node.is_heading or "label" in node.facts),
                *named,
                *(node for node in wholes if node.step.classes),
                *(node for node in wholes if node.is_block and node.tag != "line"),
            ]
            yield (ranked or wholes)[0], {}
            if place.line == place.span:
                return
        node = next(
            one
            for one in holder.lineage()
            if not one.parent or (one not in wholes and _holds_line(one) and one.end >= end + len(unit))
        )
        if "\n" in self._page.text[start:end]:
            first = next((one for one in node.children if one.start == start and not one.is_empty), None)
            if first:
                yield first, {"take": "all"}
            whole, line = {"take": "all"}, node.span
        else:
            whole, line = {}, (max(node.start, place.line[0]), min(node.end, place.line[1]))
        owner = node.parent if node.tag == "line" and node.parent else node
        before, after = self._page.flat[line[0] : start], self._page.flat[end + len(unit) : line[1]]
        trailing = next((one for one in node.children if one.start >= end and not one.is_empty), None)
        is_aside = trailing and (
            trailing.step.classes or trailing.tag in _ASIDES or (after[:2] == " (" and node.is_heading)
        )
        if trailing and trailing.start <= end + 1 and is_aside and not unit:
            until: Draft = {"until": str(trailing.step.kind())}
            texts = patterns.learn(before, place.text, "", self._varying) if before else [(None, None)]
            yield from ((node, until | {"split": split, "text": text}) for split, text in texts)
        learnt = patterns.learn(before, place.text, after, self._varying, unit)
        yield from ((owner, whole | {"split": split, "text": text}) for split, text in learnt)
        if patterns.has_colon(place.text):  # so in this field a colon begins no other label
            yield from ((node, {"take": "all", "text": text}) for split, text in learnt if not split)
        if wholes and not is_marked and not unit and not is_counted:
            yield wholes[-1], {}

    def _stands_among_elements(self, node: Node) -> bool:
        """Its line has no loose text, so the words beside it are other values or labels, and no sentence."""
        assert node.parent
        inside = "".join(map(self._page.words, node.parent.children))
        is_told_after = patterns.is_number(self._place.text) or self._names(self._place.around[1])
        return not is_told_after and inside.replace(" ", "") == self._page.words(node.parent).replace(" ", "")

    def _labelled(self, cell: Node, label: Label, node: Node, part: Draft) -> Iterator[tuple[Node, Draft]]:
        draft = part | {"label": label.text, "column": label.column, "path": self._path(cell, is_cell=True)}
        if cell.span != node.span and not (label.is_certain and part.get("text") and node.is_block):
            draft["inside"] = paths.spell(tuple(map(self._step, node.path_from(cell))))
        if others := self._other_labels(cell, label):
            draft["other_labels"] = others[1:] or others
            if is_set_off(cell, alike_around(cell)[0]):
                draft["set_off"] = True
            elif others[1:] and not shapes.is_like_label(self._page.words(cell)) and not part:
                draft["shape"] = shapes.NO_LABEL
        is_record = label.column and not (self._names(label.text) or _is_generic(label.column))
        if is_record and not (label.source and "header" in label.source.facts):
            yield cell, draft | {"label": None}  # fits only if the table has one row
        yield cell, draft
        if not part and self._is_paragraph(node):
            yield cell, draft | {"take": "first"}

    def _other_labels(self, cell: Node, label: Label) -> tuple[str, ...]:
        """Those of a run of like elements in which labels and values take turns, its own first."""
        before, after = alike_around(cell)
        if not before or label.source is not before[0] or label.is_certain or is_margin(cell):
            return ()
        texts = (plain(self._page.words(one)) for one in (*before[::2], *after[:-1:2]))
        found = tuple(text for text in texts if 0 < len(text) <= MAX_LABEL and text not in self._varying)
        return found if is_paired(self._page, cell, found) else ()

    def _is_label(self, cell: Node, label: Label) -> bool:
        source = label.source
        if label.column is not None or "label" in cell.facts:
            return True
        if source and any(TITLE in one.step.marks for one in (source, *source.descendants())):
            return False
        if label.text in self._varying and not self._names(label.text):
            return False
        if label.is_certain or self._names(label.text) or source is None:
            return True
        titles = map(self._page.words, self._page.titles)
        if patterns.is_labelled_line(label.text or "") or any(t in (label.text or "") for t in titles):
            return False
        assert cell.parent
        is_pair = (source.start, cell.end) == cell.parent.span and cell.tag != "li"
        is_trail = any("breadcrumb" in mark for one in cell.lineage() for mark in one.step.marks)
        return source.step.kind() != cell.step.kind() or is_pair or is_trail

    def _is_paragraph(self, node: Node) -> bool:
        """The first of several paragraphs means something. The first of several cells or items does not."""
        text = self._page.words(node)
        return node.tag in ("p", "div", "pre", "line") and (text.endswith(".") or len(text.split()) > 3)

    def _follows_text(self, cell: Node) -> bool:
        return any(self._is_label(cell, label) for label in self._labels.beside(cell))

    def _names(self, text: str | None) -> bool:
        return bool(self._name & patterns.words_in(text or ""))

    def _is_distinct(self, node: Node) -> bool:
        return not all(map(_is_generic, node.step.marks))

    def _step(self, step: Step) -> Step:
        named = tuple(mark for mark in step.marks if mark[0] != "#" and self._names(mark))
        return Step(step.tag, tuple(dict.fromkeys((*(named or step.classes[:1]), *step.margin_marks))))

    def _path(self, node: Node, *, is_cell: bool = False, is_label_line: bool = False) -> str:
        path = [self._step(step) for step in node.path]
        own = self._lasting_marks(node)
        for at, step in enumerate(path):
            is_last = at == len(path) - 1
            if (is_cell and step.tag in paths.ROW_TAGS) or (is_last and (is_label_line or node.tag == "h1")):
                path[at] = Step(step.tag, step.margin_marks if step.tag != "h1" else step.marks)
            elif is_last and not is_cell and not node.is_heading:  # its marks are all that name it
                named = tuple(filter(self._names, own))[:1]
                path[at] = Step(step.tag, (*named, *node.step.margin_marks) if named else own)
        steps = zip(path[:-1], node.path, strict=False)
        kept = (step for step, whole in steps if self._is_sale or not whole.is_sale_wrapper)
        return paths.spell((*kept, *path[-1:]))

    def _lasting_marks(self, node: Node) -> tuple[str, ...]:
        """Without those that only repeat its value, as .badge-paid does, or say that it is on sale."""
        value = re.sub(r"[\W_]", "", self._place.text).casefold()
        marks = node.step.marks
        if self._is_sale and (sale := tuple(filter(paths.marks_sale, marks))):
            return sale
        is_value = {
            mark: bool(value) and re.sub(r"[\W_]", "", mark).casefold().endswith(value) for mark in marks
        }
        return tuple(mark for mark in marks if not is_value[mark] and not paths.marks_sale(mark)) or marks

    def _narrowed(self, cell: Node, draft: Draft) -> Anchor | None:
        """The draft, with as much more as it takes to find this place alone."""
        place, section = self._place, self._labels.section(cell)
        general = self._general(section.heading)
        # A group of rows that the field is named after is part of its label.
        is_needed = section.is_boxed or (section.is_group and self._names(section.heading))
        is_implied = not is_needed or section.heading == draft.get("label")
        for heading in dict.fromkeys([""] * is_implied + [general, section.heading]):
            try:
                anchor = Anchor(**draft, section=heading, including=place.including, fragment=place.fragment)  # type: ignore[arg-type]
            except ValidationError:  # such as a line that is too long to be a pattern
                return None
            if spans(self._page, anchor) == [place.span]:
                return anchor
        path: Path = paths.parse(anchor.path)
        for rival in [node for nodes in groups(self._page, anchor) for node in nodes][:20]:
            if not anchor.inside and rival is not cell and paths.admits(path, rival.path, exact_end=False):
                path = paths.told_apart(path, [cell.path], rival.path)
        anchor = anchor.model_copy(
            update={"path": paths.spell(path), "section": "" if is_implied else general}
        )
        return anchor if spans(self._page, anchor) == [place.span] else None

    def _with_other_classes(self, anchor: Anchor, cell: Node) -> Iterator[str]:
        """An element around it may have the item's own kind as its first class, as in .lamps.page."""
        path = paths.parse(anchor.path)
        for at, step in enumerate(cell.path[:-1] if len(path) == len(cell.path) else ()):
            for name in step.classes[1:4]:
                yield paths.spell((*path[:at], Step(step.tag, (name, *step.margin_marks)), *path[at + 1 :]))

    def _general(self, heading: str) -> str:
        general = patterns.generalised(heading, self._varying)
        return general if general.count("*") <= patterns.MAX_WILDCARDS else ANY_SECTION

    def _fitted(self, anchor: Anchor, cell: Node, samples: Sequence[Outline]) -> Anchor:
        """Name the section if other pages need that. Drop words only if no other page has them."""

        def hits(changed: Anchor) -> int:
            if spans(self._page, changed) != [self._place.span]:
                return 0
            return sum(len(values(page, changed)) == 1 for page in samples)

        found = hits(anchor)
        named: Draft = {"section": anchor.section or self._general(self._labels.section(cell).heading)}
        changes = [named]
        if not found and len(samples) > bool(self._page.titles):
            text = patterns.loosened(anchor.text) if anchor.text and len(samples) > 1 else anchor.text
            text = anchor.text if self._names(anchor.text) and not self._names(text) else text
            anywhere = {"section": anchor.section and ANY_SECTION}
            changes += [named | {"text": text}, anywhere, anywhere | {"text": text}]
            changes += [{"path": path} for path in self._with_other_classes(anchor, cell)]
        tried = (anchor.model_copy(update=change) for change in changes)
        anchor = next((one for one in tried if hits(one) > max(found, len(samples) // 2)), anchor)
        if anchor.section or named["section"] in ("", ANY_SECTION, anchor.label):
            return anchor
        usual = anchor.model_copy(update={"usual_section": named["section"]})
        return usual if spans(self._page, usual) == [self._place.span] else anchor


def _recurs(cell: Node, label: Label, samples: Sequence[Outline]) -> bool:
    """The two fill a box, and other pages have those words too, so they are a label and no other value."""
    source, text = label.source, label.text or ""
    if not (source and cell.parent and cell.parent.span == (source.start, cell.end)):
        return False
    is_unnamed = all(re.search("name|title|head", mark) or _is_generic(mark) for mark in source.step.marks)
    count = sum(text in page.flat for page in samples)
    return is_unnamed and shapes.is_like_label(text) and count >= len(samples) / 2


def _holds_line(node: Node) -> bool:
    return node.is_block or bool(node.step.marks) or "label" in node.facts


def _is_generic(name: str) -> bool:
    words = patterns.words_in(re.sub("[-_]", " ", name))
    return not words or bool(words & _GENERIC)
