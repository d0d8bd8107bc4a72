"""The least that a browser agent can be: Playwright, the SDK and no record."""

import asyncio
import sys
from base64 import b64encode

from anthropic import AsyncAnthropic
from playwright.async_api import async_playwright

_, MODEL, BASE_URL, START, BROWSER, AGENTS = sys.argv[1:]
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("navigate", "finish")]


async def look(page, url):
    await page.goto(url)
    text = await page.aria_snapshot(mode="ai")
    jpeg = b64encode(await page.screenshot(type="jpeg")).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": jpeg}}
    return [{"type": "text", "text": text}, image]


async def agent(client, browser, number):
    page = await browser.new_page(viewport={"width": 1280, "height": 800})
    messages = [
        {"role": "user", "content": [{"type": "text", "text": f"walker-{number}"}, *await look(page, START)]}
    ]
    while True:
        reply = await client.messages.create(
            model=MODEL, max_tokens=4096, tools=TOOLS, messages=messages, cache_control={"type": "ephemeral"}
        )
        call = reply.content[-1]
        if call.name == "finish":
            return
        result = {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": await look(page, call.input["url"]),
        }
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


async def main():
    async with async_playwright() as playwright, AsyncAnthropic(base_url=BASE_URL) as client:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = await playwright.chromium.launch(executable_path=BROWSER, args=offline)
        await asyncio.gather(*(agent(client, browser, number) for number in range(int(AGENTS))))


asyncio.run(main())
