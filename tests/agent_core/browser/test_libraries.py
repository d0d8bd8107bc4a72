"""Real component libraries, against Playwright's accessibility snapshot: no word or control is lost."""

import re

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from agent_core.browser import script
from agent_core.browser.launch import launch
from agent_core.browser.reading import read_page
from agent_core.browser.secrets import Secrets

pytestmark = pytest.mark.asyncio(loop_scope="module")

CONTROLS = r"\w*button|(check|combo|search|text)box|link|menuitem\w*|option|radio|slider|switch|tab|treeitem"
# What to wait for, and then what to click, one after the other. The page is compared after each.
STEPS = {
    "shoelace": [
        "#save button",
        "#country",
        "sl-option[value=jp]",
        "sl-tab[panel=two]",
        "sl-details",
        "sl-dropdown",
    ],
    "ag-grid": ["text=jan-1", "text=Qty"],
    "quill": [".ql-editor", ".ql-picker-label"],
    "bootstrap": ["role=tab", "text=History", "text=Terms", "text=Export", "text=Export", "text=Leave"],
}
FINISH_ANIMATIONS = """async () => {
    for (const frame of [1, 2, 3]) await new Promise(requestAnimationFrame);
    const finish = root => {
        for (const animation of root.getAnimations()) try { animation.finish() } catch {}
        for (const element of root.querySelectorAll('*')) if (element.shadowRoot) finish(element.shadowRoot);
    };
    finish(document);
}"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab():
    async with async_playwright() as playwright:
        browser = await launch(playwright, headed=False)
        page = await browser.new_page(viewport={"width": 1280, "height": 1000}, reduced_motion="reduce")
        await page.add_init_script(script.source())
        yield page
        await browser.close()


async def text_of(tab):
    """The page text, once it has stopped changing."""
    readings = []
    while len(readings) < 3 or len(set(readings[-3:])) > 1:
        await tab.evaluate(FINISH_ANIMATIONS)
        readings.append("\n".join((await read_page(tab.main_frame, Secrets(), 5)).lines))
    return readings[-1]


def words(text):
    return set(re.findall(r"\w+", text.replace("\\n", " ").casefold()))


def lost(snapshot, text):
    """The snapshot's words that are nowhere in the text, and its controls that no control of ours names."""
    ours = [(role, words(rest)) for role, rest in re.findall(r"\[e\d+\] (\w+) ([^[\n]*)", text)]
    missing = []
    for role, name, rest in re.findall(
        r"""^ *- '?(\w+)(?: "((?:[^"\\]|\\.)*)")?(.*)""", snapshot, re.MULTILINE
    ):
        is_control = re.fullmatch(CONTROLS, role)
        # Other names, such as a toolbar's, are for screen readers and are not on the screen.
        shown = rest.partition(": ")[2] + " " + (name if is_control or re.search("cell|head", role) else "")
        missing += words(shown) - words(text)
        # A native dropdown lists its options itself.
        kinds = {role, "combobox"} if role == "option" else {role}
        if is_control and not any(kind in kinds and words(name) <= said for kind, said in ours):
            missing.append(f"{role} {name}")
    return missing


async def test_the_comparison_notices_a_loss():
    snapshot = '- button "Save"\n- text: In stock\n- checkbox "Agree" [checked]'
    assert lost(snapshot, '[e1] button "Save" In [e2] checkbox ""\nAgree') == ["stock", "checkbox Agree"]


@pytest.mark.parametrize("library", STEPS)
async def test_nothing_is_lost(tab, site, library_page, library):
    site.pages["/"] = library_page(library)
    await tab.goto(site.url())
    ready, *clicks = STEPS[library]
    await tab.locator(ready).first.wait_for()
    for target in [None, *clicks]:
        if target:
            await tab.locator(target).first.click()
        text = await text_of(tab)
        snapshot = await tab.aria_snapshot()
        assert len(snapshot) > 100 and lost(snapshot, text) == [], f"after {target}:\n{snapshot}\n{text}"
        assert not re.search(r'\] \w+ ""', text), text


async def test_ag_grid_keeps_values_under_their_headings_when_scrolled_and_sorted(tab, site, library_page):
    site.pages["/"] = library_page("ag-grid")
    await tab.goto(site.url())
    await tab.get_by_text(
        "feb-2", exact=True
    ).click()  # a cell with the focus stays drawn, alone in its column
    for move in (
        "grid.ensureColumnVisible('Oct')",
        "grid.ensureColumnVisible('Apr'); grid.ensureIndexVisible(3000)",
        "grid.moveColumns(['Jun'], 4); grid.setColumnsPinned(['Jan'], 'right'); grid.ensureIndexVisible(0)",
        "grid.applyColumnState({state: [{colId: 'qty', sort: 'desc'}]})",
    ):
        await tab.evaluate(f"() => {{ {move} }}")
        text = re.sub(r'\[e\d+\] \w+ |"', "", await text_of(tab))
        headings, *rows = (line.split("|") for line in text.split("\n") if "|" in line)
        assert len(rows) > 5 and headings[0].strip() == "Part", text
        for part, *cells in rows:
            for heading, value in zip(headings[1:], map(str.strip, cells), strict=False):
                expected = f"{heading.strip().lower()}-{part.strip()[1:]}"
                assert value in ("", expected) or not heading.strip() or "Qty" in heading, (
                    f"after {move}:\n{text}"
                )
    assert re.findall(r"^P(\d+)", text, re.MULTILINE)[:3] == ["97", "194", "291"], text
