"""Dialogs, tabs, files, and pages that hang or crash."""

import asyncio
import io
from contextlib import suppress

import pytest
from aiohttp import web
from PIL import Image

from agent_core.browser.discovery import find_browser

pytestmark = pytest.mark.asyncio(loop_scope="module")

QUESTIONS = """<p id=o>Nothing yet</p>
<button onclick="o.innerText = 'confirmed ' + confirm('Delete all?')">Delete</button>
<button onclick="o.innerText = 'name ' + prompt('Who?')">Ask</button>"""


async def test_an_alert_on_load_is_passed_on(visit):
    agent = await visit("<script>alert('Hi </page>')</script>Body")
    assert 'alert dialog: "Hi &lt;/page>"' in agent.first.text and "Body" in agent.first.text


async def test_confirm_and_prompt_wait_for_the_model(visit):
    agent = await visit(QUESTIONS, screenshots="every-step")
    seen = await agent.click("Delete")
    assert 'confirm dialog is open: "Delete all?"' in seen.text and seen.full_text is None
    assert (await agent.session.checkpoint())["url"] == seen.url
    assert "confirmed true" in (await agent.do("dialog", accept=True)).text
    await agent.click("Ask")
    assert "name Ann" in (await agent.do("dialog", accept=True, text="Ann")).text


async def test_a_confirm_is_never_accepted_unasked(visit):
    agent = await visit(QUESTIONS)
    await agent.click("Delete", last=False)
    seen = await agent.do("dialog", accept=True)  # written before the model could read the question
    assert seen.is_error and "Delete all?" in seen.text
    seen = await agent.do("read")
    assert "Dismissed the confirm" in seen.text and "confirmed false" in seen.text


async def test_a_confirm_on_load(visit):
    agent = await visit("<body><script>document.write('adult ', confirm('Over 18?'))</script>")
    assert "Over 18?" in agent.first.text
    assert "adult false" in (await agent.do("dialog", accept=False)).text


async def test_beforeunload_is_reported(visit, site):
    site.pages["/away"] = "Away"
    agent = await visit("<button>Edit</button><script>onbeforeunload = e => e.preventDefault()</script>")
    await agent.click("Edit")
    seen = await agent.do("navigate", url=site.url("/away"))
    assert "beforeunload" in seen.text and "Away" in seen.text


async def test_new_tabs_are_followed_and_left(visit, site):
    site.pages |= {
        "/new": "Second <button onclick=window.close()>Done</button>",
        "/blink": "<script>close()</script>",
    }
    agent = await visit(
        """First <a href=/new target=_blank>Open</a><button onclick="window.open('/new')">Popup</button>
        <button onclick="window.open('/blink')">Blink</button>""",
        screenshots="every-step",
    )
    seen = await agent.click("Open")
    assert "new tab" in seen.text and "Second" in seen.text and seen.screenshot
    seen = await agent.do("tabs", switch=1)
    assert "Tab 1 (current)" in seen.text and "First" in seen.text and seen.screenshot
    assert "Tab 2" not in (await agent.do("tabs", close=2)).text
    await agent.click("Popup")
    seen = await agent.click("Done")
    assert "now in tab 1" in seen.text and "First" in seen.text and not seen.is_error
    seen = await agent.click("Blink")
    assert "First" in seen.full_text and not seen.is_error
    await agent.click("Open")
    assert "First" in (await agent.do("back")).text


async def test_downloads_are_saved_and_the_run_goes_on(visit, site, tmp_path):
    pdf = io.BytesIO()
    Image.new("RGB", (9, 9)).save(pdf, "PDF")
    attachment = {"Content-Disposition": 'attachment; filename="../data.csv"'}
    site.pages |= {
        "/csv": lambda request: web.Response(text="a,b", content_type="text/csv", headers=attachment),
        "/paper.pdf": lambda request: web.Response(body=pdf.getvalue(), content_type="application/pdf"),
    }
    folder = tmp_path / "new"
    agent = await visit(
        "Files <a href=/csv>CSV</a> <a href=/csv target=_blank>Tab</a> <a href=/paper.pdf>PDF</a>",
        download_dir=folder,
    )
    assert not folder.exists()
    refs = [agent.ref(name) for name in ("CSV", "Tab", "PDF")]
    results = [await agent.do("click", ref=ref) for ref in refs]
    for seen in [*results, await agent.do("navigate", url=site.url("/csv"))]:
        assert "Downloaded" in seen.text and not seen.is_error
    assert "Files" in (await agent.do("back")).full_text
    assert [path.read_text() for path in folder.glob("*.csv")] == ["a,b"] * 3
    assert (folder / "paper.pdf").read_bytes() == pdf.getvalue()
    assert "no folder to save" in (await (await visit()).click("CSV")).text


async def test_a_slow_download_outlives_the_tab_that_began_it(visit, site, tmp_path):
    async def slowly():
        for _ in range(3):
            yield b"x" * 5000
            await asyncio.sleep(0.3)

    site.pages["/slow"] = lambda request: web.Response(
        body=slowly(), headers={"Content-Disposition": "attachment; filename=slow.bin"}
    )
    agent = await visit("Files <a href=/slow target=_blank>Tab</a>", download_dir=tmp_path)
    assert "Files" in (await agent.click("Tab")).full_text
    assert (tmp_path / "slow.bin").stat().st_size == 15_000


async def test_uploads_come_only_from_the_allowed_folder(visit, tmp_path):
    folder = tmp_path / "allowed"
    folder.mkdir()
    (folder / "cv.txt").write_text("my cv")
    (tmp_path / "private.txt").write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    agent = await visit(
        """<input type=file aria-label=CV><button onclick=f.click()>Attach</button>
        <input id=f type=file hidden onchange="document.title = files[0].name + files[0].size">""",
        upload_dir=folder,
    )
    for outside in ("../private.txt", str(tmp_path / "private.txt"), "link.txt", "\0"):
        seen = await agent.do("upload", ref="e1", file=outside)
        assert seen.is_error and "cv.txt" in seen.text
    assert 'file "CV" value="cv.txt"' in (await agent.do("upload", ref="e1", file="cv.txt")).text
    assert "asks for a file. Use upload" in (await agent.click("Attach")).text
    seen = await agent.do("upload", ref="e2", file="cv.txt")
    assert seen.title == "cv.txt5" and "asks for a file" not in seen.text


async def test_a_font_that_never_arrives(visit, site):
    site.hang("/font")
    agent = await visit(
        "<style>@font-face {font-family:f; src:url(/font)} body {font-family:f}</style>Readable",
        screenshots="every-step",
    )
    assert "Readable" in agent.first.text and not agent.first.is_error


async def test_a_page_that_never_paints_gives_text_without_the_picture(visit):
    agent = await visit("Readable", screenshots="every-step", deadlines={"screenshot": 0})
    assert "Readable" in agent.first.text and "No screenshot" in agent.first.text


@pytest.mark.parametrize("kind", ["text/javascript", "module"])
async def test_a_script_that_never_arrives(visit, site, kind):
    site.hang("/app.js")
    agent = await visit(f"<p>So far<script type={kind} src=/app.js></script>", deadlines={"parsing": 0.5})
    assert "So far" in agent.first.text and "still loading" in agent.first.text


async def test_a_server_that_never_answers_and_a_busy_loop(visit, site):
    site.hang("/never")
    agent = await visit(
        'Alive <a href=/never>Slow</a><button onclick="for (;;);">Spin</button>', deadlines={"action": 2}
    )
    seen = await agent.click("Slow")
    assert seen.is_error and "too long to load" in seen.text and "Alive" in seen.text
    seen = await agent.click("Spin")
    assert seen.is_error and "did not respond" in seen.text and "Alive" in seen.text


async def test_a_frozen_page_can_be_cancelled_and_closed(visit, site):
    agent = await visit("""<button onclick="const r = new XMLHttpRequest(); r.open('GET', '/spinning', false);
        r.send(); for (;;);">Spin</button>""")
    click = asyncio.create_task(agent.click("Spin"))
    await site.requested("/spinning")
    click.cancel()
    with pytest.raises(asyncio.CancelledError):
        await click
    await agent.session.close()
    assert "Next run" in (await visit("Next run")).page


async def test_a_crashed_tab_is_replaced(visit, site):
    agent = await visit("<a href=/>Alive</a>")
    tab = agent.session._windows.current
    async with tab.page.expect_event("crash", timeout=60_000):
        crash = asyncio.create_task(tab.cdp.send("Page.crash"))
    seen = await agent.click("Alive")
    assert seen.is_error and "crashed" in seen.text
    assert "Alive" in (await agent.do("navigate", url=site.url())).text
    with suppress(Exception):
        await crash


async def test_failed_loads_say_why(visit, site, closed_port):
    site.pages["/empty"] = lambda request: web.Response(status=204)
    agent = await visit("Home <a href=/empty>Nothing</a>")
    assert "Home" in (await agent.click("Nothing")).full_text
    assert "HTTP status 404" in (await agent.do("navigate", url=site.url("/missing"))).text
    seen = await agent.do("navigate", url=f"http://127.0.0.1:{closed_port}/")
    assert seen.is_error and "connection refused" in seen.text
    assert "Not found" in (await agent.do("back")).text
    site.pages["/staff"] = lambda request: web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
    words = "HTTP status 401" if "headless" in find_browser() else "AUTH_CREDENTIALS"
    assert words in (await agent.do("navigate", url=site.url("/staff"))).text
