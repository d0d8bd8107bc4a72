"""One scripted walk through the shop, the same for every contender: list, book, list, book."""

import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from agent_core.browser.discovery import find_browser
from agent_core.providers.lookup import parse_model
from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from agent_core.sandbox.shop.catalogue import PAGE_SIZE
from agent_core.sandbox.shop.tasks import shop_reference
from policies.compaction import REQUEST
from tests.support.command import KEYS, against, spawn

CONTENDERS = Path(__file__).parent / "contenders"
PEER_PYTHON = Path(sys.prefix, "peer", "bin", "python")
BOOKS = 200
FACTS = shop_reference(BOOKS)[1:]


class Stub(Sandbox):
    """Notes for each walker when its requests came and when their replies were out."""

    def __init__(self, steps, latency=0):
        super().__init__(model=self._next_move, books=BOOKS, latency=latency)
        self.steps = steps
        self.times = defaultdict(list)
        self._walkers = {}

    def gaps(self):
        """For each walker, the seconds from each reply to its next request."""
        return [[came - out for (_, out), (came, _) in pairwise(times)] for times in self.times.values()]

    def periods(self):
        """The seconds from each request to its walker's next, the model's time included."""
        return [late - early for times in self.times.values() for (early, _), (late, _) in pairwise(times)]

    async def _serve(self, provider, dialect, request):
        came = time.perf_counter()
        try:
            return await super()._serve(provider, dialect, request)
        finally:  # a client may hang up as soon as it has the last event
            if walker := self._walkers.pop(asyncio.current_task(), None):
                self.times[walker].append((came, time.perf_counter()))

    def _next_move(self, request):
        walker = next(found[0] for part in request.parts if (found := re.search(r"walker-\d+", part.text)))
        done = len(self.times[walker])
        if REQUEST in [part.text for part in request.news]:
            return Reply("\n".join(" | ".join(row) for row in FACTS[: done // 2]))
        self._walkers[asyncio.current_task()] = walker
        book = done // 2
        url = self.url + (f"/page/{book // PAGE_SIZE + 1}" if done % 2 else FACTS[book][1])
        is_last = done == self.steps - 1
        if "navigate" in request.tools:
            return Reply(
                calls=(Call("finish", {"answer": "Done."}) if is_last else Call("navigate", {"url": url}),)
            )
        # browser-use forgets each page, so its model must copy the facts into its memory.
        move = {
            "evaluation_previous_goal": "Success",
            "memory": " | ".join(FACTS[book]) if done % 2 else "On the list.",
            "next_goal": "Go on.",
            "action": [{"done": {"text": "Done."}} if is_last else {"navigate": {"url": url}}],
        }
        return Reply(calls=(Call(request.tools[0], move),)) if request.tools else Reply(json.dumps(move))


async def start_ours(stub, model, agents, folder, *options):
    tasks = folder / "tasks.txt"
    tasks.write_text("\n".join(f"Collect the books' facts, walker-{n}." for n in range(agents)))
    limits = ("--max-steps", 1000, "--max-cost", 1000, "--concurrency", agents, "--db", folder / "runs.db")
    return await spawn("run", "--tasks", tasks, *against(stub, model), *limits, *options, "--json")


async def start_other(name, stub, model, agents, folder):
    python, model = PEER_PYTHON if name == "peer" else sys.executable, parse_model(model)
    arguments = (model.provider, model.name, stub.base_url(model.provider), stub.shop_url, find_browser())
    # A home of its own, and no proxy settings: nothing here may reach beyond this machine.
    environment = KEYS | {"HOME": str(folder), "TMPDIR": str(folder), "PATH": "/usr/bin:/bin"}
    return await asyncio.create_subprocess_exec(
        python,
        CONTENDERS / f"{name}.py",
        *arguments,
        str(agents),
        env=environment,
        stdout=asyncio.subprocess.DEVNULL,
    )
