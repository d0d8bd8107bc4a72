"""The tool, as a model and a routine use it."""

import asyncio

import pytest
from aiohttp import web

from agent_core.browser.actions.collecting import report
from agent_core.browser.actions.collecting.tabs import TABS
from agent_core.browser.collecting.table import RunTable
from agent_core.browser.secrets import Secret, Secrets

pytestmark = pytest.mark.asyncio(loop_scope="module")
EXAMPLE = {"name": "Lamp 1", "price": "1.50"}


def item(n, price=None):
    return f"<p>Shop<h1>Lamp {n}</h1><dl><dt>Price<dd>{price or f'{n}.50'}</dl>"


def stock(site, count, size=3):
    """A list of `count` lamps, `size` to a page."""
    for page, start in enumerate(range(1, count + 1, size), 1):
        numbers = range(start, min(start + size, count + 1))
        links = "".join(f"<li><a href=/item/{n}>Lamp {n}</a>" for n in numbers)
        following = f"<a href=/page/{page + 1}>next</a>" * (numbers[-1] < count)
        site.pages["/" if page == 1 else f"/page/{page}"] = f"<ul>{links}</ul>{following}"
        site.pages |= {f"/item/{n}": item(n) for n in numbers}


@pytest.fixture
def shop(visit):
    async def open_shop(**options):
        agent = await visit(**options)
        agent.table = RunTable()
        agent.session.collect_into(agent.table)
        return agent

    return open_shop


def cells(agent):
    return [tuple(row.values())[1:] for row in agent.table.rows]


async def test_rows_are_added_corrected_and_paged_through(site, shop):
    stock(site, 3)
    site.pages["/item/3"] = "<h1>Lamp 3</h1><dl><dt>Cost<dd>9.00</dl>"
    agent = await shop(screenshots="every-step")
    links = [agent.ref("Lamp 1"), "/item/3", site.url("/item/2"), agent.ref("Lamp 2")]

    seen = await agent.do("collect", links=links, example=EXAMPLE | {"price": "7.77"})
    assert seen.is_error and '"price": "7.77"' in seen.text and not agent.table.rows
    assert ("127.0.0.1", "/item/2") not in site.requests

    seen = await agent.do("collect", links=links, example=EXAMPLE)
    assert agent.table.rows[0] == {"url": site.url("/item/1"), **EXAMPLE}
    assert cells(agent)[1:] == [("Lamp 3", None), ("Lamp 2", "2.50")]
    assert "price is null, as it is missing: row 2." in seen.text and "total 4.00" in seen.text
    assert (seen.url, seen.screenshot) == (site.url(), None)
    assert "1.50" not in str(seen.collected) and seen.collected["step"]["optional"] == ["price"]

    await agent.do("collect", links=["/item/3"], example={"price": "9.00"})
    seen = await agent.do("collect", links=[], from_row=2)
    assert "Rows 2 to 3 of 3." in seen.text and "2 | /item/3 | Lamp 3 | 9.00" in seen.text


async def test_a_link_that_fails_costs_only_its_row(site, shop, closed_port):
    stock(site, 2)
    answers = iter([web.Response(status=429, headers={"Retry-After": "0"}), item(2)])
    site.pages["/item/2"] = lambda request: next(answers)
    site.redirect("/private", "/login")
    site.redirect("/moved", "/home")
    site.pages |= {
        "/login": "<h1>Welcome</h1><input type=password>",
        "/home": "<h1>Home</h1>",
        "/gone": "<h1>Page not found</h1>",
        "/file": web.Response(body=b"x", headers={"Content-Disposition": "attachment"}),
        "/empty": web.Response(status=204),
        "/rude": item(3) + "<script>confirm('Stay?'); open('/home')</script>",
    }
    agent = await shop(allow_domains=("127.0.0.1",))
    bad = ["/404", "/private", "/moved", "/gone", "/file", "/empty", site.url("/item/1", "127.0.0.2")]
    bad.append(f"http://127.0.0.1:{closed_port}/")
    seen = await agent.do("collect", links=["/item/1", *bad, "/rude", "/item/2"], example=EXAMPLE)
    assert cells(agent)[1:] == [(None, None)] * len(bad) + [("Lamp 3", "3.50"), ("Lamp 2", "2.50")]
    for words in ("HTTP status 404: row 2", "sign-in page", "another kind", "a file", "allowed domains"):
        assert words in seen.text
    assert not seen.is_error and site.hosts() == {"127.0.0.1"}
    assert (await agent.do("tabs")).text.count("Tab ") == 1


async def test_a_page_that_is_not_the_items_own_gives_no_cell(site, shop):
    stock(site, 1)
    site.redirect("/item/5", "/item/9")
    site.pages |= {
        "/item/2": "<h1>Oops!</h1><p>We couldn't find that page. Try this:<dl><dt>Price<dd>9.99</dl>",
        "/item/3": "<h1>Welcome back</h1><input type=password>",
        "/item/4": "<h1>Just a moment...</h1>",
        "/item/6": item(6).replace("Lamp 6", "Sorry!"),
        "/item/9": item(9),
    }
    agent = await shop()
    seen = await agent.do("collect", links=[f"/item/{n}" for n in range(1, 7)], example=EXAMPLE)
    assert cells(agent)[1:] == [(None, None)] * 4 + [("Sorry!", "6.50")]
    assert "another item's page" in seen.text and "sign-in page" in seen.text


async def test_a_page_that_is_half_loaded_is_tried_again_and_then_named(site, shop, monkeypatch):
    monkeypatch.setattr(report, "WHOLE_ROWS", 1)
    monkeypatch.setattr(report, "SAMPLE_ROWS", 1)
    stock(site, 4)
    site.hang("/slow.js")
    held_up = "<h1>Lamp</h1><script src=/slow.js></script><dl><dt>Price<dd>9.00</dl>"
    answers = iter([held_up, held_up, item(2)])  # once as a sample, once in its turn, and once more
    site.pages |= {"/item/2": lambda request: next(answers), "/item/3": held_up}
    agent = await shop(deadlines={"parsing": 0.5, "placeholder": 0.5})
    seen = await agent.do("collect", links=[f"/item/{n}" for n in range(1, 5)], example=EXAMPLE)
    assert cells(agent)[1:] == [("Lamp 2", "2.50"), (None, None), ("Lamp 4", "4.50")]
    assert f'Failed, it took too long: row 3 ["{site.url("/item/3")}"].' in seen.text


async def test_a_list_is_followed_and_later_read_as_it_is_then(site, shop):
    stock(site, 7)
    agent = await shop()
    await agent.click("Lamp 1")
    seen = await agent.do("collect", links=["/item/1", "/item/2"], example=EXAMPLE, up_to=100)
    assert cells(agent) == [(f"Lamp {n}", f"{n}.50") for n in range(1, 8)]
    assert "Every cell of these pages is filled." in seen.text
    step = seen.collected["step"]
    assert (step["list"], seen.collected["list_url"]) == (
        {"path": "ul > li > a", "follow_next": True},
        site.url(),
    )

    stock(site, 4)
    site.pages["/item/1"] = item(1, "8.00")
    agent = await shop()
    assert not (await agent.session.act("collect", step, last=True, stored=True)).is_error
    assert [price for _, price in cells(agent)] == ["8.00", "2.50", "3.50", "4.50"]

    site.pages |= {f"/item/{n}": "<h1>Lamp</h1>" for n in range(1, 5)}
    seen = await agent.session.act("collect", step, last=True, stored=True)
    assert seen.is_error and 'No page has "price"' in seen.text


async def test_the_links_given_are_a_whole_list_its_start_or_neither(site, shop):
    stock(site, 3)
    agent = await shop()
    steps = [
        (await agent.do("collect", links=[f"/item/{n}" for n in numbers], example=EXAMPLE)).collected["step"]
        for numbers in ((1, 2, 3), (1, 2), (1, 3))
    ]
    assert [step["list"].get("limit") for step in steps[:2]] == [None, 2]
    assert "list" not in steps[2] and steps[2]["links"] == [site.url("/item/1"), site.url("/item/3")]


async def test_one_link_is_a_list_only_as_its_sole_item(site, shop):
    for count in (1, 2):
        stock(site, count)
        seen = await (await shop()).do("collect", links=["/item/1"], example=EXAMPLE)
        assert ("list" in seen.collected["step"]) == (count == 1)


async def test_values_that_a_script_draws_late_or_by_the_fragment(site, shop):
    site.pages["/app"] = (
        "<h1>Lamp</h1><p class=price>0.00</p><script>"
        "setTimeout(() => document.querySelector('p').textContent = location.hash[2] + '.50', 900)</script>"
    )
    site.pages["/api"] = "<h1>API</h1>" + "".join(f"<dl><dt id={n}>{n}()<dd>Does {n}.</dl>" for n in "abc")
    agent = await shop(html="<p>Start")
    await agent.do("collect", links=["/app#/1", "/app#/2"], example={"price": "1.50"})
    await agent.do("collect", links=["/api#a", "/api#c", "/api#z"], example={"use": "Does a."})
    assert cells(agent) == [
        ("1.50", None),
        ("2.50", None),
        (None, "Does a."),
        (None, "Does c."),
        (None, None),
    ]


async def test_a_zero_that_waits_for_the_servers_answer_is_not_read(site, shop):
    stock(site, 1)
    site.hang("/price")
    site.pages["/item/2"] = item(2, "0.00") + "<script>fetch('/price')</script>"
    agent = await shop(deadlines={"placeholder": 0})
    seen = await agent.do("collect", links=["/item/1", "/item/2"], example=EXAMPLE)
    assert cells(agent)[1] == (None, None) and "too long" in seen.text


async def test_without_an_example_it_gives_each_page_its_own_lines(site, shop):
    site.pages |= {f"/item/{n}": f"{item(n)}<p>Size:<p>{n} cm" for n in (1, 2)}
    agent = await shop(html="<p>Start")
    seen = await agent.do("collect", links=["/item/1", "/item/2", "/404"])
    assert "# Lamp 2\n2.50\nSize: 2 cm" in seen.text and "Shop" not in seen.text and "status 404" in seen.text
    assert not agent.table.rows


async def test_a_secret_is_masked_in_cells(site, shop):
    stock(site, 2)
    site.pages["/item/2"] = item(2, "<b>hun</b>ter2")
    agent = await shop(secrets=Secrets((Secret("KEY", "hunter2"),)))
    await agent.do("collect", links=["/item/1", "/item/2"], example=EXAMPLE)
    assert cells(agent)[1] == ("Lamp 2", "{{KEY}}")


async def test_few_pages_are_open_at_once_and_a_stop_keeps_the_rows(site, shop):
    stock(site, 7)
    for n in range(8, 20):
        site.hang(f"/item/{n}")
    agent = await shop()
    links = [f"/item/{n}" for n in range(1, 20)]
    work = asyncio.create_task(agent.do("collect", links=links, example=EXAMPLE))
    await site.requested(f"/item/{7 + TABS}")
    work.cancel()
    await asyncio.wait([work])
    assert ("127.0.0.1", f"/item/{8 + TABS}") not in site.requests
    assert len(agent.table.rows) == 7 and len(agent.session._windows.context.pages) == 1
