from agent_core.browser.reading import PageText
from agent_core.browser.view import PART_CHARS, View, search


def page(lines, url="https://shop.test/"):
    return PageText(url, "Shop", lines, document="one")


def test_the_parts_of_a_long_page_hold_every_character_once():
    lines = ["x" * 45_000, *(f"row {n}" for n in range(3000)), "word " * 3000]
    parts = [View().whole(page(lines), part).text.split("\n")[1:-2] for part in range(1, 6)]
    assert "".join(line for part in parts for line in part) == "".join(lines)
    assert all(len("\n".join(part)) <= PART_CHARS for part in parts)


def test_changes_are_sent_until_they_add_up_to_a_page():
    view, filler = View(), [f"line {n}" for n in range(20)]
    shown = [view.update(page([*filler, f"count {n}"])) for n in range(12)]
    assert shown[1].text.split("\n")[1:-1] == ["- count 0", "+ count 1"]
    assert all(f"line 19\ncount {n}" in each.whole for n, each in enumerate(shown))
    assert sum(each.text == each.whole for each in shown) == 2


def test_another_address_is_never_sent_as_a_change():
    view, lines = View(), ["same"] * 20
    view.update(page(lines))
    shown = view.update(page(lines, "https://shop.test/next"))
    assert shown.text == shown.whole


def test_a_search_is_bounded():
    found = search(page([f"row {n} " + "x" * 5000 for n in range(500)]), "ROW").text
    assert found.startswith("Matching lines: 500; these are the first 40") and len(found) < PART_CHARS


def change(old, new):
    view, prose = View(), ["Terms apply. " * 100]
    view.update(page(prose + old))
    return view.update(page(prose + new)).text.split("\n")[1:-1]


def test_a_changed_value_comes_with_its_label():
    facts = ["Audit log", "Yes", "Refundable", "Yes", "Phone support", "Yes"]
    assert change(facts, [*facts[:3], "No", *facts[4:]]) == ["  Refundable", "- Yes", "+ No"]
    assert change(facts, facts[:3] + facts[4:]) == ["  Refundable", "- Yes"]
    assert change(["Status", "Open"], ["Status", "Closed"]) == ["  Status", "- Open", "+ Closed"]


def test_a_label_that_repeats_comes_with_the_item_it_belongs_to():
    cards = ["Lamp", "Colour", "red", "Desk", "Colour", "red"]
    assert change(cards, [*cards[:5], "oak"]) == ["  Desk", "  Colour", "- red", "+ oak"]
    old, new = (["Lamp", "Stock: 4", "Desk", f"Stock: {count}"] for count in (2, 1))
    assert change(old, new) == ["  Desk", "- Stock: 2", "+ Stock: 1"]
    old, new = (["Lamp", '[e1] textbox "Qty"', "Desk", f'[e2] textbox "Qty" value="{n}"'] for n in (2, 1))
    assert change(old, new)[0] == "  Desk"


def test_a_figure_comes_with_the_lines_on_both_sides_and_changes_far_apart_are_kept_apart():
    old, new = (["Today", n, "Open tickets", "7", "Agents", "Plan", plan] for n, plan in ["5A", "6B"])
    assert change(old, new) == ["  Today", "- 5", "+ 6", "  Open tickets", "  …", "  Plan", "- A", "+ B"]


def test_a_value_that_changes_on_a_very_long_page_comes_with_its_label():
    old = [line for n in range(500) for line in (f"Fact {n}", "Yes")]
    new = ["No" if index in (3, 901) else line for index, line in enumerate(old)]
    assert change(old, new) == ["  Fact 1", "- Yes", "+ No", "  …", "  Fact 450", "- Yes", "+ No"]


def test_matches_can_be_told_from_their_context():
    found = search(page(["Lamp", "Price", "£4", "Desk"]), "price").text.split("\n")
    assert found[0] == "Matching lines: 1."
    assert found[2:-1] == ["  (context) Lamp", "(part 1) Price", "  (context) £4"]
