"""Which of a page's links make up a list, and where that list goes on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from urllib.parse import urldefrag, urlsplit

from agent_core.browser.collecting import paths, patterns
from agent_core.browser.collecting.buttons import loads_more, shows_all, turns_page
from agent_core.browser.collecting.labels import Labels
from agent_core.browser.collecting.nodes import Node, is_margin
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.paths import Step
from agent_core.browser.collecting.step import LinkList

_NEXT_WORDS = re.compile(
    r"\W*((next|older|more)( (page|\d+|posts|entries|results|items))?|weiter|nächste|suivante?|siguiente)\W*",
    re.IGNORECASE,
)
_MAX_KINDS = 8
_ITEMS = ("tr", "li", "article")


def links_in(page: Outline, wanted: LinkList) -> list[str]:
    return list(dict.fromkeys(node.facts["href"] for node in _members(page, wanted)))


def is_sole_item(page: Outline, wanted: LinkList) -> bool:
    """It is one link in a row, item or article, and no other link stands in such a place."""
    alike = _members(page, LinkList(path=wanted.path, column=wanted.column, address=wanted.address))
    return len({node.facts["href"] for node in alike}) == 1 and any(
        one.tag in _ITEMS for node in alike if not is_margin(node) for one in node.lineage()
    )


def list_of(page: Outline, urls: Sequence[str], *, exactly: bool) -> LinkList | None:
    """The list that holds all of `urls`. With `exactly`, one that holds no other link, if there is one."""
    wanted = set(urls)
    by_kind: dict[tuple[str, ...], list[Node]] = {}
    for node in _links(page):
        if node.facts["href"] in wanted:
            by_kind.setdefault(tuple(step.tag for step in node.path), []).append(node)
    kinds = [nodes for nodes in by_kind.values() if {node.facts["href"] for node in nodes} == wanted]
    lists = {_described(page, nodes, wanted, exactly): nodes[0] for nodes in kinds[:_MAX_KINDS]}

    def rank(found: LinkList) -> tuple[bool, bool, int]:
        links = links_in(page, found)
        return exactly and set(links) == wanted, not is_margin(lists[found]), len(links)

    return max((one for one in lists if wanted <= set(links_in(page, one))), key=rank, default=None)


def _described(page: Outline, nodes: list[Node], urls: set[str], exactly: bool) -> LinkList:
    """Each trait that the links share is kept if it leaves some other link out."""
    nodes = list({node.facts["href"]: node for node in sorted(nodes, key=is_margin, reverse=True)}.values())
    own = [node.path for node in nodes]
    path = tuple(
        Step(steps[0].tag, tuple(m for m in steps[0].kind().marks if all(m in step.marks for step in steps)))
        for steps in zip(*own, strict=True)
    )
    path = tuple(replace(step, marks=step.margin_marks) if step.tag == "tr" else step for step in path)
    found = LinkList(path=paths.spell(path))
    labels = page.labels
    traits: dict[str, set[str | None]] = {
        "section": {labels.section(node).heading for node in nodes},
        "column": {_column(labels, node) for node in nodes},
    }
    if _has_several_to_an_item(page, found):
        traits["address"] = {_shared_folder([urlsplit(url).path.rstrip("/") for url in urls])}
        traits["text"] = {page.words(node) for node in nodes} if len(nodes) > 1 else set()
    for name, shared in traits.items():
        if len(shared) == 1 and (trait := shared.pop()) is not None and len(trait) < 200:
            trait = patterns.generalised(trait, ()) if name == "section" else trait
            narrower = found.model_copy(update={name: trait})
            if urls <= set(links_in(page, narrower)) < set(links_in(page, found)):
                found = narrower
    for rival in _members(page, found) if exactly else ():
        if rival.facts["href"] not in urls and paths.admits(path, rival.path, exact=False):
            path = paths.told_apart(path, own, rival.path)
    marked = found.model_copy(update={"path": paths.spell(path)})
    return marked if set(links_in(page, marked)) == urls else found


def _shared_folder(addresses: list[str]) -> str:
    """Up to the first folder that differs, or that is a number, as an item's own may be."""
    folders = zip(*(address.split("/")[:-1] for address in addresses), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1 and not names[0].isdecimal(), folders)
    return "".join(f"{names[0]}/" for names in shared)


def _has_several_to_an_item(page: Outline, found: LinkList) -> bool:
    by_item: dict[Node | None, set[str]] = {}
    for node in _members(page, found):
        item = next((one for one in node.lineage() if one.tag in _ITEMS), node.parent)
        by_item.setdefault(item, set()).add(node.facts["href"])
    return any(len(links) > 1 for links in by_item.values())


def _links(page: Outline) -> Iterator[Node]:
    return (node for node in page.by_tag.get("a", []) if node.facts.get("href", "").startswith("http"))


def _column(labels: Labels, link: Node) -> str | None:
    cell = next((node for node in link.lineage() if "columns" in node.facts), None)
    return next((label.column for label in labels.beside(cell)), None) if cell else None


def _turning_links(page: Outline) -> set[Node]:
    """Those that say "next" or the like. A "More" that leads elsewhere in each item is that item's link."""
    by_words: dict[str, list[Node]] = {}
    for node in _links(page):
        if _NEXT_WORDS.fullmatch(words := page.words(node)):
            by_words.setdefault(words, []).append(node)
    return {
        node
        for words, nodes in by_words.items()
        if "more" not in words.casefold() or len({node.facts["href"] for node in nodes}) == 1
        for node in nodes
    }


def _members(page: Outline, wanted: LinkList) -> list[Node]:
    path, labels = paths.parse(wanted.path), page.labels
    turning = _turning_links(page)
    return [
        node
        for node in _links(page)
        if paths.admits(path, node.path, exact=False)
        and (wanted.section is None or patterns.says(wanted.section, labels.section(node).heading))
        and wanted.column in (None, _column(labels, node))
        and wanted.text in (None, page.words(node))
        and urlsplit(node.facts["href"]).path.startswith(wanted.address or "")
        and node not in turning
    ]


def next_page(page: Outline, url: str) -> str | None:
    """By the surest sign that leads to one address only. A manual's next chapter is no next page."""
    links = [node for node in _links(page) if _is_another_page(url, node.facts["href"])]
    turning = _turning_links(page)
    signs = (
        lambda node: node in turning or re.match(r"(?i)next\b", node.facts["hint"]),
        lambda node: any("next" in mark.lower() for step in node.path[-2:] for mark in step.marks),
        lambda node: _follows_own_number(page, node, url),
        lambda node: page.words(node) in ("›", ">", "→"),
        lambda node: page.words(node) == "»",
    )
    for sign in signs:
        if len(found := {node.facts["href"] for node in links if sign(node)}) == 1:
            return str(found.pop())
    return None


def more_button(page: Outline, wanted: LinkList, url: str) -> str | None:
    """The name of a button, just after the list, that would bring more of it. A next link is none."""
    members = _members(page, wanted)
    if not members or next_page(page, url):
        return None
    around = list(members[-1].lineage())
    item = next((one for one in around if one.tag in _ITEMS), None)
    buttons = [node for node in page.root.descendants() if "button" in node.facts]
    for node in buttons:
        name = node.facts["button"]
        is_script = "href" not in node.facts or node.facts["href"].startswith(f"{urldefrag(url).url}#")
        is_paging = is_script or _is_another_page(url, node.facts["href"])
        brings_more = loads_more(name) or turns_page(name) or (is_script and shows_all(name))
        if not (is_paging and brings_more) or node.start < members[-1].end:
            continue
        branch = list(takewhile(lambda one: one not in around, node.lineage()))
        is_in_each = any(
            one.facts["button"] == name and members[0].start <= one.start < members[-1].start
            for one in buttons
        )
        is_in_item = item in {*node.lineage()} - {*(members[0].lineage() if members[1:] else ())}
        has_own_title = branch and any(one.is_heading for one in branch[-1].descendants())
        if not (is_in_each or is_in_item or has_own_title or any(one.tag == "aside" for one in branch)):
            return str(name)
    return None


def _is_another_page(url: str, other: str) -> bool:
    if urldefrag(other).url == urldefrag(url).url:
        return other != url and bool(re.search(r"#[!/]|#.*=", other))  # an app that routes by the fragment
    start = len(_shared_folder([url, other]))
    return urlsplit(url).netloc == urlsplit(other).netloc and bool(re.search(r"[\d?]", other[start:]))


def _follows_own_number(page: Outline, link: Node, url: str) -> bool:
    """In a row of page numbers, that of the page shown is no link, or a link to the page itself."""
    number = page.words(link)
    before = re.search(r"(?<![\d.,])(\d{1,6})\W{0,4}$", page.text[max(0, link.start - 12) : link.start])
    if not (number.isdecimal() and before and number == str(int(before[1]) + 1)):
        return False
    at = max(0, link.start - 12) + before.start(1)
    around = list(page.holder(at, at + 1).lineage())
    return "columns" not in around[0].facts and all(node.facts.get("href", url) == url for node in around)
