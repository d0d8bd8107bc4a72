"""A control that is drawn again keeps its ref, and a look-alike never gets it."""

import re

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROWS = {
    "list": "<li>${name} <button>Delete</button></li>",
    "divs": "<div><b>${name}</b><div>Not to be undone, so take care <button>Delete</button></div></div>",
    "terms": "<dt>${name}</dt><dd>In stock <button>Delete</button></dd>",
    "fields": "<div><input value=${name}><button>Delete</button></div>",
}


def redrawing(row, *lists):
    """Each click on Redraw draws the next list of names."""
    return f"""<button onclick=draw()>Redraw</button><div id=rows></div><script>const lists = {list(lists)};
        const draw = () => rows.innerHTML = lists.shift().map(name => `{row}`).join(''); draw()</script>"""


def deletes(agent):
    return re.findall(r'\[(\w+)\] button "Delete"', agent.page)


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
async def test_a_ref_follows_its_row_and_no_other(visit, row):
    agent = await visit(
        redrawing(row, ["fig", "kiwi", "lime"], ["lime", "date", "kiwi"], ["pear"], ["plum"], ["plum"])
    )
    fig, kiwi, lime = deletes(agent)
    await agent.click("Redraw")
    first, date, last = deletes(agent)
    assert (first, last) == (lime, kiwi) and date != fig
    seen = {fig, kiwi, lime, date}
    for _ in ("pear", "plum"):
        await agent.click("Redraw")
        (only,) = deletes(agent)
        assert only not in seen
        seen.add(only)
    await agent.click("Redraw")
    assert deletes(agent) == [only]
    assert (await agent.do("click", ref=fig)).is_error


async def test_rows_that_cannot_be_told_apart_get_new_refs(visit):
    agent = await visit(redrawing(ROWS["list"], ["fig", "fig"], ["fig", "fig"]))
    before = deletes(agent)
    await agent.click("Redraw")
    assert not set(before) & set(deletes(agent))


async def test_a_pager_that_redraws_itself_can_be_clicked_again_in_one_reply(visit):
    agent = await visit("""<div id=calendar></div><script>let month = 12; (function draw() {
        calendar.innerHTML = `<button>Prev</button> month ${month--}`;
        calendar.firstChild.onclick = draw })()</script>""")
    for last in (False, False, True):
        assert not (await agent.do("click", last, ref="e1")).is_error
    assert '[e1] button "Prev" month 9' in agent.page
