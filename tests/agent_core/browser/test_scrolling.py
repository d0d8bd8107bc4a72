"""Any pane can be scrolled, and the result says which was."""

import re

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

LONG = "".join(f"<p>Paragraph {n}" for n in range(80))
VIRTUAL = """<div id=v style="height:200px;overflow:auto"><div
 style="height:4000px;position:relative"></div></div>
<script>(v.onscroll = () => { const first = Math.floor(v.scrollTop / 20);
  v.firstChild.innerHTML = Array.from({length: Math.min(11, 200 - first)}, (_, n) =>
    `<div style="position:absolute;top:${(first + n) * 20}px">Person ${first + n}</div>`).join('')
})()</script>"""


async def test_a_list_in_a_dialog_scrolls_and_not_the_page_behind(visit):
    agent = await visit(
        f"{LONG}<dialog id=d style=width:300px><h2>Pick</h2>{VIRTUAL}</dialog><script>d.showModal()</script>"
    )
    assert 'Scrolled to 5% of the pane that shows "Person 9".' in (await agent.do("scroll")).text
    assert '"Person 14"' in (await agent.do("scroll", text="Pick", pixels=100)).text
    assert 'Found "Person 60"' in (await agent.do("scroll", until="Person 60")).text
    await agent.do("scroll", direction="bottom")
    assert "no further to scroll down in the pane" in (await agent.do("scroll")).text
    seen = await agent.do("scroll", text="Pick", direction="down", until="Nobody")
    assert seen.is_error and "did not appear" in seen.text
    assert 'Found "Person 170"' in (await agent.do("scroll", until="Person 170")).text


async def test_panes_by_ref_and_text_sideways_and_in_frames(visit):
    agent = await visit(f"""<div aria-label=Wide style="overflow:auto;width:200px"><p style=width:600px>Same
        <button>Go</button></div><textarea rows=2>{"Line of terms&#10;" * 30}</textarea>
        <div style="overflow:auto;width:200px"><p style=width:600px>Same</div>
        <iframe srcdoc="<h1>Framed</h1>{LONG}"></iframe><p style="height:3000px">""")
    seen = await agent.do("scroll", ref=agent.ref("Go"), direction="right", pixels=100)
    assert 'Scrolled to 25% of the width of the pane "Wide".' in seen.text
    assert "several places" in (await agent.do("scroll", text="Same", direction="right")).text
    assert "Scrolled to 100% of e2." in (await agent.do("scroll", text="terms", direction="bottom")).text
    assert (
        "Scrolled to 100% of frame f1." in (await agent.do("scroll", text="Framed", direction="bottom")).text
    )
    assert "Scrolled to 100% of the page." in (await agent.do("scroll", direction="bottom")).text


async def test_a_search_waits_for_a_feed_to_load(visit):
    agent = await visit("""<div id=feed></div><script>let n = 0, busy;
        const more = () => { for (let i = 0; i < 30; i++) feed.innerHTML += `<p>Post ${n++}`; busy = 0 };
        onscroll = () => { if (scrollY + innerHeight > feed.offsetHeight - 5)
          busy ||= setTimeout(more, 200) };
        more()</script>""")
    assert 'Found "Post 85"' in (await agent.do("scroll", until="Post 85")).text


async def test_a_far_row_and_column_of_a_data_grid_and_editing_a_cell(visit, library_page):
    agent = await visit(library_page("ag-grid"))
    assert 'Found "P300"' in (await agent.do("scroll", until="P300")).text
    await agent.do("click", text="P300")
    await agent.do("press", key="ArrowRight")
    assert not (await agent.do("type", text="555", submit=True)).is_error
    assert await agent.session._windows.current.page.evaluate("rows[299].qty") == 555
    cell = re.search(r'P301\b.*?\[(e\d+)\] cell "9"', agent.page)[1]
    assert not (await agent.do("type", ref=cell, text="7", submit=True)).is_error
    assert await agent.session._windows.current.page.evaluate("rows[300].qty") == 7
    assert "oct-300" in (await agent.do("scroll", text="P300", direction="right", until="Oct")).full_text


async def test_row_3000_of_ag_grid_is_a_jump_and_a_search_away(visit, library_page):
    agent = await visit(library_page("ag-grid"))
    await agent.do("scroll", text="jan-2", pixels=125_000)
    seen = await agent.do("scroll", until="P3000")
    assert not seen.is_error and "jan-3000" in seen.text


async def test_the_top_of_a_chat_that_is_laid_out_from_the_bottom_is_its_start(visit):
    style = "height: 200px; overflow: auto; display: flex; flex-direction: column-reverse"
    agent = await visit(f"<div style='{style}'>{'<p>Older' * 40}<p>Oldest</div>")
    assert "Scrolled to 0% of" in (await agent.do("scroll", direction="top", text="Oldest")).text
