"""What a person reads from how a page looks, and its bare text does not say."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")
STYLE = """<meta charset=utf-8><style>.minus::before { content: '-' } .point::before { content: '.' }
.whole::after { content: ',' } .bullet::before { content: '-'; margin-right: 6px }
.fa::before { content: '\\f00c' } .ok::after { content: '✓' } .row { display: flex } .row > * { width: 90px }
.old { position: relative } .old.under::after { top: 100% }
.old::after { content: ''; position: absolute; inset: 50% 0 auto; border-top: 1px solid }
.grid { display: grid; grid-template-columns: repeat(3, 90px) }</style>"""
SVG = '<svg width=16 height=16 class="{}"></svg>'
CASES = {
    "numbers": [
        ("<p>$19<sup>99</sup>, 10<sup>-3</sup>, 101<sub>2</sub>", "$19^99, 10^-3, 101_2"),
        ("<p>£4<span style='font-size: 60%; vertical-align: top'>50</span>", "£4^50"),
        ("<p><span>5</span><span style='margin-left: 8px'>20</span>", "5 20"),
        ("<p>Code 12<b>34</b><span>56</span><!-- -->7, H<sub>2</sub>O", "Code 1234567, H2O"),
        ("<p>Balance <span class=minus>$40</span>", "Balance -$40"),
        ("<p>3<small class=point>25</small> and <b class=whole>7</b><b>10</b>", "3.25 and 7,10"),
        ("<p class=bullet>5 apples", "5 apples"),
        ("<p><b class=old>£9</b> <b class='old under'>£5</b>", "~~£9~~ £5"),
    ],
    "icons": [
        ("<p><i class='fa fa-times'></i> SSO", "(icon: fa-times) SSO"),
        (f"<p>{SVG.format('lucide lucide-check w-4')} Export", "(icon: lucide-check) Export"),
        (f"<p>{SVG.format('translate-x-0 no-print')} <i class='fa fa-user'></i> Ann", "Ann"),
        ("<p><i class='fa fa-check' style='opacity: 0'></i> Not chosen", "Not chosen"),
        ("<p style='color: #ccc'><b style='color: gold'>★★</b><b>★</b>★", "★★☆☆"),
        ("<p><b>★</b><b>★</b> of five", "★★ of five"),
        ("<p><i class=fa aria-label='4.5 out of 5'></i>", "(icon: 4.5 out of 5)"),
        ("<p class='star-rating Three'><i class=fa></i>", "(icon: star-rating Three)"),
        (
            "<table><tr><td>Audit<td class=ok><td><td><i class=fa title=Soon></i>"
            f"<td>{SVG.format('')}</table>",
            "Audit | (icon: ✓) | | (icon: Soon) | (icon: svg)",
        ),
    ],
    "gaps": [
        (
            "<div><div class=row><b>Item</b><b>Debit</b><b>Credit</b></div>"
            "<div class=row><p>Refund</p><p></p><p>12</p></div></div>",
            "Item\nDebit\nCredit\nRefund\n(empty)\n12",
        ),
        (
            "<div class=grid><b>Plan</b><b>Seats</b><b>Price</b><i>Free</i><i> </i><i>0</i></div>",
            "Plan\nSeats\nPrice\nFree\n(empty)\n0",
        ),
        ("<nav class=row><b>Shop</b><i style='flex: 1'></i><b>Help</b></nav><div></div>", "Shop\nHelp"),
        ("<p>Top<div style='height: 99px'></div><p>Foot</p><script>0</script>", "Top\nFoot"),
    ],
    "invisible": [
        ("<p>Name <span style='opacity: 0'>Saved</span>", "Name (invisible) Saved"),
        ("<p style='opacity: 0; transition: 1s'>Fades in on scrolling", "Fades in on scrolling"),
        ("<p>Ann <span style='opacity: 0'><button>Edit</button></span>", 'Ann [e1] button "Edit"'),
    ],
    "groups": [
        (
            "<select name=City><optgroup label=Texas><option>Paris<option>Waco</optgroup>"
            "<optgroup label=France><option selected>Paris</select>",
            '[e1] combobox "City" value="Paris" in "France" '
            'options: "Paris" in "Texas", "Waco", "Paris" in "France"',
        )
    ],
}


@pytest.mark.parametrize("kind", CASES)
async def test_the_text_says_what_the_looks_do(visit, kind):
    agent = await visit(STYLE + "".join(html for html, _ in CASES[kind]))
    assert agent.first.text.split("\n")[2:-1] == "\n".join(text for _, text in CASES[kind]).split("\n")
