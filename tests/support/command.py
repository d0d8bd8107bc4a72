"""The `cachewatch` command, as a process of its own."""

import asyncio
import json
import os
import sys
from dataclasses import dataclass

from agent_core.providers.lookup import parse_model

KEYS = {"ANTHROPIC_API_KEY": "sk-ant-not-a-real-key", "OPENAI_API_KEY": "sk-not-a-real-key"}


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


async def spawn(*arguments, env=KEYS, **options):
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE) | {
        "stdin": asyncio.subprocess.DEVNULL
    }
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tui.cli", *map(str, arguments), env=os.environ | env, **pipes | options
    )


async def finish(process, seconds=240):
    try:
        out, err = await asyncio.wait_for(process.communicate(), seconds)
    finally:
        if process.returncode is None:
            process.kill()
    return Finished(process.returncode, out.decode(), err.decode())


async def cachewatch(*arguments, env=KEYS):
    return await finish(await spawn(*arguments, env=env))


def against(box, model, url=None):
    """The options that point `run` at a sandbox, as a user would point it at a provider.

    The stand-in then reads every page itself, unless a later `--collect` lets it do otherwise.
    """
    base_url = box.base_url(parse_model(model).provider)
    return ("--model", model, "--base-url", base_url, "--url", url or box.shop_url, "--no-collect")
