"""What the stand-in can learn about the shop from one request."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from agent_core.sandbox.model import Part

SUMMARY = "Summary of the earlier steps:"

_PAGE = re.compile(r'<page url="(https?://[^/"]+)([^"]*)"[^\n]*\n')
_BOOK_PATH = re.compile(r"/book/(\d{4})")
_LIST_PATH = re.compile(r"/?|/page/(\d+)")
_BOOK_LINK = re.compile(r'(\d+)\.\s*\[(\w+)\] link "([^"]*)"')
_NEXT_LINK = re.compile(r'\[(\w+)\] link "next"')
_SHOP_SIZE = re.compile(r" of (\d+) books")
_TITLE = re.compile(r"^# (.+)", re.MULTILINE)
_FACTS = re.compile(r"Price \| (£\d+\.\d\d)\nAvailability \| (.+)\nStock \| (\d+)\nUPC \| (\w{16})")
_SUMMARY_ROW = re.compile(r"\| ([^|]+) \| (/book/\d{4}) \| (\w+) \| (£[\d.]+) \| ([^|]+) \| (\d+) \|")
_SUMMARY_SITE = re.compile(r"The shop is at (https?://[^/\s]+)/")


class Facts(NamedTuple):
    title: str
    path: str
    upc: str
    price: str
    availability: str
    stock: str

    @property
    def number(self) -> int:
        return int(self.path.removeprefix("/book/"))


@dataclass
class Page:
    origin: str
    path: str
    text: str

    @property
    def book_number(self) -> int | None:
        match = _BOOK_PATH.fullmatch(self.path)
        return int(match[1]) if match else None

    @property
    def list_number(self) -> int | None:
        match = _LIST_PATH.fullmatch(self.path)
        return int(match[1] or 1) if match else None

    @cached_property
    def book_links(self) -> list[tuple[int, str, str]]:
        """The number, ref and title of each book listed."""
        return [(int(number), ref, title) for number, ref, title in _BOOK_LINK.findall(self.text)]

    @property
    def next_ref(self) -> str | None:
        match = _NEXT_LINK.search(self.text)
        return match[1] if match else None

    def facts(self) -> Facts | None:
        title, table = _TITLE.search(self.text), _FACTS.search(self.text)
        if self.book_number is None or not title or not table:
            return None
        price, availability, stock, upc = table.groups()
        return Facts(title[1], self.path, upc, price, availability, stock)


def pages_in(parts: Iterable[Part]) -> Iterator[Page]:
    for part in parts:
        if part.role != "assistant":
            pieces = _PAGE.split(part.text)
            for origin, path, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
                yield Page(origin, path, text)


@dataclass
class Knowledge:
    origin: str | None = None
    shop_size: int | None = None
    here: Page | None = None
    facts: dict[int, Facts] = field(default_factory=dict)
    lists: dict[int, Page] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable[Part]) -> "Knowledge":
        known = cls()
        for part in parts:
            if part.role == "user" and part.text.startswith(SUMMARY):
                known._read_summary(part.text)
            for page in pages_in([part]):
                known._read_page(page)
        return known

    def _read_summary(self, text: str) -> None:
        self.here = None  # a summary may stand for any number of moves
        self._read_size(text)
        if site := _SUMMARY_SITE.search(text):
            self.origin = site[1]
        for row in map(Facts._make, _SUMMARY_ROW.findall(text)):
            self.facts[row.number] = row

    def _read_page(self, page: Page) -> None:
        self.here = page
        self.origin = self.origin or page.origin
        if facts := page.facts():
            self.facts[facts.number] = facts
            self._read_size(page.text)
        elif page.list_number is not None and self._read_size(page.text):
            self.lists[page.list_number] = page

    def _read_size(self, text: str) -> bool:
        if size := _SHOP_SIZE.search(text):
            self.shop_size = int(size[1])
        return size is not None
