"""A loopback site whose pages each test writes, and one browser for each test module."""

import asyncio
import re
import socket
from dataclasses import replace
from pathlib import Path

import pytest
import pytest_asyncio
from aiohttp import web

from agent_core.browser.deadlines import Deadlines
from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool
from tests.support import components

# Generous, for a loaded machine. A test that runs into a deadline on purpose shortens that one.
PATIENT = Deadlines(
    action=60, parsing=40, element=15, reading=60, frame=20, screenshot=30, download=30, housekeeping=20
)


class Site:
    """Serves the same pages as 127.0.0.1, 127.0.0.2, localhost and *.localhost, and logs each request."""

    def __init__(self):
        self.pages = {}
        self.requests = []
        self.port = 0

    def url(self, path="/", host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    def hosts(self):
        return {host for host, _ in self.requests}

    def redirect(self, path, to):
        self.pages[path] = lambda request: web.Response(status=302, headers={"Location": to})

    def hang(self, path):
        self.pages[path] = lambda request: asyncio.Event().wait()

    async def requested(self, path):
        async with asyncio.timeout(60):
            while path not in [seen for _, seen in self.requests]:
                await asyncio.sleep(0.02)

    async def handle(self, request):
        self.requests.append((request.url.host, request.path))
        if file := components.file_at(request.path):
            return web.FileResponse(file)
        page = self.pages.get(request.path)
        page = page(request) if callable(page) else page
        page = await page if asyncio.iscoroutine(page) else page
        if page is None:
            return web.Response(status=404, text="Not found")
        return (
            web.Response(text=f"<!doctype html>{page}", content_type="text/html")
            if isinstance(page, str)
            else page
        )


class Agent:
    """Acts as a model would: it takes refs from the text that it was shown."""

    def __init__(self, session, first):
        self.session = session
        self.first = first
        self.page = first.full_text

    def ref(self, name):
        found = re.search(rf'\[(\w+)\] \w+ "{re.escape(name)}"', self.page)
        assert found, f"no control {name!r} in:\n{self.page}"
        return found[1]

    async def do(self, tool, last=True, **arguments):
        seen = await self.session.act(tool, arguments, last=last)
        self.page = seen.full_text or self.page
        return seen

    async def click(self, name, last=True):
        return await self.do("click", last, ref=self.ref(name))


@pytest_asyncio.fixture(loop_scope="module")
async def site():
    site = Site()
    runner = web.ServerRunner(web.Server(site.handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    site.port = runner.addresses[0][1]
    await web.TCPSite(runner, "127.0.0.2", site.port).start()
    yield site
    await runner.cleanup()


@pytest.fixture
def closed_port():
    """A loopback port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def pool():
    async with BrowserPool() as pool:
        yield pool


@pytest_asyncio.fixture(loop_scope="module")
async def visit_with(site):
    """visit_with(pool, html) serves the HTML at / and starts an agent there."""
    sessions = []

    async def visit(pool, html=None, *, checkpoint=None, deadlines=None, **options):
        if html is not None:
            site.pages["/"] = html
        pool.deadlines = replace(PATIENT, **deadlines or {})
        options = PageOptions(**{"start_url": site.url(), "screenshots": "off"} | options)
        sessions.append(await pool.open(options, checkpoint))
        return Agent(sessions[-1], await sessions[-1].start())

    yield visit
    for session in sessions:
        await session.close()


@pytest.fixture
def visit(visit_with, pool):
    return lambda *arguments, **options: visit_with(pool, *arguments, **options)


@pytest.fixture
def library_page():
    """library_page("quill") is the HTML of pages/quill.html, which loads the real library from the site."""
    if missing := components.missing():
        pytest.skip(f"needs {', '.join(missing)}: run python -m tests.support.components")
    return lambda name: (Path(__file__).parent / "pages" / f"{name}.html").read_text("utf-8")
