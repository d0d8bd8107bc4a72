"""Runs in this process, against the sandbox."""

import asyncio
import inspect
from contextlib import AsyncExitStack
from dataclasses import replace

from agent_core.agent.resuming import follow_up_spec, stored_spec
from agent_core.agent.runner import open_runner
from agent_core.agent.setup import prepare
from agent_core.config.settings import load_config
from agent_core.providers.lookup import parse_model
from agent_core.runs.spec import Capacity, RunSpec
from agent_core.sandbox.model import Call, Scripted
from agent_core.sandbox.server import Sandbox
from storage import controls, queries
from storage.documents import Loader
from storage.records import Limits
from storage.writer import open_writer

SONNET = "anthropic:claude-sonnet-5-6"
SOL = "openai:gpt-6.1-sol"
LOCAL = "compatible:local"
HOSTED = (SONNET, SOL)
ALL_APIS = (*HOSTED, LOCAL)
NEXT = Call("click", {"ref": "e1"})
FINISH = Call("finish", {"answer": "42"})


def walk(calls):
    """A model that makes this many calls, the last of them its answer."""
    return Scripted([NEXT] * (calls - 1) + [FINISH])


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while True:
            found = condition()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.01)


class Rig:
    def __init__(self, path):
        self.path = path
        self.held = AsyncExitStack()
        self.box = self.writer = None

    async def serve(self, script=None, **options):
        """`script` is a list of replies, or a model; without it the stand-in answers."""
        if script is not None:
            options["model"] = Scripted(script) if isinstance(script, list) else script
        self.model = options.get("model")
        self.box = await self.held.enter_async_context(Sandbox(**options))
        self.writer = self.writer or await self.held.enter_async_context(open_writer(self.path))
        return self.box

    def spec(self, model=SONNET, task="Find the answer.", **settings):
        base_url = self.box.base_url(parse_model(model).provider)
        return replace(RunSpec(task, model, self.box.shop_url, base_url, sandbox={}), **settings)

    async def start_all(self, specs, capacity=None, functions=()):
        setups = [prepare(spec, load_config(), functions=functions) for spec in specs]
        self.runner = await self.held.enter_async_context(
            open_runner(self.writer, setups, capacity or Capacity())
        )
        return [self.runner.start(setup).run for setup in setups]

    async def start(self, model=SONNET, functions=(), **settings):
        return (await self.start_all([self.spec(model, **settings)], functions=functions))[0]

    async def ended(self, run):
        """The run as another process would read it, once all runs are over."""
        await asyncio.wait_for(self.runner.wait(), 240)
        await self.writer.flush()
        return await queries.find_run(self.database, run.id)

    async def run(self, model=SONNET, **settings):
        return await self.ended(await self.start(model, **settings))

    async def resume(self, run, limits=Limits()):
        await self.runner.resume(run, prepare(stored_spec(run, limits), load_config()), limits)
        return await self.ended(run)

    async def start_follow(self, run, question):
        setup = prepare(follow_up_spec(run, question, Limits()), load_config())
        return (await self.runner.follow(run, setup)).run

    async def follow(self, run, question):
        return await self.ended(await self.start_follow(run, question))

    @property
    def database(self):
        return self.writer.database

    async def send(self, run, kind, value=""):
        await self.writer.flush()
        await controls.send(self.database, run.id, kind, value)

    async def calls(self, run):
        return await queries.calls(self.database, run.id)

    async def events(self, run, kind):
        return [event.text for event in await queries.events(self.database, run.id) if event.kind == kind]

    async def requests(self, run):
        loader = Loader(self.database)
        return [await loader.document(call.request) for call in await self.calls(run)]

    @property
    def refusals(self):
        return [entry.refused for entry in self.box.ledger if entry.refused]
