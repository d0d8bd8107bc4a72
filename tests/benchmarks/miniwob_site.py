"""MiniWoB++'s own pages on loopback, with one seeded episode of each task.

MiniWoB++ is by Evan Zheran Liu, Kelvin Guu, Panupong Pasupat, Tianlin Shi and Percy Liang ("Reinforcement
Learning on Web Interfaces using Workflow-Guided Exploration", ICLR 2018). It extends OpenAI's MiniWoB, and
the Farama Foundation maintains it under the MIT licence.
"""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

from aiohttp import web
from platformdirs import user_cache_path

REQUIREMENT = "miniwob==1.1.0"

# The episode starts as MiniWoB++'s own environment starts it, with a time limit that is never reached.
EPISODE = """<script>addEventListener("load", () => {
  core.EPISODE_MAX_TIME = 2 ** 31 - 1;
  core.countdownTimer = () => {};
  const endEpisode = core.endEpisode;
  core.endEpisode = (...outcome) => {
    if (core.EP_TIMER === null) return;
    endEpisode(...outcome);
    const request = new XMLHttpRequest();
    request.open("POST", "/reward", false);
    request.send(JSON.stringify(WOB_RAW_REWARD_GLOBAL));
    core.cover_div.onclick = null;
    core.cover_div.style.cursor = "default";
    core.cover_div.textContent = "Episode over";
  };
  Math.seedrandom(SEED);
  core.startEpisodeReal();
})</script>"""


def html_folder():
    """Only the pages are needed, so the package is installed apart and without its dependencies."""
    target = user_cache_path("cachewatch") / REQUIREMENT.replace("==", "-")
    if not target.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
        subprocess.run([*install, REQUIREMENT], check=True)
    return target / "miniwob" / "html"


def task_pages(folder):
    """Each task's page, under the name that MiniWoB++ gives it."""
    pages = {path.stem: path for path in folder.glob("miniwob/*.html")}
    return pages | {f"flight.{path.parent.name}": path for path in folder.glob("flight/*/wrapper.html")}


class Episode:
    """A server of its own for one task. The page is served once, and the first reward is final."""

    def __init__(self, folder, page, seed):
        self.url = ""
        self.reward = None
        self._folder, self._page, self._seed = folder, page, seed
        self._is_started = self._is_abandoned = False

    @asynccontextmanager
    async def served(self):
        app = web.Application()
        app.router.add_post("/reward", self._take_reward)
        app.router.add_get("/{path:.*}", self._get)
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            path = self._page.relative_to(self._folder).as_posix()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/{path}"
            yield self
        finally:
            await runner.cleanup()

    async def _get(self, request):
        path = (self._folder / request.match_info["path"]).resolve()
        if path == self._page.resolve():
            return self._task_page()
        # Neither another task nor a script, which may hold the answers, opens as a page.
        is_page = request.headers.get("Sec-Fetch-Dest") == "document"
        if is_page or not (path.is_relative_to(self._folder.resolve()) and path.is_file()):
            raise web.HTTPNotFound
        return web.FileResponse(path)

    def _task_page(self):
        if self._is_started:
            self._is_abandoned = True
            return web.Response(text="Episode over. It cannot be started again.")
        self._is_started = True
        html = self._page.read_text("utf-8") + EPISODE.replace("SEED", json.dumps(self._seed))
        return web.Response(text=html, content_type="text/html", headers={"Cache-Control": "no-store"})

    async def _take_reward(self, request):
        if self.reward is None and not self._is_abandoned:
            self.reward = float(await request.json())
        return web.Response(status=204)
