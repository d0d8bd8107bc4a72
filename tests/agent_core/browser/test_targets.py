"""An element is described on one page, and looked for on the next day's."""

import re

import pytest

from agent_core.browser.secrets import Secret, Secrets
from agent_core.browser.targets.description import Targets

pytestmark = pytest.mark.asyncio(loop_scope="module")


def button(who, name="Delete"):
    return f"<button onclick=\"document.title='{who}'\">{name}</button>"


LAYOUTS = {
    "rows": (
        "<table>{}</table>",
        "<tr><td>{n}<td>Pending<td><a href='/{who}'>{who}</a><td>${price}<td>{button}",
    ),
    "items": ("<ul>{}</ul>", "<li>{who} - ${price} {button}"),
    "cards": ("<div>{}</div>", "<div><h3>{who}</h3><div><span>In stock</span>{button}</div></div>"),
    "lines": ("<div>{}</div>", "{who} {button}<br>"),
    "paragraphs": ("{}", "<p>{who}</p>{button}"),
    "sections": ("{}", "<h2>{who}</h2><p>Notes</p>{button}"),
}


def listing(layout, people, price="3.50", without=""):
    outer, inner = LAYOUTS[layout]
    buttons = {who: "" if who == without else button(who) for who in people}
    rows = (inner.format(n=n, who=who, price=price, button=buttons[who]) for n, who in enumerate(people, 1))
    return outer.format("".join(rows)) + button("all", "Delete all")


class Days:
    def __init__(self, agent):
        self.agent = agent

    async def show(self, html):
        await self.agent.session._browser.page.evaluate(
            "html => { document.title = ''; document.body.innerHTML = html }", html
        )
        await self.agent.do("read")

    def ref(self, name, nth=0):
        return re.findall(rf'\[(\w+)\] \w+ "{name}"', self.agent.page)[nth]

    async def record(self, tool, **arguments):
        seen = await self.agent.do(tool, **arguments)
        assert not seen.is_error, seen.text
        noted = {key: seen.facts[key]["description"] for key in ("on", "to", "focus") if key in seen.facts}
        self.wanted = Targets(**noted, checked=seen.facts.get("on", {}).get("checked"))
        return seen

    async def replay(self, html, tool="click", **arguments):
        if html:
            await self.show(html)
        return await self.agent.session.act(tool, arguments, last=True, wanted=self.wanted)

    async def assert_stops(self, html, words, **arguments):
        seen = await self.replay(html, **arguments)
        assert (seen.is_error, seen.title) == (True, ""), self.wanted
        assert words in seen.text.partition("\n")[0]


@pytest.fixture
def days(visit):
    async def begin(**options):
        return Days(
            await visit("<p>Start", deadlines={"target": 0} | options.pop("deadlines", {}), **options)
        )

    return begin


async def test_a_button_is_known_by_its_own_record_in_any_layout(days):
    days = await days()
    for layout in LAYOUTS:
        await days.show(listing(layout, ["Ann", "Bob", "Cy"]))
        await days.record("click", ref=days.ref("Delete", 1))
        for people in (["Dee", "Cy", "Ann", "Bob"], ["Bob"]):
            assert (await days.replay(listing(layout, people, "9.99"))).title == "Bob", (layout, days.wanted)
        await days.assert_stops(listing(layout, ["Ann"]), "missing")
        await days.assert_stops(listing(layout, ["Bob", "Bobby"], without="Bob"), "missing")
        await days.assert_stops(listing(layout, ["Bob", "Ann", "Bob"]), "ambiguous")


OWNED = [
    ("<table><tr><th>Customer<th>Owner<th></tr>{}</table>", "<tr><td>{}<td>{}<td>{}"),
    ("<table>{}</table>", "<tr><td>{}<td>{}<td>{}"),
    ("{}", "<div role=row><span role=cell>{}</span> <span role=cell>{}</span> {}</div>"),
    ("<ul>{}</ul>", "<li>{} - {} {}"),
    ("<div>{}</div>", "<div class=card><h3>{}</h3><p>{}</p>{}</div>"),
]


async def test_a_row_that_names_the_same_person_in_another_place_is_not_pressed(days):
    days = await days()
    for outer, inner in OWNED:
        bob, ann, cy, swapped = (
            inner.format(who, owner, button(who))
            for who, owner in (("Bob", "Dee"), ("Ann", "Eve"), ("Cy", "Bob"), ("Dee", "Bob"))
        )
        for first_day in (bob + ann, bob):
            await days.show(outer.format(first_day))
            await days.record("click", ref=days.ref("Delete"))
            await days.assert_stops(outer.format(ann + cy + swapped), "missing")
            assert (await days.replay(outer.format(cy + bob))).title == "Bob", days.wanted


async def test_a_column_is_known_by_its_heading_wherever_it_stands(days):
    days = await days()
    cy = f"<tr><td>Cy<td>Bob<td>{button('Cy')}"
    await days.show(OWNED[0][0].format(f"<tr><td>Bob<td>Dee<td>{button('Bob')}{cy}"))
    await days.record("click", ref=days.ref("Delete"))
    rows = f"<tr><td>Bob<td>1<td>Cy<td>{button('Cy')}<tr><td colspan=2>Dee<td>Bob<td>{button('Bob')}"
    moved = f"<table><thead><tr><th>Owner<th>Age<th>Customer ▲<th><tbody>{rows}</table>"
    assert (await days.replay(moved)).title == "Bob"


async def test_the_only_row_of_one_day_is_not_the_only_row_of_the_next(days):
    days = await days()
    for layout in ("rows", "items", "cards"):
        await days.show(listing(layout, ["Bob"]))
        await days.record("click", text="Delete")
        await days.assert_stops(listing(layout, ["Ann"]), "missing")
        assert (await days.replay(listing(layout, ["Ann", "Bob"]))).title == "Bob"


async def test_a_name_must_fit_in_full_and_twins_go_by_position_only_while_all_are_there(days):
    days = await days()
    await days.show(button("one"))
    await days.record("click", text="Delete")
    await days.assert_stops(button("all", "Delete all"), "missing")
    await days.show(button("one") + button("two"))
    await days.record("click", ref=days.ref("Delete", 1))
    assert (await days.replay(button("one") + button("two"))).title == "two"
    await days.assert_stops(button("one"), "ambiguous")


async def test_a_point_is_kept_as_the_element_that_it_hit(days):
    days = await days()
    place = "style='position:absolute;left:0;top:{}px;width:200px;height:50px'"
    page = f"<button {place} onclick=\"document.title='go'\">Go</button>"
    page += f"<canvas id=map {place} onclick='document.title=[event.offsetX,event.offsetY]'></canvas>"
    await days.show(page.format(0, 100))
    await days.record("click", x=20, y=20)
    assert days.wanted.on.to_json() == {"role": "button", "name": "Go"}
    await days.record("click", x=30, y=110)
    assert (await days.replay(page.format(100, 2000))).title == "30,10"


async def test_plain_text_a_drag_and_a_frame_are_found_again(days, site):
    days = await days(deadlines={"target": 10})
    page = "<p onmousedown='held=1'>Red</p><p onmouseup=\"document.title=held?'dropped':''\">Bin</p>"
    await days.show(page)
    await days.record("drag", ref="Red", to="Bin")
    assert (await days.replay("<h1>News</h1>" + page, "drag")).title == "dropped"

    site.pages["/inner"] = "<button onclick=\"top.document.title='inner'\">Delete</button>"
    framed = "<iframe src=/inner></iframe>" + button("outer")
    await days.show(framed)
    await days.record("click", ref=days.ref("Delete"))
    assert (await days.replay(framed)).title == "inner"


async def test_an_element_that_is_drawn_late_is_waited_for(days):
    days = await days(deadlines={"target": 30})
    await days.show(button("late"))
    await days.record("click", text="Delete")
    await days.show("<p>Soon")
    await days.agent.session._browser.page.evaluate(
        "html => void setTimeout(() => document.body.innerHTML = html, 500)", button("late")
    )
    assert (await days.replay(None)).title == "late"


async def test_a_box_is_left_as_it_was_then_and_keys_need_the_same_focus(days):
    days = await days()
    await days.show("<label><input type=checkbox> Gift</label>")
    await days.record("click", ref=days.ref("Gift"))
    assert "already checked" in (await days.replay(None)).text

    fields = "<input aria-label=City><input aria-label=Card>"
    await days.show(fields)
    await days.agent.click("City")
    await days.record("type", text="Oslo")
    await days.agent.click("Card")
    await days.assert_stops(None, "does not have the focus", tool="type", text="Oslo")


async def test_a_secret_in_a_name_is_kept_as_its_placeholder(days):
    days = await days(secrets=Secrets((Secret("USER", "bob@example.com"),)))
    page = f"<ul><li>bob@example.com {button('me', 'Drop bob@example.com')}</ul>"
    await days.show(page)
    seen = await days.record("click", ref=days.ref("Drop {{USER}}".replace("{", r"\{")))
    assert "example" not in str(seen.facts)
    assert (await days.replay(page)).title == "me"


@pytest.mark.parametrize("name", ["Refund", "Löschen"])
async def test_a_link_under_the_title_of_the_only_card_is_known_by_that_title(days, name):
    def card(who):
        link = f"<a href='#{who}' onclick=\"document.title='{who}'\">{name}</a>"
        return f"<div class=card><h3>{who}</h3><p>Monthly</p>{link}</div>"

    days = await days()
    await days.show(card("Bob"))
    await days.record("click", text=name)
    await days.assert_stops(card("Ann"), "missing")
    assert (await days.replay(card("Ann") + card("Bob"))).title == "Bob"


async def test_the_code_and_title_of_a_lone_box_are_offered_to_save(days):
    days = await days()
    lines = "".join(f"<p>{line}" for line in ("INV-17", "Oak desk", "Two pieces", "By post"))
    await days.show(f"<div class=bill><h2>Acme</h2>{lines}</p>{button('Acme', 'Pay')}</div>")
    assert (await days.record("click", text="Pay")).facts["on"]["phrases"] == ["Acme", "INV-17"]


async def test_a_button_that_its_click_disabled_cannot_be_pressed_again(days):
    days = await days()
    for change, again in (
        ("", True),
        ("this.remove()", False),
        ("this.disabled = true", False),
        ("this.ariaDisabled = this.ariaBusy = true", False),
        ("this.className = 'disabled'", False),
    ):
        await days.show(f'<button onclick="{change}">Next</button> shows disabled users')
        assert (await days.record("click", ref=days.ref("Next"))).facts["again"] is again, change
