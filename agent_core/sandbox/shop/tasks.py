"""Tasks to set an agent in the shop, and the facts to score its answer against."""

from urllib.parse import urljoin, urlsplit

from agent_core.errors import SetupError
from agent_core.sandbox.shop.catalogue import MAX_BOOKS, book

FACTS = ("Title", "URL", "UPC", "Price", "Availability", "Stock")


def shop_task(count: int) -> str:
    _check(count)
    return (
        f"Collect the title, URL, UPC, price, availability and stock of the first {count} books. "
        "Answer with a table, the total of the prices, and the cheapest and the dearest book."
    )


def drifting_task() -> str:
    """A task that cannot be done: the shop has no such book."""
    return 'Find the book "The Clockwork Heron" and give its price and UPC. It is in the shop somewhere.'


def shop_reference(count: int, shop_url: str = "/") -> list[list[str]]:
    """A header, then the six facts of each book. URLs are paths, so they hold on any port."""
    _check(count)
    rows = [list(FACTS)]
    for item in map(book, range(1, count + 1)):
        path = urlsplit(urljoin(shop_url, f".{item.path}")).path
        rows.append([item.title, path, item.upc, f"£{item.price}", item.availability, str(item.stock)])
    return rows


def _check(count: int) -> None:
    if not 1 <= count <= MAX_BOOKS:
        raise SetupError(f"The shop cannot supply {count} books: ask for 1 to {MAX_BOOKS}.")
