"""From what the model or a routine names to the addresses that are opened."""

import asyncio
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urldefrag, urljoin

from agent_core.browser import script
from agent_core.browser.actions.base import Browser
from agent_core.browser.actions.collecting.tabs import BackgroundTabs, Failed, Loaded, read_outline
from agent_core.browser.collecting.lists import is_sole_item, links_in, list_of, more_button, next_page
from agent_core.browser.collecting.step import MAX_ROWS, LinkList
from agent_core.browser.observation import ActionError
from agent_core.browser.reading import REF

MAX_LIST_PAGES = 500


@dataclass
class Links:
    urls: list[str]
    source: LinkList | None = None
    """The list of which they are all, or the start."""
    list_url: str | None = None
    notes: list[str] = field(default_factory=list)
    is_cut_short: bool = False
    """The list has more that was asked for, and could not be had."""
    more: str | None = None
    """The name of a button that would bring more of a list that was asked for whole."""


async def resolve(browser: Browser, given: list[str]) -> Links:
    links = Links([])
    for position, link in enumerate(one.strip() for one in given):
        try:
            async with asyncio.timeout(browser.deadlines.action):
                links.urls.append(await _address(browser, link))
        except ActionError as error:
            if position == 0:
                raise
            links.notes.append(f"No row for {browser.quote(link, 80)}: {str(error).partition('. ')[0]}.")
    if repeats := len(links.urls) - len(set(links.urls)):
        links.urls = list(dict.fromkeys(links.urls))
        links.notes.append(f"{repeats} of the links led where another does, and were read once.")
    return links


async def _address(browser: Browser, link: str) -> str:
    if re.fullmatch(rf"\[?{REF}\]?", link):
        target = await browser.find(link)
        if not isinstance(url := await script.call(target.frame, "addressOf", target.local_ref), str):
            raise ActionError(f"{target.ref} is not a link with an address. Only those can be collected.")
        return url
    try:
        return quote(urljoin(browser.page.url, link), safe="%/:?#[]@!$&'()*+,;=|^{}\\", errors="replace")
    except ValueError:
        raise ActionError("That is neither a ref nor an address. Take one from the page.") from None


class ListReader:
    def __init__(self, browser: Browser, tabs: BackgroundTabs) -> None:
        self._browser, self._tabs = browser, tabs

    async def extend(self, given: Links, up_to: int) -> Links:
        """The list that the given links are in, from its start."""
        page, source = await self._find(given.urls, exactly=False)
        if not (page and source):
            raise ActionError("up_to needs links that are all in one list on this page.")
        links = await self._walk(page, source.model_copy(update={"follow_next": True, "limit": up_to}))
        if given.urls[0] not in links.urls:
            links.urls.insert(0, given.urls[0])
            links.source = None
        links.notes += given.notes
        return links

    async def describe(self, given: Links) -> Links:
        """The same links, with their list if they are all of one, or its start."""
        urls = given.urls
        page, source = await self._find(urls, exactly=True)
        if not (page and source):
            return given
        listed = links_in(page.outline, source)
        if set(urls) == set(listed):
            is_last = await asyncio.to_thread(next_page, page.outline, page.url) is None
            source = source.model_copy(update={"follow_next": is_last})  # it may have grown by tomorrow
        elif urls == listed[: len(urls)]:
            source = source.model_copy(update={"follow_next": True, "limit": len(urls)})
        elif set(listed) < set(urls):
            walked = await self._walk(
                page, source.model_copy(update={"follow_next": True, "limit": len(urls)})
            )
            source = walked.source if set(walked.urls) == set(urls) else None
        else:
            source = None
        return _listed(given, page, source) if source else given

    async def describe_single(self, given: Links) -> Links:
        """One link is a list only as its sole item, such as a search's one result."""
        page, source = await self._find(given.urls, exactly=False)
        if not (page and source and is_sole_item(page.outline, source)):
            return given
        is_last = await asyncio.to_thread(next_page, page.outline, page.url) is None
        return _listed(given, page, source.model_copy(update={"follow_next": is_last}))

    async def read(self, source: LinkList) -> Links:
        """Today's links of a stored list, which begins on the page that the browser is on."""
        end = asyncio.get_running_loop().time() + self._browser.deadlines.placeholder
        while not links_in((page := await self._here()).outline, source):
            if not page.is_unfinished or asyncio.get_running_loop().time() > end:
                where = self._browser.quote(source.path)
                raise ActionError(f"The list is empty, or has moved: this page has no links at {where}.")
            await asyncio.sleep(0.2)
        links = await self._walk(page, source)
        links.source = source
        return links

    async def _here(self) -> Loaded:
        async with asyncio.timeout(self._browser.deadlines.reading):
            return await read_outline(self._browser, self._browser.page.main_frame)

    async def _find(self, urls: list[str], *, exactly: bool) -> tuple[Loaded | None, LinkList | None]:
        """On this page, or, if this is one of the links' own pages, on the page before it."""
        page: Loaded | None = await self._here()
        assert page
        if (
            urldefrag(page.url).url in (urldefrag(url).url for url in urls)
            and not urldefrag(urls[0]).fragment
        ):
            earlier = await self._browser.windows.current.earlier_entries()
            try:
                page = await self._tabs.load(earlier[-1]["url"], _has_links) if earlier else page
            except Failed:
                return None, None
        on_page = {node.facts.get("href") for node in page.outline.by_tag.get("a", [])}
        shown = [url for url in urls if url in on_page] if exactly else urls
        if urls[0] not in on_page:
            return None, None
        return page, await asyncio.to_thread(list_of, page.outline, shown, exactly=exactly)

    async def _walk(self, page: Loaded, source: LinkList) -> Links:
        links, limit = Links([], source, page.url), source.limit or MAX_ROWS
        found: dict[str, None] = {}
        seen = {page.url}

        async def has_links(loaded: Loaded) -> bool:
            return bool(await asyncio.to_thread(links_in, loaded.outline, source))

        while True:
            before = len(found)
            found |= dict.fromkeys(await asyncio.to_thread(links_in, page.outline, source))
            following = next_page(page.outline, page.url) if source.follow_next else None
            if following in seen or len(found) == before:
                following = None
            if len(found) >= limit or not following:
                break
            self._browser.table.on_progress(f"collect: page {len(seen) + 1:,} of the list")
            seen.add(following)
            try:
                if len(seen) > MAX_LIST_PAGES:
                    raise Failed(f"only {MAX_LIST_PAGES} of a list's pages are followed")
                page = await self._tabs.load(following, has_links)
                if not await has_links(page) and page.url != following:
                    raise Failed("it led to a page without the list")
            except Failed as failure:
                links.is_cut_short = True
                links.notes.append(f"The list is incomplete at {self._browser.quote(following)}: {failure}.")
                break
        links.urls = list(found)[:limit]
        if len(found) <= limit and not following:
            links.source = source.model_copy(update={"limit": None})
            links.more = more_button(page.outline, source, page.url) if len(found) < limit else None
            button = links.more and f", but the button {self._browser.quote(links.more)} may bring more"
            links.notes.append(
                f"The list ended after {len(found):,} links, with no next link to follow{button or ''}."
            )
        elif not links.is_cut_short:
            links.is_cut_short = source.limit is None
            links.notes.append(f"The list goes on beyond these {limit:,}.")
        return links


def _listed(given: Links, page: Loaded, source: LinkList) -> Links:
    more = None if source.limit else more_button(page.outline, source, page.url)
    return Links(given.urls, source, page.url, given.notes, more=more)


async def _has_links(page: Loaded) -> bool:
    return bool(page.outline.by_tag.get("a"))
