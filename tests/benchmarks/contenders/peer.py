"""browser-use at its defaults, but with every network feature off and no closing call to a judge."""

import asyncio
import os
import sys
from contextlib import suppress

import psutil

PROVIDER, MODEL, BASE_URL, START, BROWSER, AGENTS = sys.argv[1:]
OFF = ("CLOUD_SYNC", "VERSION_CHECK", "CLOUD_HINTS", "CALCULATE_COST")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


async def main():
    os.environ |= {f"BROWSER_USE_{name}": "false" for name in OFF}
    os.environ |= {"ANONYMIZED_TELEMETRY": "false", "BROWSER_USE_LOGGING_LEVEL": "result"}
    from browser_use import Agent, BrowserProfile, ChatAnthropic, ChatOpenAI

    def agent(number):
        profile = BrowserProfile(
            executable_path=BROWSER,
            headless=True,
            chromium_sandbox=os.geteuid() != 0,
            enable_default_extensions=False,
            captcha_solver=False,
            viewport={"width": 1280, "height": 800},
            args=OFFLINE,
        )
        llm = (ChatAnthropic if PROVIDER == "anthropic" else ChatOpenAI)(model=MODEL, base_url=BASE_URL)
        task = f"Open {START} and collect the books' facts, walker-{number}."
        return Agent(task, llm=llm, browser_profile=profile, use_judge=False, calculate_cost=False)

    browsers = set()

    async def note_browsers(agent):
        if agent.state.n_steps == 1:
            browsers.update(psutil.Process().children(recursive=True))

    agents = map(agent, range(int(AGENTS)))
    await asyncio.gather(*(one.run(max_steps=200, on_step_start=note_browsers) for one in agents))
    # browser-use ends only the script that started Debian's headless shell.
    for browser in browsers:
        with suppress(psutil.NoSuchProcess):
            browser.kill()


asyncio.run(main())
