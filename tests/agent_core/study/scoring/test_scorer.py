import json

import pytest

from agent_core.study.scoring.reference import Reference
from agent_core.study.scoring.scorer import Scorer
from agent_core.study.scoring.terms import terms

COLUMNS = ("Title", "Price", "Availability", "Stock")
BOOKS = (
    ("Dune", "£51.77", "In stock", "2"),
    ("Dune Messiah", "£1,053.70", "Sold out", "0"),
    ("Catch 22", "£9.50", "In stock", "22"),
)
RECORDS = [dict(zip(("title", "price", "availability", "stock"), book, strict=True)) for book in BOOKS]


def missing(answer, columns=COLUMNS, items=BOOKS):
    scorer = Scorer(Reference(columns, items))
    return [(items[n][0], columns[column]) for n, column in scorer.missing(scorer.facts_in(answer))]


def each(pattern, books, gap="\n"):
    return gap.join(pattern.format(*book, n=n) for n, book in enumerate(books, 1))


def records(books):
    return [dict(zip(RECORDS[0], book, strict=True)) for book in books]


LAYOUTS = {
    "table": lambda b: (
        "| Title | Price | Availability | Stock |\n|---|--:|---|---|\n" + each("| {0} | {1} | {2} | {3} |", b)
    ),
    "numbered table, own headings": lambda b: (
        "Here:\n\n# | Book | Cost | State | Left\n--|--|--|--|--\n"
        + each("{n} | **{0}** | {1} | {2} | {3}", b)
    ),
    "table, name last": lambda b: each("| {3} | {2} | {1} | {0} |", b),
    "table on its side": lambda b: "\n".join(
        f"| {' | '.join(row)} |" for row in zip(COLUMNS, *b, strict=True)
    ),
    "html table": lambda b: (
        "<table><tr><th>Title</th><th>Price</th><th>Availability</th><th>Stock</th></tr>"
        + each("<tr><td>{0}</td><td>{1}</td><td>{2}</td><td>{3}</td></tr>", b)
        + "</table>"
    ),
    "csv": lambda b: "title,price,availability,stock\n" + each('{0},"{1}",{2},{3}', b),
    "semicolons": lambda b: each("{0};{1};{2};{3}", b),
    "tabs": lambda b: each("{0}\t{1}\t{2}\t{3}", b),
    "list": lambda b: each("{n}. {0} — {1}, {2} ({3} left)", b),
    "price first": lambda b: each("- {1}: {0}, {2}, {3} copies", b),
    "labelled list": lambda b: each("- Title: {0} | Price: {1} | Availability: {2} | Stock: {3}", b),
    "nested list": lambda b: each("{n}. **{0}**\n   - Price: {1}\n   - {2}\n   - **Stock:** {3}", b),
    "list, flat details": lambda b: each("{n}. {0}\n- {1}\n- {2}\n- {3} left", b),
    "flat fields": lambda b: each("- Title: {0}\n- Price: {1}\n- Availability: {2}\n- Stock: {3}", b),
    "blocks, name second": lambda b: each("Price: {1}\nTitle: {0}\nAvailability: {2}\nStock: {3}", b, "\n\n"),
    "fields, name second": lambda b: each("Price: {1}\nTitle: {0}\nAvailability: {2}\nStock: {3}", b),
    "yaml": lambda b: each("- price: {1}\n  title: {0}\n  availability: {2}\n  stock: {3}", b),
    "headings": lambda b: each("## {0}\n\nIt costs {1}.\n\n{2}, with {3} left.\n", b),
    "a table each": lambda b: each(
        "### {0}\n\n| Field | Value |\n|--|--|\n| Price | {1} |\n| Availability | {2} |\n| Stock | {3} |\n", b
    ),
    "sentences": lambda b: each("{0} costs {1}. It is {2}, with {3} left.", b, " "),
    "one sentence": lambda b: each("{0} ({1}, {2}, {3} left)", b, ", ") + ".",
    "json": lambda b: json.dumps(records(b)),
    "fenced json": lambda b: f"Done:\n```json\n{json.dumps({'books': records(b)}, indent=2)}\n```",
    "json lines": lambda b: "\n".join(map(json.dumps, records(b))),
    "json by name": lambda b: json.dumps({book[0]: {"cost": book[1], "rest": book[2:]} for book in b}),
    "json by number": lambda b: json.dumps(dict(enumerate(records(b)))),
    "json in parts": lambda b: json.dumps(
        [{"book": {"name": book[0]}, "offer": {"all": book[1:]}} for book in b]
    ),
    "loose list": lambda b: each("{n}. **{0}**\n\n   {1}, {2}, {3} left", b, "\n\n"),
    "table of links": lambda b: (
        "| Title | Price | Availability |\n" + each("| [{0}](/b/{n}) | {1} | {2} ({3} left) |", b)
    ),
    "json rows": lambda b: json.dumps(b),
    "json columns": lambda b: json.dumps(dict(zip(COLUMNS, zip(*b, strict=True), strict=True))),
    "json cut short": lambda b: json.dumps(records(b))[:-1] + ', {"title": "Emm',
    "json in json": lambda b: json.dumps({"answer": json.dumps(records(b))}),
    "python": lambda b: str(records(b)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_fact_is_found(layout):
    assert missing(LAYOUTS[layout](BOOKS)) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_value_counts_only_with_its_own_item(layout):
    first, second, third = BOOKS
    swapped = [(first[0], *second[1:]), (second[0], *first[1:]), third]
    expected = [(book[0], column) for book in (first, second) for column in COLUMNS[1:]]
    assert missing(LAYOUTS[layout](swapped)) == expected


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "sentence" not in name])
@pytest.mark.parametrize("order", [1, -1])
def test_an_item_borrows_nothing_from_an_unknown_neighbour(layout, order):
    books = [*[("Dune", "£3.00", "Sold out", "7"), ("Emma", "£51.77", "In stock", "2")][::order], BOOKS[2]]
    assert missing(LAYOUTS[layout](books), items=(BOOKS[0], BOOKS[2])) == [("Dune", c) for c in COLUMNS[1:]]


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        ("£51.77", "51.77"),
        ("51.77", "GBP51.77"),
        ("51.77 EUR", "51,77 €"),
        ("$1,200.50", "1200.5"),
        ("1.200,50", "1\u202f200.50"),
        ("12.00", "12"),
        ("0.5", ".50"),
        ("-4", "−4.0"),
        ("5 kg", "5kg"),
        ("In stock", "IN_STOCK"),
        ("Tom & Jerry’s", "Tom &amp; Jerry's"),
        ("Café", "Cafe\u0301"),
        ("2026-03-05", "March 5th, 2026"),
        ("2026-03-25", "25.3.2026"),
        ("5 Mar 2026", "2026-03-05"),
        ("/book/0001", "[link](http://127.0.0.1:8000/book/0001)"),
        ("https://www.shop.example/a%20b/", "http://shop.example/a%20b."),
        ("https://shop.example/book/1", "/book/1"),
        ("在庫あり", "現在在庫ありです"),
        ("★★★", "★★★"),
    ],
)
def test_spellings_of_one_value(reference, answer):
    assert missing(f"Dune: {answer}", ("Title", "Fact"), (("Dune", reference),)) == []


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        ("51.77", "151.77"),
        ("51.77", "51.771"),
        ("51", "51.77"),
        ("200", "1,200"),
        ("4", "-4"),
        ("8", "http://shop.example/book/8"),
        ("12", "[e12] link"),
        ("In stock", "Not in stock"),
        ("/book/1", "/book/12"),
        ("https://a.example/x", "https://b.example/x"),
        ("a897fe39b1053632", "a897fe39b105363"),
        ("1.2.3", "1.2.30"),
        ("C", "C++"),
        ("★★", "★★★"),
    ],
)
def test_near_misses_are_misses(reference, answer):
    assert missing(f"Dune: {answer}", ("Title", "Fact"), (("Dune", reference),)) == [("Dune", "Fact")]


def test_numbers_that_are_not_the_value_do_not_count():
    listed = "1. Dune Messiah £1053.7 sold out 0\n2. Dune £51.77 in stock\n3. Catch 22 £9.5 in stock"
    assert missing(listed) == [("Dune", "Stock"), ("Catch 22", "Stock")]
    assert ("Dune", "Stock") in missing("- Dune £51.77\n\nI looked at 2 pages.")
    assert ("Dune", "Availability") in missing('{"title": "Dune", "in_stock": false}')
    assert ("Dune", "Stock") in missing("| # | Book | Left |\n| 1 | Emma | 4 |\n| 2 | Dune | 5 |")
    assert ("Dune", "Stock") in missing("| Rank | Book |\n| **1** | Emma |\n| **2** | Dune |")
    assert ("Dune", "Stock") in missing('[{"index": 2, "title": "Dune"}]')


def test_a_value_under_another_column_does_not_count():
    items = (("Dune", "3", "7"),)
    for answer in ("| Title | New | Used |\n| Dune | 7 | 3 |", '{"title": "Dune", "new": 7, "used": 3}'):
        assert missing(answer, ("Title", "New", "Used"), items) == [("Dune", "New"), ("Dune", "Used")]


def test_a_blurb_that_names_another_item_does_not_take_the_row():
    answer = json.dumps([RECORDS[0] | {"note": "Read it before Dune Messiah"}])
    assert not [fact for fact in missing(answer) if fact[0] == "Dune"]
    assert ("Dune Messiah", "Price") in missing(answer)


def test_a_page_belongs_to_the_item_in_its_title():
    page = (
        '<page url="http://shop.example/b/1" title="Dune · Shop">\n# Dune\nSee [e4] link "Catch 22"\n'
        "## Details\nPrice | £51.77\nStock | 2\n</page>"
    )
    items = (("Dune", "/b/1", "51.77", "2"), ("Catch 22", "/b/2", "9.50", "2"))
    assert missing(page, ("Title", "URL", "Price", "Stock"), items) == [
        ("Catch 22", column) for column in ("URL", "Price", "Stock")
    ]


def test_an_empty_cell_is_no_fact():
    reference = Reference(("Title", "Price"), (("Dune", ""), ("Emma", "3")))
    assert (reference.total, len(Scorer(reference).facts_in("Dune\nEmma 3"))) == (3, 3)


@pytest.mark.parametrize(
    "text", ["", "[" * 20_000, '{"a":' * 5000, "|" * 9000, " " * 60_000, "1," * 20_000, '"\0,x' * 50], ids=len
)
def test_odd_answers_score_nothing(text):
    assert len(missing(text)) == 12


def test_long_numbers_keep_every_digit():
    assert terms("12345678901234567890.10") == ("12345678901234567890.1",)
