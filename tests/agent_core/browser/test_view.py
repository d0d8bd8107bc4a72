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
