"""Clicks, drags and points reach what they name, or are refused."""

import io
import re

import pytest
from PIL import Image

pytestmark = pytest.mark.asyncio(loop_scope="module")

LOG = "<script>const log = (text) => (document.title += ' ' + text)</script>"
SHORT = {"element": 0.2}


async def middle(agent, name):
    said = (await agent.do("read", positions=True)).text
    return [int(n) for n in re.search(rf"\b{agent.ref(name)} \((\d+), (\d+)\)", said).groups()]


async def test_a_click_reaches_its_own_words_and_not_a_neighbour(visit):
    agent = await visit(f"""{LOG}<div id=g style="cursor:pointer;display:flex;width:130px">
        <div>Keep</div><div>&nbsp;Delete&nbsp;</div><div>Later</div></div>
        <div onclick="log('open')" style="cursor:pointer;display:grid;grid:auto/1fr 4fr 1fr;width:300px">Mail
        <button onclick="event.stopPropagation(); log('archive')">Archive</button></div>
        <label style="display:inline-block"><input type=checkbox hidden onchange="log('agreed')">I
        <a href=# onclick="log('terms')">accept all of the terms</a></label>
        <script>document.onclick = e => {{ if (g.contains(e.target)) log(e.target.innerText) }}</script>""")
    for ref in re.findall(r'\[(e\d+)\] \w+ "(?:Keep|Mail|I\b)', agent.page):
        seen = await agent.do("click", ref=ref)
    assert seen.title == "Keep open agreed"


async def test_a_button_that_appears_under_the_mouse_is_not_pressed(visit):
    agent = await visit(f"""{LOG}<style>p button {{display:none; position:absolute; left:0; width:80px}}
        p:hover button {{display:inline}}</style>
        <p style="cursor:pointer" onclick="log(event.target.localName)">Mail<button>Delete</button>""")
    seen = await agent.click("Mail")
    assert not seen.is_error and seen.title == "p"


async def test_controls_in_components(visit):
    agent = await visit(f"""{LOG}<x-box><template shadowrootmode=open><label><input type=checkbox
        aria-label=Offers style="position:absolute;opacity:0;pointer-events:none"><slot></slot></label>
        </template>Offers</x-box> <x-button><template shadowrootmode=open><button onclick="log('saved')">
        <slot></slot></button></template>Save</x-button>
        <label><input type=checkbox onclick="return false">Locked</label>""")
    assert '"Offers" checked' in (await agent.click("Offers")).full_text
    assert (await agent.click("Save")).title == "saved"
    assert (await agent.do("click", text="Save")).title == "saved saved"
    assert "but it is still unchecked" in (await agent.click("Locked")).text


async def test_a_click_follows_a_control_that_the_mouse_s_arrival_moves(visit):
    agent = await visit(
        f"""{LOG}<div onmouseenter="style.paddingTop = '99px'">
        <button onclick="log('more')">More</button></div>
        <style>span button {{display:none; width:100%; height:100%}}
        span:hover button {{display:block}}</style>
        <span title=Photo style="display:block;width:60px;height:60px;cursor:pointer" onclick="log('photo')"
        ><button onclick="log('delete')">Delete</button></span>""",
        deadlines=SHORT,
    )
    seen = await agent.click("More")
    assert not seen.is_error and seen.title == "more"
    seen = await agent.click("Photo")
    assert seen.is_error and seen.title == "more"


async def test_a_component_library_s_dropdowns(visit, library_page):
    agent = await visit(library_page("shoelace"))
    for name, option in [("Country", "Japan"), ("Toppings", "Basil")]:
        await agent.do("click", ref=re.search(rf'\[(e\d+)\] combobox "{name}"', agent.page)[1])
        assert not (await agent.do("click", text=option)).is_error
    page = agent.session._windows.current.page
    assert await page.evaluate("[country.value, toppings.value]") == ["jp", ["a", "b"]]


async def test_click_by_text(visit, site):
    site.pages["/frame"] = "<p onclick=\"this.innerText='Framed done'\">Framed</p>"
    agent = await visit(
        f"""{LOG}<ul><li>New <b>York</b><li><b>York</b><li>Peru<li hidden>Chile<li>Row 300<li>ok<li>OK</ul>
        <p>Ann <span>Edit</span><p>Bob <button>Edit</button><button disabled><b>Pay</b></button>
        <button style="text-indent:-9999px;width:20px">Prev</button>
        <input type=button value=Send><svg height=30><text y=20>Slice</text></svg>
        <p style="margin-top:2000px">Far below</p><iframe src="{site.url("/frame", "localhost")}"></iframe>
        <script>document.onclick = e => document.title = (e.target.closest('li') ?? e.target).textContent
        || e.target.value</script>""",
        allow_domains=("127.0.0.1", "localhost"),
    )
    several = await agent.do("click", text="Edit")
    assert several.is_error and several.title == ""
    assert re.search(rf'"Ann Edit", at \(\d+, \d+\)\n"Edit" in {agent.ref("Edit")}, at', several.text)
    for text, advice in [("Chile", "not on"), ("Per", "not on"), ("Row 30", "not on"), ("Pay", "disabled")]:
        seen = await agent.do("click", text=text)
        assert seen.is_error and advice in seen.text and seen.title == ""
    for text in ("York", "New York", "OK", "Prev", "Send", "Slice", "Far below"):
        assert (await agent.do("click", text=text)).title == text
    assert (await agent.do("click", text="peru")).title == "Peru"
    assert "Framed done" in (await agent.do("click", text="Framed")).text


async def test_points_and_kinds_of_click(visit):
    agent = await visit(f"""{LOG}<body style="margin:0"><canvas aria-label=Map width=200 height=50
        onclick="log(event.offsetX + (event.shiftKey ? 's' : ''))" ondblclick="log('double')"
        oncontextmenu="log('menu'); return false"></canvas>
        <p style="margin-top:2000px"><button>Far</button>""")
    assert "Clicked (30, 20) on e1." in (await agent.do("click", x=30, y=20)).text
    await agent.do("click", x=40, y=20, how="double")
    await agent.do("click", ref="e1", how="right")
    await agent.do("click", x=50, y=20, how="shift")
    for arguments in ({"x": 1280, "y": 5}, {"x": 5}, {}, {"ref": "e1", "x": 5, "y": 5}):
        assert (await agent.do("click", **arguments)).is_error
    await agent.click("Far", last=False)
    seen = await agent.do("click", x=30, y=20)
    assert "had to scroll" in seen.text and seen.title == "30 40 40 double menu 50s"


async def test_positions_say_which_ref_is_where_and_leave_the_page_alone(visit):
    agent = await visit(
        f"""{LOG}<button style="position:absolute;left:100px;top:60px;width:80px;height:20px">One</button>
        <iframe style="position:absolute;left:300px;top:200px;border:10px solid" srcdoc="<button
        onclick=parent.document.title='two'>Two</button>"></iframe>
        <p style="margin-top:2000px"><a href=/>Far</a>""",
        screenshots="every-step",
    )
    seen = await agent.do("read", positions=True)
    assert re.match(r".*: e1 \(140, 70\) 80x20; f1e1 \(\d+, \d+\) \d+x\d+\.\n", seen.text)
    plain, labelled = (Image.open(io.BytesIO(s.screenshot.jpeg)).convert("L") for s in (agent.first, seen))
    assert labelled.getpixel((101, 50)) < 150 < plain.getpixel((101, 50))
    assert (await agent.do("read")).screenshot == agent.first.screenshot
    x, y = await middle(agent, "Two")
    assert (await agent.do("click", x=x, y=y)).title == "two"


async def test_html_drag_and_drop(visit):
    agent = await visit("""<p draggable=true style="cursor:pointer"
        ondragstart="event.dataTransfer.setData('text', 'card')">Card</p><p>Nowhere</p>
        <p style="margin-top:2000px" ondragover="return false"
        ondrop="this.innerText = 'Got ' + event.dataTransfer.getData('text'); return false">Done</p>""")
    assert "nothing there took the drop" in (await agent.do("drag", ref="e1", to="Nowhere")).text
    seen = await agent.do("drag", ref="e1", to="Done")
    assert seen.text.startswith('Dragged e1 to "Done".\n') and "Got card" in seen.text


async def test_dragging_with_pointer_events_a_slider_and_a_selection(visit):
    agent = await visit("""<input type=range aria-label=Level value=0 style="width:400px"
        onchange="document.title = value"><div id=list><p>Ash<p>Birch<p>Cedar</div>
        <p>one two three four five</p><script>let held;
        list.onpointerdown = e => { held = e.target; e.preventDefault() }; onpointerup = () => held = null;
        list.onpointermove = e => { const box = e.target.getBoundingClientRect();
          if (held && e.target.parentNode === list && e.y > box.top + box.height / 2) e.target.after(held) }
        </script>""")
    x, y = await middle(agent, "Level")
    assert (await agent.do("drag", x=x - 192, y=y, to_x=x + 96, to_y=y)).title == "75"
    seen = await agent.do("drag", ref="Ash", to="Cedar")
    assert re.search("Birch.*Cedar.*Ash", seen.full_text.partition("<page")[2], re.DOTALL)
    assert 'selected text is "two three four"' in (await agent.do("drag", ref="two", to="four")).text
    assert 'selected text is "three four five"' in (await agent.do("drag", ref="three", to="five")).text


async def test_a_menu_that_opens_under_the_mouse_gives_the_row_that_is_clicked(visit):
    """As jQuery UI's does, it picks the hovered row, and puts off the first hover until the mouse moves."""
    agent = await visit("""<input aria-label=To oninput="menu.hidden = false"><p style="margin:40px">Rest</p>
        <div id=menu hidden style="position:absolute;top:40px;width:300px;background:#fff;cursor:pointer">
        <p style="margin:0;height:60px">Maine<p>Oregon</div><script>let active, isNew = true;
        menu.onmouseover = ({target}) => {
          if (isNew) addEventListener('mousemove', () => active = target, {once: true}); else active = target;
          isNew = false; menu.title = 'hovered' };
        menu.onclick = () => document.title = active.innerText</script>""")
    await agent.do("click", text="Rest")
    await agent.do("type", ref=agent.ref("To"), text="Portland")
    await agent.session._windows.current.page.wait_for_selector("[title=hovered]")
    assert (await agent.do("click", text="Oregon")).title == "Oregon"
    assert 'selected text is "Oregon"' in (await agent.do("click", text="Oregon", how="double")).text


async def test_a_cover_with_no_text_is_named_by_its_ref(visit):
    page = """<button>Choose a set</button>
        <input aria-label=Search style="position:absolute;inset:0;width:300px;height:60px;opacity:.1">"""
    agent = await visit(page, deadlines={"element": 0.3})
    seen = await agent.do("click", ref=agent.ref("Choose a set"))
    assert seen.is_error and f"covered by {agent.ref('Search')}" in seen.text


async def test_part_of_a_buttons_words_does_not_press_it(visit):
    agent = await visit(
        """<button onclick="log.append('all')">Delete all</button> <p id=log></p>
        <button onclick="log.append('inbox')">Inbox (3)</button>"""
    )
    seen = await agent.do("click", text="Delete")
    assert seen.is_error and '"Delete" is only part of "Delete all"' in seen.text
    await agent.do("click", text="Inbox")
    assert "\ninbox\n" in agent.page
