"""Pages that could mislead an anchor: an example, the pages, and the cells that are right for them."""


def rows(*pairs, form="<tr><th>{}</th><td>{}</td></tr>", around="<table>{}</table>"):
    return around.format("".join(form.format(*pair.split("=", 1)) for pair in pairs))


def related(price, box="<aside><h2>Related</h2>{}</aside>"):
    return box.format(rows(f"Price={price}"))


def sizes(*lines):
    return "<table>" + "".join(
        "<tr>" + "".join(f"<{'td' if n else 'th'}>{cell}" for cell in line.split())
        for n, line in enumerate(lines)
    )


def manual(name, purpose, other):
    return (
        f"<title>{name}</title><div>{name} Prev Next</div><div class=entry><div class=head><h2>{name}</h2>"
        f"<p>{name} — {purpose}</div><h2>Use</h2><p><code class=command>{other}</code> is what to run for it."
        f"<p>Only an owner may run {name} on it.</div>"
    )


def module(name, other):
    uses = "".join(f"<p><code>{other}</code>.{function}()" for function in "abcdefg")
    return f"<h1><code>{name}</code> — Tools</h1><p>The <code>{other}</code> module has many uses.{uses}"


def flat(words, label="<div>"):
    cells = (f"{label if word.istitle() else '<div>'}{word}</div>" for word in words.split())
    return f"<div>{''.join(cells)}</div>"


# A field, its value on the first page, that page, and then each other page with its cell.
CASES = {
    "part of a line": (
        "stock",
        "22",
        "<p>In stock (22 available)",
        {
            "<p>Sale<p>In stock (7 available)": "7",
            "<p>Out of stock": None,
            "<p>Pre-order (3 weeks)": None,
            "<p>Low stock (1 available)": "1",
        },
    ),
    "part of a cell": (
        "stock",
        "22",
        rows("Availability=In stock (22 available)", "Reviews=22"),
        {rows("Reviews=1", "Availability=In stock (5 available)"): "5", rows("Reviews=1"): None},
    ),
    "after a currency": (
        "price",
        "3.50",
        rows("Price=£3.50", "Code=13.50"),
        {rows("Price=£1,200.00"): "1,200.00", rows("Price=Call us"): None},
    ),
    "a plural": ("reviews", "22", "<p>22 reviews<p>3 likes", {"<p>9 likes<p>1 review": "1"}),
    "twice, with no name to go by": (
        "cost",
        "3.50",
        rows("Price=3.50", "Shipping=3.50"),
        {
            rows("Price=4.00", "Shipping=1.00"): None,
            rows("Price=2.00", "Shipping=2.00"): "2.00",
            rows("Shipping=1.00"): None,
        },
    ),
    "twice, named in part": (
        "price_incl_tax",
        "5",
        rows("Price (excl. tax)=5", "Price (incl. tax)=5"),
        {rows("Price (excl. tax)=6", "Price (incl. tax)=7"): "7"},
    ),
    "twice, by class": (
        "price",
        "5",
        "<p class=list-price>5<p class=price>5",
        {"<p class=list-price>9<p class=price>7": "7", "<p class=list-price>9": None},
    ),
    "a breadcrumb and a title": (
        "product",
        "Lamp",
        "<p class=crumbs><a href=/>Home</a> / Lamp<h1>Lamp</h1>",
        {"<p class=crumbs><a href=/>Home</a> / Long l…<h1>Long lamp</h1>": "Long lamp"},
    ),
    "a badge in the title": (
        "name",
        "Lamp",
        "<h1>Lamp <span class=badge>New</span></h1>",
        {"<h1>Desk lamp</h1>": "Desk lamp", "<h1>Rug <span class=badge>Sale</span></h1>": "Rug"},
    ),
    "a title that is no h1": (
        "name",
        "Lamp",
        "<h1>Shop</h1><h2>Lamp</h2><p>x<h2>Care</h2>",
        {"<h1>Shop</h1><h2>Rug</h2><h2>Size</h2>": "Rug"},
    ),
    "related items": (
        "price",
        "3",
        rows("Price=3") + related(3),
        {rows("Price=4") + related(9): "4", rows("Size=4") + related(9): None, related(9): None},
    ),
    "related items elsewhere only": (
        "price",
        "3",
        rows("Price=3"),
        {
            rows("Size=4") + related(9, "<div class=x>{}</div>"): None,
            related(9, "<h2>Similar lamps</h2>{}"): None,
            related(9, "<div><a href=/2>Rug</a>{}</div>"): None,
            related(9, "<div><h2>Extras</h2>{}</div>"): None,
        },
    ),
    "related prices by class": (
        "cost",
        "3",
        "<div><b class=price>3</b></div><div class=x><b class=price>8</b>",
        {"<div></div><div class=x><b class=price>8</b></div>": None, "<div><b class=price>4</b></div>": "4"},
    ),
    "another layout": ("price", "3", rows("Price=3"), {"<dl><dt>Price<dd>4</dl>": "4"}),
    "a struck price": (
        "price",
        "3.50",
        rows("Price=3.50"),
        {rows("Price=<del>9.00</del> 4.00"): "4.00", rows("Price=<s>9.00</s>"): None},
    ),
    "a price struck by style": (
        "price",
        "3",
        "<p><b class=price>3</b>",
        {"<p><b class='price old' style='text-decoration:line-through'>9</b> <b class=price>4</b>": "4"},
    ),
    "the struck price itself": (
        "was",
        "9.00",
        "<p class=price><del>9.00</del> 4.00",
        {"<p class=price><del>7.00</del> 2.00": "7.00", "<p class=price>2.00": None},
    ),
    "a label twice": ("price", "3", rows("Price=3"), {rows("Price=4", "Price=5"): None}),
    "two definitions": (
        "author",
        "Ada",
        "<dl><dt>Author<dd>Ada</dl>",
        {"<dl><dt>Author<dd>Bo<dd>Cy</dl>": None},
    ),
    "two tags": (
        "tag",
        "a",
        "<p>Tags: <a class=tag>a</a>",
        {"<p>Tags: <a class=tag>b</a>, <a class=tag>c</a>": None},
    ),
    "one label in two sections": (
        "weight",
        "2",
        f"<h2>Item</h2>{rows('Weight=1')}<h2>Parcel</h2>{rows('Weight=2')}",
        {
            f"<h2>Parcel</h2>{rows('Weight=5')}<h2>Item</h2>{rows('Weight=4')}": "5",
            f"<h2>Item</h2>{rows('Weight=4')}": None,
        },
    ),
    "a row and a column": (
        "large",
        "7",
        sizes("Size Net Gross", "S 1 2", "L 6 7"),
        {sizes("Size Gross Net", "L 9 8", "M 3 4"): "9", sizes("Size Net Gross", "S 1 2"): None},
    ),
    "one record": (
        "net",
        "1",
        sizes("Id Net Gross", "A 1 2"),
        {sizes("Id Gross Net", "B 9 8"): "8", sizes("Id Net Gross", "C 1 2", "D 3 4"): None},
    ),
    "position alone": (
        "colour",
        "red",
        "<ul><li>big<li>red<li>new</ul>",
        {"<ul><li>big<li>old<li>blue</ul>": None},
    ),
    "a shape": (
        "cost",
        "£3.50",
        "<h1>Lamp</h1><p>£3.50<p>A fine lamp",
        {"<h1>Rug</h1><p>On sale now<p>£4.00": "£4.00", "<h1>Mat</h1><p>Sold out": None},
    ),
    "a line of other values": (
        "year",
        "1999",
        "<p class=meta>Ada · 1999 · Paper",
        {"<p class=meta>Bo · 2001 · Cloth": "2001", "<p class=meta>Bo · Cloth": None},
    ),
    "a man page": (
        "summary",
        "Add files",
        "<h2>NAME</h2><p>git-add - Add files<h2>USE</h2><p>x - y",
        {
            "<h2>NAME</h2><p>git-rm - Remove files": "Remove files",
            "<h2>NAME</h2><p>git-am - Apply": "Apply",
            "<h2>USE</h2><p>x - y": None,
        },
    ),
    "the page's subject, which its sentences mention": (
        "command",
        "DROP",
        manual("DROP", "remove", "DROP"),
        {manual("ALTER", "change", "CREATE"): "ALTER"},
    ),
    "the subject at the title's start": (
        "module",
        "json",
        module("json", "json"),
        {module("re", "os"): "re"},
    ),
    "an author at the title's start": (
        "author",
        "Ada",
        "<h1>Ada: A life</h1><p>by Ada" + "<p>In that year Ada wrote." * 4,
        {"<h1>Tea: A history</h1><p>by Bo": None},
    ),
    "after a bar that repeats the title": (
        "purpose",
        "remove",
        manual("DROP", "remove", "DROP"),
        {manual("ALTER", "change it", "ALTER"): "change it"},
    ),
    "also in a longer name": (
        "command",
        "git-add",
        "<h1>git-add(1)</h1><pre>git-add--interactive.perl</pre>",
        {"<h1>git-am(1)</h1>": "git-am"},
    ),
    "a shorter breadcrumb trail": (
        "kind",
        "Tea",
        "<ul class=breadcrumb><li>Shop<li>Tea<li>Assam</ul><h1>Assam</h1>",
        {
            "<ul class=breadcrumb><li>Shop<li>Pots<li>Mug</ul><h1>Mug</h1>": "Pots",
            "<ul class=breadcrumb><li>Shop<li>Spoon</ul><h1>Spoon</h1>": None,
        },
    ),
    "a second label on the line": ("colour", "red", "<p>Colour: red", {"<p>Colour: blue. Size: M": None}),
    "a block of code": ("usage", "f1(x)", "<h1>f1</h1><pre>f1(x)</pre>", {"<pre>g(x, y)</pre>": "g(x, y)"}),
    "a sentence": (
        "year",
        "1999",
        "<p>Published by Acme in 1999",
        {
            "<p>Published by Big Co in 2001": "2001",
            "<p>Published by Zed in 1980": "1980",
            "<p>Sold in 2020": None,
        },
    ),
    "a dash in the value": (
        "title",
        "Tea",
        "<p>Title: Tea",
        {"<p>Title: Tea - a life, told": "Tea - a life, told"},
    ),
    "several lines": (
        "address",
        "1 Road Leeds",
        "<dl><dt>Address<dd>1 Road<br>Leeds</dl>",
        {"<dl><dt>Address<dd>Flat 2<br>3 Lane<br>York</dl>": "Flat 2 3 Lane York"},
    ),
    "several paragraphs": (
        "notes",
        "One. Two.",
        "<h2>Notes</h2><p>One.<p>Two.<h2>Care</h2><p>Dry.",
        {"<h2>Notes</h2><p>A.<p>B.<p>C.<h2>Size</h2><p>L": "A. B. C."},
    ),
    "a first paragraph": (
        "notes",
        "One.",
        "<h2>Notes</h2><p>One.<p>Two.",
        {"<h2>Notes</h2><p>A.<p>B.": "A."},
    ),
    "radio buttons": (
        "cover",
        "Soft",
        "<label><input type=radio name=c checked>Soft</label>",
        {
            "<label><input type=radio name=c>Soft</label>"
            "<label><input type=radio name=c checked>Hard</label>": "Hard"
        },
    ),
    "a box to tick": (
        "sold",
        "checked",
        "<label><input type=checkbox checked>Sold</label>",
        {"<label><input type=checkbox>Sold</label>": "unchecked"},
    ),
    "an icon": ("active", "True", rows("Active=<img alt=True>"), {rows("Active=<img alt=False>"): "False"}),
    "hidden text": ("price", "3", rows("Price=3"), {rows("Price=<i hidden>9</i> 4\n  EUR"): "4 EUR"}),
    "flat pairs that lack a value": (
        "colour",
        "red",
        flat("Colour red Size big Price 3"),
        {
            flat("Colour Size big Price 3"): None,
            flat("Colour Size Price 3"): None,
            flat("Colour Weight 2 Price 3"): None,
            flat("Price 3 Colour Weight 2"): None,
            flat("Size Colour blue Weight 2 Price"): "blue",
        },
    ),
    "flat marked labels and no value": (
        "colour",
        "red",
        flat("Colour red Size big", "<div class=label>"),
        {flat("Colour Size", "<div class=label>"): None, flat("Colour Size big", "<div class=label>"): None},
    ),
    "labels with no separator": (
        "colour",
        "red",
        "<p>Colour: red Size: M",
        {"<p>Colour: blue Weight: 2 Size: M": None, "<p>Colour: deep blue Size: M": "deep blue"},
    ),
    "a label that the example's line lacks": (
        "colour",
        "red",
        "<p>Colour: red",
        {"<p>Colour: blue Size: M": None, "<p>Colour: Size: M": None, "<p>Colour: blue Size:M": None},
    ),
    "a colon in the example": ("title", "Tea: A life", "<p>Title: Tea: A life", {"<p>Title: A: B": "A: B"}),
    "a colon after a marked label": (
        "title",
        "Tea",
        "<p><b>Title:</b> Tea",
        {"<p><b>Title:</b> Green tea: A life": "Green tea: A life"},
    ),
    "a time": ("opens", "9:00", "<p>Opens: 9:00", {"<p>Opens: 10:30": "10:30"}),
    "raised cents": (
        "price",
        "$3",
        rows("Price=$3"),
        {
            rows("Price=$4<sup>99</sup>"): "$4^99",
            rows("Price=$4<span style='position:relative;top:-4px'>99</span>"): "$4^99",
            rows("Price=$4<small>99</small>"): "$4^99",
            rows("Price=$4.<sup>99</sup>"): "$4.99",
            rows("Price=$<b>4</b><span>99</span>"): "$499",
        },
    ),
    "raised cents in a number": ("price", "3", rows("Price=$3"), {rows("Price=$4<sup>99</sup>"): None}),
    **{
        f"raised cents given as {value}": (
            "price",
            value,
            rows("Price=$4<sup>99</sup>"),
            {rows("Price=$5<sup>25</sup>"): "$5^25"},
        )
        for value in ("$499", "$4.99")
    },
    "transparent text": (
        "price",
        "3",
        rows("Price=3"),
        {
            rows("Price=<span style='opacity:0'><b>9</b></span>4"): "4",
            rows("Price=4<div style='opacity:0;position:absolute;transition:opacity 1s'>Copied</div>"): "4",
            rows("Price=<div style='opacity:0'>9</div>"): None,
            rows("Price=<div style='opacity:0;transition:opacity 1s'>5</div>"): "5",
        },
    ),
    "still loading": ("price", "3", rows("Price=3"), {rows("Price=Loading…"): None}),
}
