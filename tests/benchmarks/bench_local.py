"""A real model on a server of your own: how many tasks it gets right, and what a kept prefix saves it.

    LOCAL_MODEL_URL=http://127.0.0.1:8080/v1 python -m tests.benchmarks.bench_local [tasks | prefix]

docs/local-models.md says how to start the server. `prefix` needs llama.cpp, with two slots (`-np 2`).
LOCAL_MODEL_NAME is the model's name, for a server that wants one. CACHEWATCH_COMMAND is an installed
`cachewatch` to run in place of this folder's code.
"""

import asyncio
import json
import os
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import ClientSession, ClientTimeout, web
from aiohttp.test_utils import TestServer

from storage import queries
from storage.database import open_database
from tests.benchmarks.local_tasks import SITES, TASKS
from tests.benchmarks.tables import print_table

SERVER = os.environ.get("LOCAL_MODEL_URL", "").rstrip("/")
MODEL = f"compatible:{os.environ.get('LOCAL_MODEL_NAME', 'local')}"
COMMAND = shlex.split(os.environ.get("CACHEWATCH_COMMAND", "")) or [sys.executable, "-m", "tui.cli"]
MOST_STEPS = 6
WALK = "Read the tutorial page by page, following each Next link."
WALK_START, WALK_STEPS, WALK_BUDGET = "postgresql/tutorial-sql.html", 12, 7000


async def run(task, url, server, database, *options):
    """Progress goes to stderr, since this takes minutes."""
    command = (
        *(*COMMAND, "run", task, "--url", url, "--allow-domain", "127.0.0.1"),
        *("--model", MODEL, "--base-url", server, "--small-model", "--stall-timeout", 1800),
        *("--db", database, "--json", *options),
    )
    process = await asyncio.create_subprocess_exec(*map(str, command), stdout=asyncio.subprocess.PIPE)
    out, _ = await process.communicate()
    return [json.loads(line) for line in out.splitlines()]


async def tasks(site, database):
    rows = []
    for task in TASKS:
        (ended,) = await run(task.text, site + task.start, SERVER, database, "--max-steps", MOST_STEPS)
        async with open_database(database, read_only=True) as record:
            opened = {action.url.partition("#")[0] for action in await queries.actions(record, ended["id"])}
        answer = " ".join((ended["answer"] or "").split())
        is_right = all(
            site + page in opened and re.search(rf"(?<![\d.])(?:{fact})(?!\d)", answer, re.IGNORECASE)
            for page, fact in task.facts.items()
        )
        result = "right" if is_right else "**wrong**" if answer else "**no answer**"
        rows.append((task.text, task.steps, ended["calls"], result, answer[:120].replace("|", "/")))
        print(rows[-1], ended["unverified"], file=sys.stderr)
    right = sum(row[3] == "right" for row in rows)
    total = ("All", sum(row[1] for row in rows), sum(row[2] for row in rows), f"{right} of {len(rows)}", "")
    print_table(("Task", "Fewest steps", "Calls", "Result", "Answer"), [*rows, total])


class Relay:
    """The real server reads each prompt, and a script replies, so that both policies take the same walk.

    The two runs take turns, each in a slot of its own, and so meet the same load on the machine.
    """

    def __init__(self, session):
        self.timings = defaultdict(list)  # by system prompt, which names the run
        self._session = session
        self._turn = asyncio.Lock()

    async def answer(self, request):
        body = await request.json()
        run_prompt = body["messages"][0]["content"]
        timings = self.timings[run_prompt]
        asked = {key: value for key, value in body.items() if key != "stream_options"}
        asked |= {"stream": False, "max_tokens": 1, "id_slot": list(self.timings).index(run_prompt)}
        async with self._turn, self._session.post(f"{SERVER}/chat/completions", json=asked) as response:
            real = await response.json()
        timings.append(real["timings"])
        if len(timings) < WALK_STEPS:
            link = re.findall(r"\[Next\]\(e\d+\)", body["messages"][-1]["content"])[0]
            reply = {"answer": None, "action": {"tool": "click", "element": link}}
        else:
            reply = {"answer": "Done."}
        return web.json_response(real | {"choices": [{"message": {"content": json.dumps(reply)}}]})


async def prefix(site, database):
    async with ClientSession(timeout=ClientTimeout()) as session:
        async with session.get(f"{SERVER.removesuffix('/v1')}/props") as response:
            if not response.ok or (await response.json())["total_slots"] < 2:
                print("prefix is SKIPPED: it needs llama.cpp's timings, and two slots (-np 2).")
                return
        relay, app = Relay(session), web.Application()
        app.router.add_post("/v1/chat/completions", relay.answer)
        options = (
            "--policy",
            "baseline",
            "--policy",
            "auto",
            "--no-compact",
            "--history-budget",
            WALK_BUDGET,
        )
        async with TestServer(app) as server:
            runs = await run(WALK, site + WALK_START, server.make_url("/v1"), database, *options)
    rows = {}
    for ended in runs:
        assert (ended["status"], ended["calls"]) == ("answered", WALK_STEPS), ended
        (timings,) = (found for prompt, found in relay.timings.items() if ended["id"] in prompt)
        print(ended["policy"], timings, file=sys.stderr)
        cached, processed, ms = (
            sum(call[key] for call in timings) for key in ("cache_n", "prompt_n", "prompt_ms")
        )
        rows[ended["policy"]] = (cached + processed, processed, ms / 1000)
    ratios = (f"{ours / theirs:.2f}" for ours, theirs in zip(rows["auto"], rows["baseline"], strict=True))
    print_table(
        ("Policy", "Prompt tokens sent", "Processed by the server", "Seconds spent on prompts"),
        [
            *((f"`{policy}`", *(f"{figure:,.0f}" for figure in row)) for policy, row in rows.items()),
            ("`auto` over `baseline`", *ratios),
        ],
    )


async def main(parts):
    app = web.Application()
    for name, folder in SITES.items():
        app.router.add_static(f"/{name}", folder, follow_symlinks=True)
    async with TestServer(app) as site:
        for part in parts:
            with TemporaryDirectory() as folder:
                await {"tasks": tasks, "prefix": prefix}[part](
                    str(site.make_url("/")), Path(folder, "runs.db")
                )


if __name__ == "__main__":
    if not SERVER:
        print("SKIPPED: set LOCAL_MODEL_URL to a model server's address; docs/local-models.md says how.")
    elif missing := [str(folder) for folder in SITES.values() if not folder.is_dir()]:
        print(f"SKIPPED: these parts of Debian's documentation are not installed: {', '.join(missing)}")
    else:
        asyncio.run(main(sys.argv[1:] or ["tasks", "prefix"]))
