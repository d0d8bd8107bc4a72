"""More of `cases.CASES`: the markup of common shops, profiles and specification tables."""

from tests.agent_core.browser.collecting.cases import flat, rows

UNSEEN = "style='position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0,0,0,0)'"
SENTENCE = "A fine lamp of brass, for the desk."


def bold(words):
    return flat(words).replace(">*", " style='font-weight:bold'>")


def reduced(now, was=None):
    price = f"<span class=amount>{now}</span>"
    old = f"<del><span class=amount>{was}</span></del> <span {UNSEEN}>It was: {was}.</span>"
    return f"<p class=price>{f'{old}<ins>{price}</ins>' if was else price}"


def split_price(whole, cents):
    return f"<p><span class=said {UNSEEN}>${whole}.{cents}</span> <span>${whole}<sup>{cents}</sup></span>"


def groups(*lines):
    across = "<tr><th colspan=2>{}"
    cells = (("<tr><td>{}<td>{}" if "=" in line else across).format(*line.split("=")) for line in lines)
    return f"<table><tr><td>Model<td>X{''.join(cells)}</table>"


def figures(*pairs):
    return rows(*pairs, form="<div class=stat><div class=num>{1}</div><div>{0}</div></div>", around="{}")


def cards(*pairs):
    form = "<div class=card><div class=card-header>{}</div><dl><dt>Name<dd>{}</dl></div>"
    return rows(*pairs, form=form, around="{}")


def icons(*pairs):
    return rows(*pairs, form="<li><i class='fa fa-{}'></i> {}", around="<ul>{}</ul>")


def addresses(*pairs):
    return rows(*pairs, form="<div class=col><h3>{}</h3><p>City: {}</div>", around="{}")


SHOP_CASES = {
    "flat pairs that lack two values": (
        "colour",
        "red",
        flat("Colour red Size big"),
        {flat("Colour Weight Depth 2"): None, flat("Colour Weight Size big"): None},
    ),
    "flat pairs in capitals": (
        "colour",
        "Red",
        flat("Colour Red Size Big"),
        {flat("Colour Weight Depth 2"): None, flat("Colour Blue Size Small"): "Blue"},
    ),
    "flat pairs with bold labels": (
        "colour",
        "Red",
        bold("*Colour Red *Size Big"),
        {bold("*Colour *Weight"): None, bold("*Colour Blue *Weight 2"): "Blue"},
    ),
    "labels on lines of their own": (
        "colour",
        "red",
        "<p>Colour:<p>red<p>Size:<p>M",
        {
            "<p>Colour:<p>Fit:<p>Size:<p>M": None,
            "<p>Colour:<p>Fit: 2": None,
            "<p>Colour:<p>Blue<p>Fit:": "Blue",
        },
    ),
    "labels with no colon": (
        "colour",
        "red",
        "<p>Colour red",
        {"<p>Colour blue Size L": None, "<p>Colour may vary": None, "<p>Colour blue": "blue"},
    ),
    "bold labels with no colon": (
        "colour",
        "red",
        "<p><b>Colour</b> red <b>Size</b> M",
        {"<p><b>Colour</b> deep blue <b>Fit</b> 2": "deep blue", "<p><b>Colour</b> <b>Size</b> M": None},
    ),
    "a label that the field is not named after": (
        "color",
        "red",
        "<div><span>Colour</span> <span class=strong>red</span></div>",
        {
            "<div><span>Size</span> <span class=strong>M</span></div>": None,
            "<div><span>Colour</span> <span class=strong>blue</span></div>": "blue",
        },
    ),
    "a lone name": (
        "author",
        "Ada Byron",
        "<p>Ada Byron",
        {"<p>Out of stock": None, f"<p>{SENTENCE}": None, "<p>Ludwig van Beethoven": "Ludwig van Beethoven"},
    ),
    "a lone description": (
        "description",
        SENTENCE,
        f"<p>{SENTENCE}",
        {
            "<p>Oak": None,
            "<p>Please sign in to see this item.": None,
            "<p>It warms a room.": "It warms a room.",
        },
    ),
    "a lone rating": ("rating", "4.5 out of 5", "<p>4.5 out of 5", {"<p>Not rated": None}),
    "a date before a text": (
        "date",
        "3 March 2020",
        f"<p>3 March 2020<p>{SENTENCE}",
        {f"<p>June 14, 2021<p>{SENTENCE}": "June 14, 2021", f"<p>{SENTENCE}": None},
    ),
    "a line of an address": (
        "city",
        "Leeds",
        "<p>1 Road<br>Leeds<br>LS1 4AB",
        {"<p>Rose Hall<br>YO1 1AA": None},
    ),
    "text with no ink": (
        "price",
        "3",
        rows("Price=3"),
        {
            rows(f"Price=4<{tag} style='{style}'>9</{tag}>"): "4"
            for tag, style in (
                ("div", "opacity:0;transition:opacity 1s"),
                ("div", "height:0;overflow:hidden"),
                ("span", "filter:opacity(0)"),
                ("span", "font-size:0"),
                ("span", "color:transparent"),
            )
        },
    ),
    "a command or a footnote in the cell": (
        "email",
        "a@b.co",
        rows("Email=a@b.co"),
        {rows("Email=<button>Add</button>"): None, rows("Email=c@d.co<sup>[1]</sup>"): "c@d.co"},
    ),
    "a scale under the number": ("score", "4.5", figures("out of 5=4.5"), {figures("out of 10=3"): None}),
    "a long unit": ("term", "2", "<p><b class=term>2</b> years", {"<p><b class=term>6</b> months": None}),
    "a currency apart": (
        "price",
        "3",
        "<p>$<b class=price>3</b>",
        {"<p>€<b class=price>4</b>": None, "<p>$<b class=price>5</b>": "5"},
    ),
    "a caption under the number": (
        "followers",
        "120",
        figures("Followers=120", "Repos=7"),
        {figures("Repos=2"): None, figures("Repos=4", "Followers=1.2k"): "1.2k"},
    ),
    "a word after the number": (
        "fans",
        "1.2k",
        "<p><b class=n>1.2k</b> followers",
        {"<p><b class=n>3.1k</b> stars": None, "<p><b class=n>20</b> followers": "20"},
    ),
    "an icon as the label": (
        "phone",
        "555 12",
        icons("phone=555 12"),
        {icons("fax=555 77"): None, icons("fax=555 77", "phone=555 99"): "555 99"},
    ),
    "a price on sale elsewhere": ("price", "£5", reduced("£5"), {reduced("£4", "£9"): "£4"}),
    "a price on sale here": ("price", "£5", reduced("£5", "£8"), {reduced("£4"): "£4"}),
    "the sale price itself": ("sale_price", "£5", reduced("£5", "£8"), {reduced("£4"): None}),
    "the full price itself": ("list_price", "£5", reduced("£5"), {reduced("£4", "£9"): None}),
    "an old price that is not struck": (
        "price",
        "$5",
        "<p><b class=price>$5</b>",
        {"<p><b class='price price--old'>$9</b> <b class='price price--sale'>$3</b>": "$3"},
    ),
    "a price for screen readers": ("price", "$3.50", split_price(3, 50), {split_price(12, 99): "$12.99"}),
    "a group of rows": (
        "display_size",
        "6 in",
        groups("Display", "Size=6 in"),
        {groups("Battery", "Size=40 mAh"): None, groups("Battery", "Size=4", "Display", "Size=7 in"): "7 in"},
    ),
    "the example's heading, where a page has it": (
        "weight",
        "2",
        f"<h1>A</h1><h2>Specs</h2>{rows('Weight=2')}",
        {f"<h2>Specs</h2>{rows('Size=2')}<h2>Box</h2>{rows('Weight=9')}": None, rows("Weight=4"): "4"},
    ),
    "a box's title": (
        "customer",
        "Ann",
        cards("Customer=Ann"),
        {cards("Courier=Dhl"): None, cards("Courier=Dhl", "Customer=Bo"): "Bo"},
    ),
    "one line under two headings": (
        "shipping_city",
        "Oslo",
        addresses("Billing=Oslo", "Shipping=Oslo"),
        {addresses("Billing=Rome", "Shipping=Bern"): "Bern", addresses("Billing=Rome"): None},
    ),
    "a reviewer": ("author", "Ada", "<p class=author>Ada", {"<h2>Reviews</h2><p class=author>Bo": None}),
    "a class that repeats the value": (
        "status",
        "Paid",
        "<p class='badge badge-paid'>Paid",
        {"<p class='badge badge-late'>Late": "Late"},
    ),
    "a class with a hash, and a test id": (
        "brand",
        "Acme",
        "<p class=Item_brand__x9Yz1>Acme<p data-testid=brand>Acme",
        {"<p class=Item_note__q8aa1>New<p class=Item_brand__x9Yz1>Zed<p data-testid=brand>Zed": "Zed"},
    ),
    "a label in the plural": (
        "unit",
        "Sales",
        rows("Unit=Sales"),
        {rows("Units=Sales, Legal"): "Sales, Legal", rows("Units=12"): None},
    ),
    "a second date": (
        "date",
        "May 3",
        "<p>By Ada on <time>May 3</time>",
        {"<p>By Ada on <time>May 4</time> (updated <time>May 9</time>)": "May 4"},
    ),
}
