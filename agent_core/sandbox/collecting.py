"""How the stand-in works the shop's task when it is offered `collect`: again from the request alone."""

import re

from agent_core.sandbox.knowledge import Knowledge
from agent_core.sandbox.model import Call, Reply, Request

FEWEST_BOOKS = 3
_ALL_READ = re.compile(r"Read ([\d,]+) of \1 pages")
_PRICES = re.compile(
    r"^Price: ([\d,]+) values, total ([\d.]+), "
    r"least (\S+) \(row \d+: (.+?)\), most (\S+) \(row \d+: (.+?)\)$",
    re.MULTILINE,
)


def answer_from_table(request: Request) -> str | None:
    """Only if `collect` has just read every page, and left no cell null."""
    told = "\n".join(part.text for part in request.news)
    if not (_ALL_READ.search(told) and (prices := _PRICES.search(told))) or " is null" in told:
        return None
    count, total, least, cheapest, most, dearest = prices.groups()
    return (
        f"The table has the {count} books.\n\n- Total: £{total}\n"
        f"- Cheapest: {cheapest} ({least})\n- Dearest: {dearest} ({most})"
    )


def call_to_collect(request: Request, known: Knowledge, count: int) -> Reply | None:
    """Once, from the first book's page. Should it go wrong, the stand-in reads the books one by one."""
    has_tried = any(part.call and part.call.name == "collect" for part in request.parts)
    if "collect" not in request.tools or has_tried or count < FEWEST_BOOKS:
        return None
    if not (known.here and known.here.book_number == 1 and 1 in known.lists and 1 in known.facts):
        return None
    book = known.facts[1]
    example = {
        "Title": book.title,
        "UPC": book.upc,
        "Price": book.price,
        "Availability": book.availability,
        "Stock": book.stock,
    }
    links = [ref for _, ref, _ in known.lists[1].book_links[:2]]
    return Reply(
        text="I will collect the rest by this example.",
        calls=(Call("back"), Call("collect", {"links": links, "example": example, "up_to": count})),
        thinking="The books' pages are alike, so one will do as the example.",
    )
