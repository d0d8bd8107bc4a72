"""Page text against the visible text and Playwright's AI snapshot, and a step against a plain loop.

Run as `python -m tests.benchmarks.bench_pages`. Needs Debian's python3.11-doc and sqlite3-doc.
"""

import asyncio
import json
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from playwright.async_api import async_playwright

from agent_core.agent.prompts import preamble
from agent_core.browser import script
from agent_core.browser.launch import launch
from agent_core.browser.options import PageOptions
from agent_core.browser.pool import BrowserPool
from agent_core.browser.reading import REF, read_page
from agent_core.browser.secrets import Secrets
from agent_core.sandbox.server import Sandbox
from policies.prompt import text_tokens
from tests.benchmarks.tables import print_table

DOCS = {
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "sqlite3-doc": Path("/usr/share/doc/sqlite3"),
}
PAGES_PER_SITE = 30
ROUNDS = 3
VIEWPORT = {"width": 1280, "height": 800}
# Asks the page, by its own means, for the visible controls that no ref reaches.
LOST_CONTROLS = """refs => {
    const reached = new Set(refs.map(ref => __cachewatch.elementOf(ref)));
    const visible = [...document.querySelectorAll('a[href],button,input,select,textarea,summary')]
        .filter(element => element.checkVisibility({visibilityProperty: true}));
    return [visible.length, visible.filter(element => !reached.has(element)).length];
}"""


@asynccontextmanager
async def serve(folder):
    app = web.Application()
    app.router.add_static("/", folder, follow_symlinks=True)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def words(text):
    return Counter(re.findall(r"\w+", text.casefold()))


async def measure(page, url):
    await page.goto(url)
    await script.settle(page.main_frame, 5)
    text = "\n".join((await read_page(page.main_frame, Secrets(), 5)).lines)
    visible = await page.evaluate("document.body.innerText")
    controls, lost_controls = await page.evaluate(LOST_CONTROLS, re.findall(rf"\[({REF})\]", text))
    # A link may begin or end inside a word, so words are also looked for with the markup removed.
    markup = rf'\[{REF}\] \w+ "((?:[^"\\]|\\.)*)"'
    kept = words(text) | words(re.sub(markup, r"\1", text)) | words(re.sub(f" ?{markup}", r"\1", text))
    lost = words(visible) - kept
    snapshot = await page.aria_snapshot(mode="ai")
    if lost or lost_controls:
        print(f"{url}: lost {lost_controls} controls and {dict(lost)}", file=sys.stderr)
    return {
        "url": url,
        "text": len(text),
        "visible": len(visible),
        "snapshot": len(snapshot),
        "words": words(visible).total(),
        "lost_words": lost.total(),
        "controls": controls,
        "lost_controls": lost_controls,
    }


async def print_row(tab, name, urls):
    pages = [await measure(tab, url) for url in urls]
    cells = [name, len(pages)]
    for key, target in (("visible", 1.4), ("snapshot", 0.5)):
        ratios = [page["text"] / page[key] for page in pages]
        total = sum(page["text"] for page in pages) / sum(page[key] for page in pages)
        cells += [f"{total:.2f} ({max(ratios):.2f})", sum(ratio > target for ratio in ratios)]
        for page, ratio in zip(pages, ratios, strict=True):
            if ratio > target:
                floor = page["visible"] / page[key]
                print(f"{page['url']}: {ratio:.2f}x {key}; its bare text is {floor:.2f}x", file=sys.stderr)
    for key in ("words", "controls"):
        cells.append(f"{sum(p[f'lost_{key}'] for p in pages)} of {sum(p[key] for p in pages):,}")
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


async def lean_pages(browser, shop_url):
    print(
        "| Site | Pages | To visible text, all (worst page) | Over 1.4 | To AI snapshot, all (worst page) ",
        end="",
    )
    print("| Over 0.5 | Words lost | Controls lost |\n" + "|---" + "|--:" * 7 + "|")
    page = await browser.new_page(viewport=VIEWPORT)
    await page.add_init_script(script.source())
    await page.goto(shop_url)
    links = await page.evaluate("[...new Set([...document.links].map(link => link.href))]")
    await print_row(page, "Shop, lists", [url for url in links if "/book/" not in url])
    await print_row(page, "Shop, books", [url for url in links if "/book/" in url])
    for name, folder in DOCS.items():
        if not folder.is_dir():
            print(f"{name} is not installed", file=sys.stderr)
            continue
        # Playwright's snapshot of the few giant pages would take most of the run.
        files = sorted(path for path in folder.rglob("*.html") if path.stat().st_size < 500_000)
        sample = random.Random(0).sample(files, PAGES_PER_SITE)
        async with serve(folder) as base:
            await print_row(page, name, [base + path.relative_to(folder).as_posix() for path in sample])
    await page.close()


def prompt_size():
    start = preamble("", PageOptions())
    sizes = start.system, json.dumps(start.tools, separators=(",", ":"))
    print()
    print_table(("System prompt", "Tools"), [[f"{text_tokens(text):,} tokens" for text in sizes]], labels=0)


async def plain_walk(browser, url, titles):
    page = await browser.new_page(viewport=VIEWPORT)
    await page.goto(url)
    snapshot, times = await page.aria_snapshot(mode="ai"), []
    for title in titles:
        start = time.perf_counter()
        ref = re.search(rf'link "{re.escape(title)}".*?\[ref=(\w+)\]', snapshot)[1]
        await page.locator(f"aria-ref={ref}").click()
        snapshot = await page.aria_snapshot(mode="ai")
        await page.screenshot(type="jpeg", quality=60)
        times.append(time.perf_counter() - start)
    await page.close()
    return times


async def our_walk(pool, url, titles):
    session = await pool.open(PageOptions(url))
    seen, times = await session.start(), []
    for title in titles:
        start = time.perf_counter()
        ref = re.search(rf'\[(\w+)\] link "{re.escape(title)}"', seen.full_text)[1]
        seen = await session.act("click", {"ref": ref}, last=True)
        await session.checkpoint()
        times.append(time.perf_counter() - start)
        assert seen.screenshot and not seen.is_error, seen.text
    await session.close()
    return times


async def step_cost(browser, url):
    page = await browser.new_page()
    await page.goto(url)
    home = await page.locator("a").first.inner_text()
    books = [title for title in await page.locator("a[href*='/book/']").all_inner_texts() if title][:8]
    titles = [title for book in books for title in (book, home)]
    await page.close()
    print("\n| Agents | Plain loop's click | cachewatch's click | Ratio |\n|---|--:|--:|--:|")
    async with BrowserPool() as pool:
        for agents in (1, 4):
            plain, ours = [], []
            for _ in range(ROUNDS):  # interleaved, so that both meet the same load
                for walk, owner, times in ((plain_walk, browser, plain), (our_walk, pool, ours)):
                    for walked in await asyncio.gather(*(walk(owner, url, titles) for _ in range(agents))):
                        times += walked
            theirs, mine = (1000 * statistics.median(times) for times in (plain, ours))
            print(f"| {agents} | {theirs:.0f} ms | {mine:.0f} ms | {mine / theirs:.2f} |", flush=True)


async def main(parts):
    async with Sandbox() as sandbox, async_playwright() as playwright:
        browser = await launch(playwright, headed=False)  # it can resolve no name, so it stays on loopback
        if "text" in parts:
            await lean_pages(browser, sandbox.shop_url)
            prompt_size()
        if "steps" in parts:
            await step_cost(browser, sandbox.shop_url)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["text", "steps"]))
