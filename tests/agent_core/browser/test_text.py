"""The page text tells the truth: the order of things, their names and states, and what can be clicked."""

# ruff: noqa: E501  (each case is easier to read on one line)

import re

import pytest
from aiohttp import web

pytestmark = pytest.mark.asyncio(loop_scope="module")

ICON = "display:inline-block;width:14px;height:14px"
HEAD = "<tr><th>Item<th>Price<th>Qty"


def grid(*rows, style="", attributes=""):
    """An ARIA grid. A row is its cells, each `attributes>text`."""
    cells = ("".join(f"<div role=gridcell {cell}</div>" for cell in row) for row in rows)
    return f"<div role=grid {attributes}>{''.join(f'<div role=row style={style!r}>{row}</div>' for row in cells)}</div>"


def at(left, text, width=90):
    return f'style="position:absolute;left:{left}px;width:{width}px">{text}'


PLACED = "position:relative;height:24px"
TABLES = {
    f"<table>{HEAD}<tr><td rowspan=2>Bolt<td>9<td>5<tr><td>8<td>50</table>": "Item | Price | Qty\nBolt | 9 | 5\nBolt | 8 | 50",
    f"<table>{HEAD}<tr><td colspan=2>Total<td>5<tr><td colspan=9>Note</table>": "Item | Price | Qty\nTotal | Total | 5\nNote",
    "<table><thead><tr><th rowspan=2>Item<th colspan=2>2030<tr><th>Q1<th>Q2<tbody><tr><td>Nut<td>1<td rowspan=0>2"
    "<tr><td>Pin<td>3<tbody><tr><td>Rod<td>4<td>5</table>": "Item | 2030 | 2030\nItem | Q1 | Q2\nNut | 1 | 2\nPin | 3 | 2\nRod | 4 | 5",
    f"<table>{HEAD}<tr><td><td style=visibility:hidden>9<td hidden>x<td>5</table>": "Item | Price | Qty\n| | 5",
    f"<table>{HEAD}<tr><td>a | b<td>1<br>2<br>3<br>4<br>5<td>6</table>": "Item | Price | Qty\na &#124; b | 1 2 3 4 5 | 6",
    "<table><tfoot><tr><td>Sum<tbody><tr><td>One<thead><tr><th aria-sort=ascending>Top</table>": "Top (sorted ascending)\nOne\nSum",
    f"<table dir=rtl>{HEAD}<tr aria-selected=true><td>Bolt<td>9<td>5</table>": "Item | Price | Qty\nBolt (selected) | 9 | 5",
    "<table><tr style=display:flex><td style=order:1>b<td>a</table>": "a | b",
    "<table><tr><td style=transform:translateX(99px)>b<td>a</table>": "a | b",
    grid([at(0, "Item"), at(200, "Qty"), at(100, "Price")], [at(100, 9), at(200, 5), at(0, "Bolt")], style=PLACED): "Item | Price | Qty\nBolt | 9 | 5",
    grid([at(0, "A"), at(100, "B"), at(200, "C")], [at(200, 3), at(0, 1)], [at(0, "x", 190), at(200, "y")], style=PLACED): "A | B | C\n1 | | 3\nx | x | y",
    grid([f"aria-colindex={n}>{n}" for n in (1, 2, 3)], ["aria-colindex=1>a", "aria-colindex=3>c"], style="display:flex"): "1 | 2 | 3\na | | c",
    grid([">A", ">B", ">C"], ["aria-colspan=2>x", ">y"], ["aria-colindex=3>z"]): "A | B | C\nx | x | y\n| | z",
    grid(["aria-rowspan=2>x", ">1"], [">2"], style="display:flex"): "x | 1\nx | 2",
    "<table><tr><td>a<td>1<br>2<br>3<br>4<br>5<td>6</table>": "a | 1 2 3 4 5 | 6",
    grid([">b", ">a"], style="display:flex;flex-direction:row-reverse"): "a | b",
    grid([">a", ">b"], style="display:flex", attributes="dir=rtl aria-rowcount=90"): "a | b\n(this grid shows 1 of 90 rows; the others appear as it is scrolled or paged)",
    "<div role=table style=position:relative;height:50px>"
    "<div role=row style=position:absolute;transform:translateY(25px)><span role=cell>second</span></div>"
    "<div role=row style=position:absolute><span role=cell>first</span></div></div>": "first\nsecond",
    "<div style=display:flex;flex-direction:column-reverse><p>newer<p>older</div>": "older\nnewer",
    "<div style=display:grid><p style=grid-area:1/2>right<p style=grid-area:1/1>left</div>": "left\nright",
    "<ol reversed><li>b<li>a</ol><ol><li value=7>x<li>y</ol>": "2. b\n1. a\n7. x\n8. y",
    "<ol type=a start=26><li>x<li>y</ol><ol type=I start=14><li>z<li value=0>w</ol>": (
        "z. x\naa. y\nXIV. z\n0. w"
    ),
}  # fmt: skip
STATES = {
    "<div role=checkbox aria-checked=mixed>All</div>": 'checkbox "All" mixed',
    "<label><input type=checkbox id=some>Some</label><script>some.indeterminate=true</script>": 'checkbox "Some" mixed',
    "<button aria-pressed=true aria-expanded=false>Bold</button>": 'button "Bold" pressed collapsed',
    "<a href=/2 aria-current=page>2</a>": 'link "2" current',
    "<div aria-disabled=true><div role=menuitemcheckbox>Wrap</div></div>": 'menuitemcheckbox "Wrap" unchecked disabled',
    "<input aria-label=Day readonly required aria-invalid=true>": 'textbox "Day" readonly required invalid',
    "<div role=slider aria-label=Stars aria-valuenow=3 aria-valuemax=5></div>": 'slider "Stars" value="3" range=0..5',
    "<div role=combobox aria-label=Land>Peru</div>": 'combobox "Land" value="Peru"',
    "<select multiple name=c><option selected>R<option disabled>G<option selected>B</select>": 'combobox "c" value="R", "B" multiple options: "R", "G" (disabled), "B"',
    "<textarea name=t>a\nb</textarea>": r'textbox "t" value="a\nb"',
    "<a href=/t class='tab is-active'>On</a> <a href=/u class=not-active>Off</a>": 'link "On" class=active link "Off"',
    "<span style=text-decoration:line-through>£<b>9</b>.50 </span>£5": "~~£9.50~~ £5",
    "<s><p>one</p><a href=/x>two</a></s>": '~~one~~\nlink "~~two~~"',
    "<label><input type=checkbox checked><del>Milk</del></label>": 'checkbox "~~Milk~~" checked',
    "<del><b style=display:inline-block>old</b></del> <u style=text-decoration:line-through><b style=display:inline-block>new</b></u>": "~~old~~ new",
    "<div aria-current=step><p>Pay</p></div>": "Pay (current)",
    "<div role=progressbar aria-valuenow=4></div>": '(progressbar value="4")',
    "<x-on>Wifi</x-on><script>customElements.define('x-on', class extends HTMLElement { constructor() { super();"
    "Object.assign(this.attachInternals(), {role: 'switch', ariaChecked: 'true'}) } })</script>": 'switch "Wifi" checked',
}  # fmt: skip
NAMES = {
    "<div><template shadowrootmode=open><label><input type=checkbox><slot></slot></label></template>Offers</div>": 'checkbox "Offers" unchecked',
    "<div><template shadowrootmode=open><input aria-labelledby=l><b id=l hidden><slot></slot></b></template>Town</div>": 'textbox "Town"',
    "<b id=far>Zip</b><div id=host><template shadowrootmode=open><input></template></div>"
    "<script>host.shadowRoot.firstChild.ariaLabelledByElements = [far]</script>": 'Zip\ntextbox "Zip"',
    "<div aria-label=Close><template shadowrootmode=open><button></button></template></div>": 'button "Close"',
    f"<a href=#><span title='Choose a date' style={ICON}></span></a>": 'link "Choose a date"',
    "<button class='px-2 btn'><i class='fa fa-trash'></i></button>": 'button "fa-trash btn"',
    "<button><svg width=9 height=9><use href=#pencil /></svg></button>": 'button "pencil"',
    "<button aria-label='12 March'>12</button>": 'button "12" label="12 March"',
    "<p><b>City</b> <input>": 'City textbox "City"',
    "<label>Sum <output>4</output></label>": "Sum 4",
    "<form onclick=; style=cursor:pointer><input name=role><input name=id></form>": 'textbox "role" textbox "id"',
}  # fmt: skip
CLICKABLES = {
    "<div style=cursor:pointer><div>Keep</div><div>Delete</div></div>": 'clickable "Keep"\nclickable "Delete"',
    "<div style=cursor:pointer><ul><li>Keep<li class=b>Delete</ul></div>": 'clickable "Keep"\nclickable "Delete"',
    "<div style=cursor:pointer><b>Keep</b> <i onclick=;>Delete</i></div>": 'clickable "Keep" clickable "Delete"',
    "<svg height=20 onclick=;><text y=15>A</text><rect x=50 width=9 height=9 fill=red /></svg>": 'clickable "A"\nclickable "rect" colour=#ff0000',
    f"<div onclick=;><p>Mail</p><span class=star style={ICON}></span></div>": 'clickable "Mail"\nclickable "star"',
    "<p style=cursor:pointer><span class=a>Keep</span> / <span class=b>Delete</span>": 'clickable "Keep" / clickable "Delete"',
    "<div style=cursor:pointer>More<ul class=menu><li>Mute<li>Block</ul></div>": 'clickable "More"\nclickable "Mute"\nclickable "Block"',
    "<ul class=suggestions><li>Bern</ul>": 'clickable "Bern"',
    "<ul><li data-value=1>Oslo</ul><ul><li>Flour</ul>": 'clickable "Oslo"\nFlour',
    "<style>.m li:hover {color:red}</style><ul class=m><li>Rome</ul>": 'clickable "Rome"',
    "<div style=height:50px><ul style=position:absolute><li>Lima</ul></div>": 'clickable "Lima"',
    "<p draggable=true>Card</p><span tabindex=0>Chip</span>": 'draggable "Card"\nclickable "Chip"',
    "<div style=cursor:pointer><button>Only</button></div><div onclick=;></div>": 'button "Only"',
    "<table><tr onclick=;><td>Ann<td><button>Edit</button></table>": 'clickable "Ann" | button "Edit"',
}  # fmt: skip


@pytest.mark.parametrize(
    "cases", [TABLES, STATES, NAMES, CLICKABLES], ids=["order", "states", "names", "clickables"]
)
async def test_markup_reads_as_a_person_sees_it(visit, cases):
    agent = await visit(
        "<meta charset=utf-8>" + "".join(f"<section>{html}</section><p>=====</p>" for html in cases)
    )
    text = re.sub(r"\[e\d+\] ", "", agent.page.split("\n", 2)[2])
    assert dict(zip(cases, text.split("\n=====\n"), strict=False)) == cases


async def test_a_sticky_column_stays_first_when_the_rest_is_scrolled_under_it(visit):
    cells = [
        'style="position:sticky;left:0;flex:0 0 99px">name',
        *(f'style="flex:0 0 99px">{n}' for n in range(5)),
    ]
    pane = "id=pane style=width:250px;overflow:auto"
    agent = await visit(
        grid(cells, style="display:flex;width:600px", attributes=pane)
        + "<script>pane.scrollLeft=300</script>"
    )
    assert "\nname | 0 | 1 | 2 | 3 | 4\n" in agent.page


@pytest.mark.parametrize(
    "rule",
    [
        "@media screen { i, b:before { content: '£' } }",
        "@import '/money.css';",
        "@import '{elsewhere}';",
        "p { & b::before { content: '£' } }",
        "@scope (p) { :scope > b::before { content: '£' } }",
    ],
)
async def test_generated_text_is_found_wherever_its_rule_stands(visit, site, rule):
    site.pages["/money.css"] = lambda request: web.Response(
        text="b::before { content: '£' }", content_type="text/css"
    )
    rule = rule.replace("{elsewhere}", site.url("/money.css", "127.0.0.2"))
    agent = await visit(f"<style>{rule}</style><p><b>5</b>", allow_domains=("127.0.0.1", "127.0.0.2"))
    assert "\n£5\n" in agent.page
