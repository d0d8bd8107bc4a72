"""An element is described on one page, and looked for on the next day's."""

import re

import pytest
from aiohttp import web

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
        noted |= {key: seen.facts.get(key) for key in ("closes_form", "may_fail")}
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
    ("<div>{}</div>", "<div class={0}><p>{0}<p>Owner<p>{1}<p>Monthly<p>By post</p>{2}</div>"),
]


async def test_a_row_that_names_the_same_person_in_another_place_is_not_pressed(days):
    days = await days()
    for outer, inner in OWNED:
        bob, ann, cy, swapped = (
            inner.format(who, owner, button(who))
            for who, owner in (("Bob", "Dee"), ("Ann", "Eve"), ("Cy", "Bob"), ("Dee", "Bob"))
        )
        for first_day in (bob + ann, bob)[: 1 if "Monthly" in inner else 2]:  # alone, that is no record
            await days.show(outer.format(first_day))
            await days.record("click", ref=days.ref("Delete"))
            await days.assert_stops(outer.format(ann + cy + swapped), "missing")
            assert (await days.replay(outer.format(cy + bob))).title == "Bob", days.wanted


async def test_a_phrase_with_no_column_must_be_the_records_own_name(days):
    days = await days()
    days.wanted = Targets(on={"role": "button", "name": "Delete", "context": " Bob "})
    for outer, inner in [*OWNED[:5], ("<table>{}</table>", "<tr><td>INV-1<td>Paid<td>{}<td>{}<td>{}")]:
        cy, bob = inner.format("Cy", "Bob", button("Cy")), inner.format("Bob", "Dee", button("Bob"))
        await days.assert_stops(outer.format(cy), "under columns = [")
        assert (await days.replay(outer.format(cy + bob))).title == "Bob"
    days.wanted = Targets(on=days.wanted.on.anywhere())
    assert (await days.replay(outer.format(cy))).title == "Cy"


async def test_only_a_button_that_brings_more_may_change_its_count(days):
    days = await days()
    for then, now in (("Load 10 more items", "Load 1 more item"), ("Next 25 »", "Next 3 »")):
        await days.show(button("then", then))
        assert (await days.record("click", text=then)).facts["again"]
        assert (await days.replay(button("now", now))).title == "now"
    await days.show(button("then", "Buy 10 more"))
    await days.record("click", text="Buy 10 more")
    await days.assert_stops(button("now", "Buy 3 more"), "missing")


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


FORM = "<form method=post action=/send><label>Mail <input name=mail %s></label><button>Send</button></form>"
ERROR = "<ul class=errorlist><li>Taken.</ul><button>"
SCRIPTED = """<div><input aria-label=Mail><button onclick="fetch('/send', {method: 'POST'})
.then(answer => answer.ok && this.parentNode.remove())">Send</button></div>"""


def refused(html, status):
    return lambda request: web.Response(text=html, status=status, content_type="text/html")


@pytest.mark.parametrize(
    ("saved", "closes", "todays"),
    [
        (
            (FORM % "", "<h1>Thanks</h1>"),
            True,
            [
                (FORM % "", FORM % "", "still there"),
                (FORM % "required", "", 'did not send the form: "Mail: '),
                (FORM % "", refused("<a href=/>Home</a>", 500), "HTTP status 500"),
                (FORM % "", "<p class='alert alert-danger'>Card declined", "Card declined"),
                (FORM % "", "<h1>Order 7</h1><p class=text-danger>Overdue<form><input name=q></form>", None),
            ],
        ),
        (
            (FORM % "", FORM % ""),
            False,
            [
                (FORM % "", (FORM % "").replace("<button>", ERROR), '"Taken."'),
                (FORM % "", FORM % "aria-invalid=true", "Mail is invalid"),
                (FORM % "", FORM % "" + "<table><tr class=error><td>Job 1 failed</table>", None),
            ],
        ),
        ((SCRIPTED, "Ok"), True, [(SCRIPTED, refused("", 422), "HTTP status 422"), (SCRIPTED, "Ok", None)]),
        ((FORM % "required", ""), False, [(FORM % "required", "", None)]),
    ],
)
async def test_a_form_that_is_turned_down_fails_its_step_unless_it_did_then(
    days, site, saved, closes, todays
):
    days = await days()
    page, site.pages["/send"] = saved
    await days.show(page)
    assert (await days.record("click", text="Send")).facts["closes_form"] is closes
    for page, site.pages["/send"], words in todays:
        await days.show(page)
        seen = await days.replay(None)
        assert seen.is_error is bool(words) and (words or "") in seen.text.partition("\n")[0], seen.text


async def test_a_form_is_judged_after_its_question_and_after_enter(days, site):
    days = await days()
    site.pages["/send"] = FORM % ""
    await days.show((FORM % "").replace("<form", "<form onsubmit='return confirm(1)'"))
    days.wanted = Targets(on={"role": "button", "name": "Send"})
    assert not (await days.replay(None)).is_error
    days.wanted = Targets(closes_form=True)
    assert "still there" in (await days.replay(None, "dialog", accept=True)).text
    days.wanted = Targets(on={"role": "textbox", "name": "Mail"}, closes_form=True)
    assert "still there" in (await days.replay(None, "type", text="a", submit=True)).text
