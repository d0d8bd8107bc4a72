"""The shop's pages."""

from collections import Counter
from math import ceil

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from agent_core.sandbox.shop.catalogue import PAGE_SIZE, book, description

# A step is a list page and a book's page. At weight 1 their text comes to about STEP_CHARACTERS,
# of which FIXED_CHARACTERS is everything but the description.
STEP_CHARACTERS = 4400
FIXED_CHARACTERS = 2750


class Shop:
    def __init__(self, books: int, page_weight: float) -> None:
        self._books = [book(number) for number in range(1, books + 1)]
        self._prose = round(STEP_CHARACTERS * page_weight) - FIXED_CHARACTERS
        self._templates = Environment(
            loader=PackageLoader("agent_core.sandbox.shop"),
            autoescape=True,
            auto_reload=False,
            undefined=StrictUndefined,
        )
        counts = Counter(item.category for item in self._books)
        self._templates.globals.update(categories=sorted(counts.items()), shop_size=books)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._list),
            web.get(r"/page/{page:\d{1,4}}", self._list),
            web.get("/category/{category}", self._list),
            web.get(r"/category/{category}/page/{page:\d{1,4}}", self._list),
            web.get(r"/book/{number:\d{4}}", self._detail),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        category = request.match_info.get("category", "").capitalize()
        page = int(request.match_info.get("page", 1))
        books = [item for item in self._books if category in ("", item.category)]
        pages = ceil(len(books) / PAGE_SIZE)
        if not 1 <= page <= pages:
            return self._render("missing.html", status=404)
        start = (page - 1) * PAGE_SIZE
        return self._render(
            "list.html",
            heading=category or "All books",
            base=f"/category/{category.lower()}" if category else "",
            books=books[start : start + PAGE_SIZE],
            start=start,
            total=len(books),
            page=page,
            pages=pages,
        )

    async def _detail(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        if not 1 <= number <= len(self._books):
            return self._render("missing.html", status=404)
        return self._render("book.html", book=book(number), paragraphs=description(number, self._prose))

    def _render(self, template: str, status: int = 200, **values: object) -> web.Response:
        html = self._templates.get_template(template).render(values)
        return web.Response(text=html, status=status, content_type="text/html")
