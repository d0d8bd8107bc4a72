"""An example on one page, and what its anchors read on others. None is a null cell."""

import pytest
import pytest_asyncio

from agent_core.browser import script
from agent_core.browser.collecting.learning import learn
from agent_core.browser.collecting.lists import links_in, list_of, more_button, next_page
from agent_core.browser.collecting.outline import Outline
from agent_core.browser.collecting.places import places_of
from agent_core.browser.collecting.reading import read_field
from agent_core.browser.collecting.step import CollectStep
from agent_core.browser.options import PageOptions
from tests.agent_core.browser.collecting.cases import CASES, rows
from tests.agent_core.browser.collecting.shop_cases import SHOP_CASES

pytestmark = pytest.mark.asyncio(loop_scope="module")
SITE = "http://shop.test"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def outline(pool):
    session = await pool.open(PageOptions())
    page = session._windows.current.page

    async def of(html):
        await page.evaluate("html => document.documentElement.innerHTML = html", f"<base href={SITE}>{html}")
        found = await script.call(page.main_frame, "outline")
        return Outline(found["tree"], found["title"])

    yield of
    await session.close()


LAYOUTS = [
    ("<tr><th>{}</th><td>{}</td></tr>", "<table>{}</table>"),
    ("<tr><th>{}</th><td><b>{}</b></td></tr>", "<table>{}</table>"),
    ("<tr><td>{}</td><td><b>{}</b></td></tr>", "<table>{}</table>"),
    ("<tr><td>{}</td><td>{}</td></tr>", "<table><tr><th>Property<th>Value</tr>{}</table>"),
    ("<dt>{}</dt><dd>{}</dd>", "<dl>{}</dl>"),
    ("<p>{}: {}</p>", "{}"),
    ("<li><b>{}:</b> {}</li>", "<ul>{}</ul>"),
    ("<b>{}:</b> {} ", "<p>{}</p>"),
    ("<li><b>{}</b> {}</li>", "<ul>{}</ul>"),
    ("<li><span>{}</span><span>{}</span></li>", "<ul>{}</ul>"),
    ("{}: {}<br>", "<p>{}</p>"),
    ("{}: {}\n", "<pre>{}</pre>"),
    ("{}: {} | ", "<p>{}</p>"),
    ("<div class=row><div class=k>{}</div><div class=v>{}</div></div>", "{}"),
    ("<div><div>{}</div><div>{}</div></div>", "{}"),
    ("<div>{}</div><div>{}</div>", "<div>{}</div>"),
    ("<h3>{}</h3><p>{}</p>", "{}"),
    ("<h3>{}</h3>{}", "{}"),
    ("<section><h2>{}</h2><div><p>{}</p></div></section>", "{}"),
    ("<div><label>{}: <input value='{}'></label></div>", "<form>{}</form>"),
    ("<div><label for={0}>{0}:</label><select id={0}><option>x<option selected>{1}</select></div>", "{}"),
]


async def read(outline, example, pages):
    first, *others = [await outline(html) for html in pages]
    places = {name: places_of(first, value, fragment=False) for name, value in example.items()}
    assert all(places.values())
    learnt = CollectStep(fields={name: one.anchors for name, one in learn(places, others).items()})
    stored = CollectStep.model_validate(learnt.to_json())
    return [tuple(read_field(page, stored.fields[name]).text for name in example) for page in others]


@pytest.mark.parametrize(("form", "around"), LAYOUTS)
async def test_rows_may_be_added_missing_or_in_another_order(outline, form, around):
    pages = [
        ("Price=3.50", "Shipping=3.50", "Colour=red"),
        ("Colour=deep blue", "Weight=2", "Shipping=1.00", "Price=4.25"),
        ("List price=9.00", "Shipping=2.00", "Colour family=warm"),
        ("Colour=", "Shipping=2.00", "Price=5.00"),
    ]
    html = [f"<h1>Lamp {n}</h1>{rows(*page, form=form, around=around)}" for n, page in enumerate(pages, 1)]
    assert await read(outline, {"name": "Lamp 1", "price": "3.50", "colour": "red"}, html) == [
        ("Lamp 2", "4.25", "deep blue"),
        ("Lamp 3", None, None),
        ("Lamp 4", "5.00", None),
    ]


@pytest.mark.parametrize("case", CASES | SHOP_CASES)
async def test_a_cell_is_right_or_null(outline, case):
    name, value, first, others = (CASES | SHOP_CASES)[case]
    assert await read(outline, {name: value}, [first, *others]) == [(cell,) for cell in others.values()]


@pytest.mark.parametrize(
    "form",
    [
        "{} out of {}",
        "Rating: {}/{}",
        "Rated {} (out of {})",
        "Good ({} stars of {})",
        "<span class=rating>{}</span> out of {}",
        "{} <small>out of {}</small>",
        "{} per {} g",
    ],
)
async def test_a_number_on_another_scale_is_null(outline, form):
    first, same, *others = ("<p>" + form.format(*pair) for pair in ((4.5, 5), (2, 5), (3, 10), (7, 50)))
    assert await read(outline, {"rating": "4.5"}, [first, same, *others]) == [("2",), (None,), (None,)]
    assert await read(outline, {"rating": "4.5"}, [first, *others]) == [(None,), (None,)]


async def test_a_scale_that_is_collected_too_may_vary(outline):
    pages = ["<p>3 of 12 seats", "<p>4 of 20 seats"]
    assert await read(outline, {"taken": "3", "all": "12"}, pages) == [("4", "20")]


async def test_a_number_in_another_unit_is_null(outline):
    pages = [f"<p><b class=weight>{n}</b> {unit}" for n, unit in ((2, "kg"), (3, "kg"), (4, "lb"))]
    assert await read(outline, {"weight": "2"}, pages) == [("3",), (None,)]


async def test_a_null_cell_says_why(outline):
    places = {"price": places_of(await outline(rows("Price=3")), "3", fragment=False)}
    anchors = learn(places, [])["price"].anchors
    pages = rows("Price="), rows("Price=<img alt=3>"), rows("Size=3"), rows("Price=3", "Price=4")
    reasons = [read_field(await outline(page), anchors).why_null for page in pages]
    assert reasons == ["empty", "missing", "missing", "ambiguous"]


@pytest.mark.parametrize("value", ["22", "3.5", "art", "secret"])
async def test_a_piece_of_a_word_or_number_is_not_on_the_page(outline, value):
    page = await outline("<p>122 carts at 3.50, code a22f <input type=password value=secret>")
    assert places_of(page, value, fragment=False) == []


def cards(*numbers):
    items = (f"<li><a href=/item/{n}>Lamp</a> <a href=/maker/{n}>Maker</a>" for n in numbers)
    return f"<nav><ul><li><a href=/item/1>Deal</a></ul></nav><ul>{''.join(items)}</ul>"


async def test_a_list_is_known_from_some_of_its_links(outline):
    found = list_of(await outline(cards(1, 2, 3)), [f"{SITE}/item/1", f"{SITE}/item/2"], exactly=False)
    assert links_in(await outline(cards(7, 5)), found) == [f"{SITE}/item/7", f"{SITE}/item/5"]


@pytest.mark.parametrize(
    ("pager", "following"),
    [
        ("<a href=?p=1>previous</a> <a href=?p=3>Next »</a>", "/?p=3"),
        ("<a href=?p=1>1</a> <b>2</b> <a href=?p=3>3</a> <a href=?p=4>4</a>", "/?p=3"),
        ("<a href=?p=3>›</a> <a href=?p=9>»</a>", "/?p=3"),
        ("<a href=?p=1>1</a> <b>2</b>", None),
        ("<a rel=next href=/usage.html>next</a>", None),
    ],
)
async def test_the_next_page(outline, pager, following):
    assert next_page(await outline(pager), f"{SITE}/?p=2") == (following and SITE + following)


async def test_a_list_whose_items_each_say_more_is_a_list(outline):
    items = "".join(f"<li>Lamp {n} <a href=/item/{n}>More »</a>" for n in (1, 2, 3))
    page = await outline(f"<ul>{items}<li><a href=/page/2>Next</a></ul>")
    urls = [f"{SITE}/item/{n}" for n in (1, 2, 3)]
    assert links_in(page, list_of(page, urls[:2], exactly=False)) == urls
    assert next_page(page, f"{SITE}/page/1") == f"{SITE}/page/2"


@pytest.mark.parametrize(
    ("after", "name"),
    [
        ("<button>Load 3 more</button>", "Load 3 more"),
        ("<nav><button disabled>Back</button><button>Next</button></nav>", "Next"),
        ("<a href=?from=3>Show more results</a>", "Show more results"),
        ("<button disabled>Load more</button><span>Next</span><a class=disabled href=#>Next</a>", None),
        ("<div><h3>Brands</h3><button>Show more</button></div><a href=/about>Learn more</a>", None),
        ("<button>Show all 9</button>", "Show all 9"),
        ("<a href=?p=2>Next</a>", None),
    ],
)
async def test_a_button_after_a_list_may_bring_more_of_it(outline, after, name):
    items = "".join(f"<li><a href=/item/{n}>Lamp</a><button>More</button>" for n in (1, 2))
    page = await outline(f"<ul>{items}</ul>{after}")
    assert more_button(page, list_of(page, [f"{SITE}/item/1"], exactly=False), f"{SITE}/") == name
