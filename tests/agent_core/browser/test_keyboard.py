"""Typing sends real keys, and reads back what the field took before any Enter."""

import re

import pytest

from agent_core.browser.actions.read_back import Taken, compare
from agent_core.browser.secrets import Secret, Secrets

in_browser = pytest.mark.asyncio(loop_scope="module")

SENT = """<script>
    const all = () => [...document.querySelectorAll('input')].map(field => field.value).join('');
    onkeydown = event => { if (event.key == 'Enter') document.title = all() }</script>"""
BOXES = SENT + '<input maxlength=1 oninput="setTimeout(() => nextElementSibling?.focus())">' * 4
KEY = Secrets((Secret("KEY", "q7zx", ("127.0.0.1",)),))


@pytest.mark.parametrize(
    ("typed", "held", "taken"),
    [
        ("a  b\n", "a\xa0b", Taken.EXACTLY),
        ("555-123-4567", "(555) 123-4567", Taken.REFORMATTED),
        ("1234567.5", "$1,234,567.5", Taken.REFORMATTED),
        ("sw1a1aa", "SW1A 1AA", Taken.REFORMATTED),
        ("555-123-4567", "5551234567", Taken.REFORMATTED),
        ("1/2/2026", "12/20/26", Taken.OTHERWISE),
        ("1.5", "15", Taken.OTHERWISE),
        ("1,5", "15", Taken.OTHERWISE),
        ("1234", "12.34", Taken.OTHERWISE),
        ("-5", "5", Taken.OTHERWISE),
        ("1/2", "12", Taken.OTHERWISE),
        ("10-20", "1020", Taken.OTHERWISE),
        ("ann-lee", "annlee", Taken.OTHERWISE),
        ("55512", "(555) 12_-____", Taken.OTHERWISE),
    ],
)
def test_a_mask_may_change_the_form_but_not_the_meaning(typed, held, taken):
    assert compare(typed, held) is taken


@in_browser
async def test_a_code_runs_on_through_its_boxes(visit):
    agent = await visit(BOXES)
    seen = await agent.do("type", ref="e1", text="4821", submit=True)
    assert "Typed into e1, e2, e3, e4 and pressed Enter." in seen.text and seen.title == "4821"
    assert (await agent.do("type", ref="e1", text="9073", submit=True)).title == "9073"
    seen = await agent.do("type", ref="e1", text="123456", submit=True)
    assert seen.is_error and seen.title == "9073"


@in_browser
async def test_enter_is_withheld_from_a_field_that_took_something_else(visit):
    agent = await visit(f"""{SENT}<input maxlength=3><input type=number>
        <input oninput="setTimeout(() => value = value.replace(/a/g, ''), 50)"><input type=range max=10>
        <input maxlength=2 oninput="value.length == 2 && nextElementSibling.focus()"><input><input readonly>
        <input onkeydown="return false"><input type=time><input type=password maxlength=2>""")
    for ref, text, told in [
        ("e1", "abcdef", 'It reads "abc". Its limit is 3 characters. Enter was not pressed.'),
        ("e2", "12 kg", 'It reads "12"'),
        ("e3", "banana", 'It reads "bnn"'),
        ("e4", "99", 'It reads "10"'),
        ("e5", "12345", 'It reads "12", "345"'),
        ("e7", "x", "read-only"),
        ("e8", "x", 'It reads ""'),
        ("e9", "3 pm", "Write it as 23:59"),
        ("e10", "xyz", "as typed. Its limit is 2"),
    ]:
        seen = await agent.do("type", ref=ref, text=text, submit=True)
        assert seen.is_error and told in seen.text and seen.title == ""


def order_form(field):
    return f"""<form onsubmit="document.title = 'sent ' + qty.value; return false">
        <input id=qty aria-label=Qty {field}><input aria-label=Note><button>Save</button>
        <button type=button onclick="qty.value++">More</button></form>"""


@in_browser
@pytest.mark.parametrize(
    ("field", "typed", "held"),
    [
        ('type=number onchange="value = Math.min(value, 10)"', "50", "10"),
        ('onblur="value = Math.round(value)"', "2.5", "3"),
        ("""autofocus onchange="value = '10 kg'" """, "100", "10 kg"),
        ("""onchange="value = '10,00'" """, "1000", "10,00"),
        ('onchange="value = Math.abs(value)"', "-5", "5"),
    ],
)
async def test_a_number_that_the_page_changes_is_not_sent_unasked(visit, field, typed, held):
    agent = await visit(order_form(field))
    told = f'The page changed "Qty" from "{typed}" to "{held}"'
    if "onchange" in field:  # Enter does not leave a field
        seen = await agent.do("type", ref="e1", text=typed, submit=True)
        assert seen.is_error and told in seen.text and seen.title == ""
    for in_between in ([], ["e2"]):
        for ref in ["e1", *in_between]:
            assert not (await agent.do("type", last=False, ref=ref, text=typed)).is_error
        seen = await agent.click("Save")
        assert seen.is_error and told in seen.text and seen.title == ""
    assert (await agent.click("Save")).title == f"sent {held}"


@in_browser
async def test_a_number_that_is_only_written_otherwise_or_is_stepped_is_sent(visit):
    agent = await visit(order_form("""onchange="value = form[1].value || value" """))
    for held in ("1,234.00", "1.234", "1 234,00 €", "$1234", "001234", "12:34", "•••34"):
        await agent.do("type", ref="e2", text=held)
        await agent.do("type", ref="e1", text="1234")
        assert (await agent.click("Save")).title == f"sent {held}"
    await agent.do("type", ref="e2", text="")
    await agent.do("type", ref="e1", text="5")
    await agent.click("More")
    assert (await agent.click("Save")).title == "sent 6"


@in_browser
async def test_real_keys_masks_and_line_breaks(visit):
    agent = await visit(r"""<input onkeydown="document.title += event.key.trim() || '_'">
        <input oninput="value = value.replace(/\D/g, '').replace(/(...)(.+)/, '($1) $2')">
        <textarea onkeydown="if (event.key == 'Enter') document.title = 'sent'"></textarea>""")
    assert (await agent.do("type", ref="e1", text="Aé+ 1\n")).title == "Aé+_1"
    seen = await agent.do("type", ref="e2", text="5551234", submit=True)
    assert 'pressed Enter. The page reformatted it. It reads "(555) 1234".' in seen.text
    for text in ("one\ntwo\n", "long " * 500, ""):
        seen = await agent.do("type", ref="e3", text=text)
        assert not seen.is_error and seen.title != "sent"


@in_browser
async def test_typing_at_the_caret_and_the_run_s_own_clipboard(visit):
    agent = await visit("""<input value=ad><input maxlength=6><button>Send</button><p id=screen>$</p>
        <input id=keys style="opacity:0" onkeydown="screen.append(event.key); return false">
        <script>const screen = document.getElementById('screen')</script>""")
    assert (await agent.do("type", text="x")).is_error
    await agent.do("press", ref="e1", key="End")
    await agent.do("press", key="ArrowLeft")
    assert 'value="abcd"' in (await agent.do("type", text="bc")).text
    for key in ("Control+a", "Control+c", "Tab"):
        await agent.do("press", key=key)
    assert "Pasted into e2." in (await agent.do("press", key="Control+v")).text
    assert 'It reads "abcdab"' in (await agent.do("press", key="Control+v")).text
    assert 'value="abc"' in (await agent.do("press", key="Backspace", times=3)).text
    seen = await agent.do("type", ref="e4", text="ls -l")
    assert not seen.is_error and "$ls -l" in seen.text


@in_browser
@pytest.mark.parametrize(
    "debounce",
    [
        "clearTimeout(timer); timer = setTimeout(search, 700)",
        # As lodash does it: one timer, which starts over for the time that is left.
        """last = Date.now(); timer ??= setTimeout(function check() { const left = last + 250 - Date.now();
        left > 0 ? setTimeout(check, left) : search() }, 250)""",
    ],
)
async def test_the_results_of_a_debounced_search_are_waited_for(visit, debounce):
    agent = await visit(f"""<input id=q><p id=out>Old</p><script>let timer, last;
        const search = () => fetch('/').then(() => out.innerText = 'New for ' + q.value);
        q.oninput = () => {{ {debounce} }}</script>""")
    assert "New for reading lamp" in (await agent.do("type", ref="e1", text="reading lamp")).text


@in_browser
async def test_a_list_of_several_choices(visit):
    agent = await visit("""<select multiple><option>Red<option>Green<option disabled>Blue</select>
        <select onchange="selectedIndex = 0">
        <option>Fixed<option>Other<option value=1>Twin<option value=2>Twin""")
    await agent.do("select", ref="e1", option="Red")
    assert 'It now has "Red", "Green".' in (await agent.do("select", ref="e1", option="green")).text
    assert 'It now has "Green".' in (await agent.do("select", ref="e1", option="Red", remove=True)).text
    assert "is disabled" in (await agent.do("select", ref="e1", option="Blue")).text
    assert 'changed that. It now has "Fixed"' in (await agent.do("select", ref="e2", option="Other")).text
    assert 'value: "1", "2"' in (await agent.do("select", ref="e2", option="Twin")).text


@in_browser
async def test_adding_a_line_to_a_rich_text_editor(visit, library_page):
    agent = await visit(library_page("quill"))
    editor = re.search(r"\[(e\d+)\] textbox", agent.page)[1]
    contents = lambda: agent.session._windows.current.page.evaluate("quill.getContents().ops")  # noqa: E731
    await agent.do("press", ref=editor, key="Control+End")
    assert (await agent.do("type", text="\nRegards")).text.startswith(f"Typed into {editor}.")
    await agent.do("click", text="Friday", how="double")
    assert not (await agent.do("type", text="Monday")).is_error
    assert await contents() == [{"insert": "Dear Ada,\nYour order ships on Monday.\nRegards\n"}]
    assert not (await agent.do("type", ref=editor, text="One\n\nTwo")).is_error
    assert await contents() == [{"insert": "One\n\nTwo\n"}]


@in_browser
async def test_a_secret_spread_over_boxes_or_typed_at_the_caret_stays_hidden(visit):
    agent = await visit(BOXES + "<input value=pin:><input maxlength=3>", secrets=KEY)
    results = [await agent.do("type", ref="e1", text="{{KEY}}", submit=True)]
    assert not results[0].is_error and results[0].title == "{{KEY}}pin:"
    await agent.do("press", ref="e5", key="End")
    results += [await agent.do("type", text="{{KEY}}"), await agent.do("type", text="!")]
    assert not any(seen.is_error for seen in results)
    results.append(await agent.do("type", ref="e6", text="{{KEY}}"))
    assert results[-1].is_error
    await agent.do("press", key="Control+a")
    assert "Nothing is copied" in (await agent.do("press", key="Control+c")).text
    await agent.do("type", ref="e6", text="a")
    results.append(await agent.do("press", key="Control+z", times=2))
    assert not re.search(r'q7|"[q7zx]"', repr(results))


@in_browser
async def test_a_secret_that_the_page_shares_out_stays_hidden(visit):
    agent = await visit(
        """<input oninput="if (value.length == 4) [value, b.value] = [value.slice(0, 2), value.slice(2)]">
        <input id=b>""",
        secrets=KEY,
    )
    seen = await agent.do("type", ref="e1", text="{{KEY}}")
    assert seen.full_text.count('value="{{KEY}}"') == 2


@in_browser
async def test_a_secret_never_follows_the_focus_to_another_domain(visit, site):
    site.pages["/frame"] = "<input id=i aria-label=Inner><script>onfocus = () => i.focus()</script>"
    agent = await visit(
        f"""<input maxlength=1 aria-label=Outer oninput="frames[0].focus()">
        <iframe src="{site.url("/frame", "127.0.0.2")}"></iframe>""",
        secrets=KEY,
        allow_domains=("127.0.0.1", "127.0.0.2"),
    )
    assert (await agent.do("type", ref=agent.ref("Outer"), text="{{KEY}}")).is_error
    await agent.click("Inner")
    seen = await agent.do("type", text="{{KEY}}")
    assert "only on 127.0.0.1" in seen.text and '"Inner" value' not in seen.text
    assert '"Inner" value="plain"' in (await agent.do("type", text="plain")).text


@in_browser
async def test_a_secret_on_the_page_cannot_be_searched_copied_or_carried_off(visit):
    agent = await visit("<p>Your key q7zx ends</p><p>Your key</p><input>", secrets=KEY)
    right, wrong = [(await agent.do("scroll", until=guess)).text for guess in ("key q7", "key q8")]
    assert right == wrong
    assert '"Your key {{KEY}} ends"' in (await agent.do("click", text="Your")).text
    results = [await agent.do("drag", x=10, y=25, to_x=88, to_y=25), await agent.do("press", key="Control+c")]
    results.append(await agent.do("drag", x=30, y=25, to="e1"))
    assert results[1].is_error and "q7" not in repr(results) and "value=" not in agent.page


@in_browser
async def test_a_field_that_is_drawn_again_and_loses_the_keys_is_an_error(visit):
    redraw = "const held = this.value; box.innerHTML = box.innerHTML; box.firstChild.value = held"
    agent = await visit(f"<div id=box><input aria-label=Name oninput='{redraw}'></div>")
    seen = await agent.do("type", ref="e1", text="hello", submit=True)
    assert seen.is_error and "Enter was not pressed" in seen.text and 'value="h"' in seen.text


@in_browser
async def test_a_form_that_the_browser_holds_back_says_why(visit):
    agent = await visit("<form><input aria-label=Mail type=email></form>", secrets=KEY)
    seen = await agent.do("type", ref="e1", text="ann", submit=True)
    assert "The browser did not send the form" in seen.text and "'ann' is missing" in seen.text
    assert '"Mail: not valid"' in (await agent.do("type", ref="e1", text="{{KEY}}", submit=True)).text
