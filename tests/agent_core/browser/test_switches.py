"""Our switches beside Playwright's."""

from playwright.async_api import async_playwright

from agent_core.browser import switches
from agent_core.browser.launch import launch


async def test_a_window_loads_no_address_bar_and_playwrights_features_stay_disabled():
    async with async_playwright() as playwright, await launch(playwright, headed=False) as browser:
        await (await browser.new_page()).screenshot()
        session = await browser.new_browser_cdp_session()
        targets = (await session.send("Target.getTargets", {"filter": [{}]}))["targetInfos"]
        command = (await session.send("SystemInfo.getInfo"))["commandLine"].split()
    assert {target["url"] for target in targets} == {"about:blank"}
    theirs, ours = (
        set(word.partition("=")[2].split(",")) for word in command if word.startswith("--disable-features=")
    )
    assert ours == theirs | set(switches.ADDRESS_BAR)


def test_another_release_of_playwright_keeps_its_own_switch(monkeypatch):
    monkeypatch.setattr(switches, "version", lambda name: "1.99.0")
    assert switches.without_address_bar() == []
