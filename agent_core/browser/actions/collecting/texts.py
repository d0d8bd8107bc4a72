"""`collect` with no example: the pages' text, without the lines that they share."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from playwright.async_api import Frame

from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.collecting.tabs import BackgroundTabs, Failed
from agent_core.browser.collecting.labels import MAX_LABEL
from agent_core.browser.reading import REF, PageText, read_page
from agent_core.browser.view import wrap

MAX_PAGES = 50
MAX_CHARS = 40_000


async def own_texts(browser: Browser, tabs: BackgroundTabs, urls: list[str]) -> list[str]:
    pages: dict[str, PageText] = {}
    failures: dict[str, str] = {}

    async def read(frame: Frame) -> PageText:
        page = await read_page(frame, browser.options.secrets, browser.deadlines.frame)
        # Refs would lead nowhere, and would make equal lines differ.
        return replace(page, lines=[re.sub(rf"\[{REF}\] ", "", line) for line in page.lines])

    async def visit(url: str) -> None:
        try:
            pages[url] = await tabs.visit(url, read)
        except Failed as failure:
            failures[url] = f"{browser.quote(url)} failed: {failure}."
        browser.table.on_progress(f"collect {len(pages) + len(failures)} of {len(urls)}")

    await tabs.each(urls, visit)
    shared = set.intersection(*(set(page.lines) for page in pages.values())) if len(pages) > 1 else set()
    own = {url: "\n".join(_own_lines(page.lines, shared)) for url, page in pages.items()}
    room = _room([len(text) for text in own.values()])

    def shown(url: str) -> str:
        text = wrap(pages[url], own[url][:room].splitlines(), ' showing="own lines"')
        return text + "\nThat page goes on: navigate to it for the rest." * (len(own[url]) > room)

    lead = f"Read {len(pages)} of {len(urls)} pages, and left out the {len(shared)} lines that all share."
    return [lead, *(failures.get(url) or shown(url) for url in urls)]


def _own_lines(lines: list[str], shared: set[str]) -> Iterator[str]:
    """A value keeps a label such as "City:" from the line above, or nothing would say what it is."""
    for before, line in pairwise(["", *lines]):
        if line not in shared:
            is_label = before in shared and before.endswith(":") and len(before) <= MAX_LABEL
            yield f"{before} {line}" if is_label else line


def _room(sizes: list[int]) -> int:
    """The most characters for one page. What short pages leave over goes to the long ones."""
    left = MAX_CHARS
    for count, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        if size * count > left:
            return left // count
        left -= size
    return MAX_CHARS
