"""A browser made of paper, for tests of the loop that do not need Chromium. Every action gives a new page."""

import asyncio
from functools import cache
from io import BytesIO

from PIL import Image

from agent_core.browser.observation import BrowserLost, Observation, Screenshot


@cache
def picture(number):
    jpeg = BytesIO()
    Image.new("L", (1280, 800), number % 256).save(jpeg, "JPEG")
    return Screenshot(jpeg.getvalue(), 1280, 800)


class PaperPool:
    """Its actions know the refs `missing`, `same`, `hang`, `crash`."""

    def __init__(self):
        self.page_chars = 4400
        self.actions = []
        self.opened_with = []

    def __call__(self, *_):
        return self

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def open(self, options, checkpoint=None):
        self.opened_with.append(checkpoint)
        return _Session(self, options, (checkpoint or {}).get("page", 0))


class _Session:
    def __init__(self, pool, options, page):
        self.pool, self.options, self.page = pool, options, page

    def collect_into(self, table):
        pass

    async def start(self):
        return self._seen(last=True)

    async def act(self, name, arguments, *, last, wanted=None, stored=False):
        self.pool.actions.append((name, arguments))
        match arguments.get("ref"):
            case "missing":
                return self._seen(True, "There is no such element.\n")
            case "hang":
                await asyncio.Event().wait()
            case "crash":
                raise BrowserLost("the browser has closed")
            case "same":
                return self._seen(last)
        self.page += 1
        return self._seen(last)

    async def checkpoint(self):
        return {"page": self.page}

    async def close(self):
        pass

    def _seen(self, last, error=""):
        text = error + f"<page>\nfact {self.page}\n".ljust(self.pool.page_chars, ".") + "\n</page>"
        shot = picture(self.page) if last and self.options.screenshots == "every-step" else None
        return Observation(text, text, f"http://paper.example/{self.page}", "Paper", shot, bool(error))
