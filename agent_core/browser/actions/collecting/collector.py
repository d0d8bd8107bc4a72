"""One use of `collect`: from links, and an example or stored anchors, to rows of the run's table."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import unquote, urldefrag, urlsplit

from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.collecting.tabs import BackgroundTabs, Failed, Loaded, TooSlow
from agent_core.browser.collecting.learning import Learnt, learn
from agent_core.browser.collecting.places import Place, places_of
from agent_core.browser.collecting.reading import Cell, read_field
from agent_core.browser.collecting.step import Anchor, CollectStep
from agent_core.browser.observation import ActionError

SAMPLE_PAGES = 6
_NO_ITEM = re.compile(
    r"\b(not found|no longer|(does not|doesn.t) exist|no such|404|error|denied|forbidden|log ?in|sign ?in"
    r"|oops|sorry|went wrong|unavailable|maintenance|just a moment|attention required|are you a \w+)\b",
    re.IGNORECASE,
)
_NO_PAGE = re.compile(
    r"\bpage\b.{0,40}(not (be )?found|n.t exist)|(not|n.t) find .{0,20}\bpage", re.IGNORECASE
)
_PLACEHOLDER = re.compile(r"[\W0_]*|n/a", re.IGNORECASE)


@dataclass
class Collected:
    """All by the link's address, as it was opened."""

    urls: list[str]
    fields: dict[str, list[Anchor]] = field(default_factory=dict)
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    redirects: dict[str, str] = field(default_factory=dict)
    learnt: dict[str, Learnt] = field(default_factory=dict)
    stays_busy: bool = False


class Collector:
    def __init__(self, browser: Browser, tabs: BackgroundTabs, urls: list[str]) -> None:
        self._browser, self._tabs = browser, tabs
        self._result = Collected(urls)
        self._example_was_redirected = False
        self._opened = 0
        self._too_slow: set[str] = set()

    async def by_example(self, first: str, example: dict[str, str]) -> Collected:
        """An empty value says that the first page lacks the field."""
        result = self._result
        places = await self._find(first, {name: value for name, value in example.items() if value})
        result.cells[first] = {
            name: Cell(places[name][0].text) if name in places else Cell(why_null="missing")
            for name in example
        }
        others = [url for url in result.urls if url != first]
        samples: dict[str, Loaded] = {}

        async def sample(url: str) -> None:
            if page := await self._load(url, self._has_finished):
                samples[url] = page

        await self._tabs.each(others[:SAMPLE_PAGES], sample)
        result.learnt = await asyncio.to_thread(learn, places, [page.outline for page in samples.values()])
        result.fields = {name: result.learnt[name].anchors if name in places else [] for name in example}
        for url, page in samples.items():
            cells = await self._cells(page)
            if not page.is_unfinished or (self._is_full(cells) and not _is_due(page, cells)):
                self._keep(url, page, cells)
        samples.clear()
        return await self._read_the_rest()

    async def by_anchors(self, step: CollectStep) -> Collected:
        self._result.fields, self._result.stays_busy = step.fields, step.stays_busy
        return await self._read_the_rest()

    async def _find(self, url: str, example: dict[str, str]) -> dict[str, list[Place]]:
        in_fragment = all(urldefrag(one).fragment for one in self._result.urls)
        places: dict[str, list[Place]] = {}

        async def has_values(page: Loaded) -> bool:
            self._result.stays_busy = page.is_unfinished and not places
            for name, value in example.items():
                places[name] = await asyncio.to_thread(places_of, page.outline, value, fragment=in_fragment)
            return all(places.values())

        self._progress()
        quote = self._browser.quote
        try:
            page = await self._tabs.load(url, has_values)
        except Failed as failure:
            raise ActionError(
                f"The first link, {quote(url)}, is the example's page, and it failed: {failure}."
            ) from None
        if absent := [f"{quote(name)}: {quote(example[name])}" for name in example if not places[name]]:
            raise ActionError(
                f"Not on the first link's page, {quote(page.url)}: {', '.join(absent)}. Nothing was "
                "collected. Copy each value exactly as that page shows it."
            )
        self._example_was_redirected = _was_redirected(url, page)
        return places

    async def _read_the_rest(self) -> Collected:
        result = self._result

        async def read(url: str) -> None:
            cells: dict[str, Cell] = {}

            async def is_ready(page: Loaded) -> bool:
                cells.update(await self._cells(page))
                return self._is_full(cells) and not _is_due(page, cells) and await self._has_finished(page)

            if not (page := await self._load(url, is_ready)):
                return
            is_late = page.is_partial and not self._is_full(cells)  # its fields are not missing
            if is_late or (_is_due(page, cells) and not result.stays_busy):
                self._fail(url, TooSlow())
            else:
                result.failures.pop(url, None)
                self._keep(url, page, cells)

        try:
            done = result.cells.keys() | result.failures.keys()
            await self._tabs.each([url for url in result.urls if url not in done], read)
            if len(self._too_slow) <= len(result.cells):  # or the site is down, and waiting again is no use
                await self._tabs.each([url for url in result.urls if url in self._too_slow], read)
        finally:  # a run that is stopped keeps what it has read
            self._store()
        return result

    async def _load(self, url: str, is_ready: Callable[[Loaded], Awaitable[bool]]) -> Loaded | None:
        try:
            return await self._tabs.load(url, is_ready)
        except Failed as failure:
            self._fail(url, failure)
            return None
        finally:
            self._progress()

    def _fail(self, url: str, failure: Failed) -> None:
        self._result.failures[url] = str(failure)
        if isinstance(failure, TooSlow):
            self._too_slow.add(url)

    async def _has_finished(self, page: Loaded) -> bool:
        """Until then, a value may be only a placeholder."""
        return self._result.stays_busy or not page.is_unfinished

    async def _cells(self, page: Loaded) -> dict[str, Cell]:
        fields = self._result.fields
        return await asyncio.to_thread(
            lambda: {name: read_field(page.outline, fields[name]) for name in fields}
        )

    def _is_full(self, cells: dict[str, Cell]) -> bool:
        return all(cells[name].text for name, anchors in self._result.fields.items() if anchors)

    def _keep(self, url: str, page: Loaded, cells: dict[str, Cell]) -> None:
        """A sign-in page, or one that says that the item is gone, has a title too."""
        result = self._result
        is_elsewhere = _was_redirected(url, page)
        details = [name for name, anchors in result.fields.items() if anchors and not _is_title(anchors[0])]
        is_alike = any(cells[name].text for name in details)
        titles = " ".join(map(page.outline.words, page.outline.titles))
        is_unlike = not is_alike and (details or len(page.outline.text) < 300)
        heads = (page.outline.flat[title.start : title.end + 100] for title in page.outline.titles)
        if (
            page.asks_password
            and (is_elsewhere or (details and is_unlike))
            and not (details and self._is_full(cells))
        ):
            result.failures[url] = f"it led to a sign-in page, {self._browser.quote(page.url)}"
        elif is_elsewhere and not is_alike and (details or not self._example_was_redirected):
            result.failures[url] = f"it led to another kind of page, {self._browser.quote(page.url)}"
        elif not self._example_was_redirected and self._is_another_item(url, page.url):
            result.failures[url] = f"it led to another item's page, {self._browser.quote(page.url)}"
        elif _NO_ITEM.search(titles) and (is_unlike or any(map(_NO_PAGE.search, heads))):
            result.failures[url] = f"its page says {self._browser.quote(titles, 80)}"
        else:
            result.cells[url] = cells
            if is_elsewhere and not self._example_was_redirected:
                result.redirects[url] = page.url

    def _is_another_item(self, url: str, reached: str) -> bool:
        """As when a shop leads from a product that it has dropped to the one that took its place."""
        url, reached = urldefrag(url).url, urldefrag(reached).url
        is_renumbered = re.sub(r"\d+", "#", url) == re.sub(r"\d+", "#", reached)
        return unquote(url) != unquote(reached) and (is_renumbered or reached in self._result.urls)

    def _store(self) -> None:
        result, mask = self._result, self._browser.options.secrets.mask
        rows = {
            mask(url): {name: cell.text for name, cell in result.cells.get(url, {}).items()}
            for url in result.urls
            if url in result.cells or url in result.failures
        }
        if rows:
            self._browser.table.update(result.fields, rows)

    def _progress(self) -> None:
        total = len(self._result.urls)
        self._opened = min(self._opened + 1, total)
        self._browser.table.on_progress(f"collect {self._opened:,} of {total:,}")


def _is_due(page: Loaded, cells: dict[str, Cell]) -> bool:
    """A cell such as 0.00 may only hold the place of what the page has asked its server for."""
    return page.awaits_response and any(
        cell.text and _PLACEHOLDER.fullmatch(cell.text) for cell in cells.values()
    )


def _is_title(anchor: Anchor) -> bool:
    return anchor.label is None and bool(re.search(r"(^| )h[1-6]\b", anchor.path))


def _was_redirected(url: str, page: Loaded) -> bool:
    return urlsplit(url).path.rstrip("/") != urlsplit(page.url).path.rstrip("/")
