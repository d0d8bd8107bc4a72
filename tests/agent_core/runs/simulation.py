"""Real runners on one database, whose provider, clock and scheduling are in a test's hands.

Each runner has an event loop of its own, which turns only when the test says so. One that is not turned
while the clock moves on is suspended, and one that is dropped without its last writes has crashed.
"""

import asyncio
import json
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from decimal import Decimal

from agent_core.agent.runner import open_runner
from agent_core.providers.client import Client
from agent_core.providers.failures import ProviderFailure
from agent_core.providers.registry import api_for
from agent_core.runs.spec import Capacity
from storage.records import Tokens
from storage.writer import open_writer

FLAT_CHARGE = Decimal("0.04")  # what the server without known prices states for every call
REPLIES = ("cut", "click", "long", "finish", "empty", "nameless", "no_usage", "unreadable", "overloaded")


@dataclass
class SentCall:
    """A request that reached the provider. Unless it is answered, it is billed at its very worst."""

    process: "Process"
    run_id: str
    tokens: Tokens
    cost: Decimal
    reply: asyncio.Future
    is_counted: bool = False  # the runner was sent the counters


def client_class(process):
    class ScriptedClient(Client):
        def __init__(self, account):
            self._not_before = 0.0
            self.provider = account.provider

        async def aclose(self):
            pass

        async def stream(self, body, assembler, stall_seconds, on_simulated):
            request, (setup, run) = json.loads(body), process.runs[asyncio.current_task()]
            prompt = api_for(self.provider).prompt_reader().read(request).tokens
            prices, worst = setup.model.prices, Tokens(cache_write=prompt, output=request["max_tokens"])
            cost = prices.cost(worst) if prices else FLAT_CHARGE
            call = SentCall(process, run.id, worst, cost, asyncio.get_running_loop().create_future())
            process.on_send(call)
            return respond(call, await call.reply, prices)

    return ScriptedClient


def respond(call, kind, prices):
    if kind == "overloaded":
        call.tokens, call.cost = Tokens(), Decimal(0)
        raise ProviderFailure("HTTP 500", "retry")
    if kind == "cut":
        raise ProviderFailure("the connection was cut", "retry", billed=True)
    if kind == "unreadable":
        return {"content": 7, "choices": 7}
    prompt, output = call.tokens.prompt, call.tokens.output if kind == "long" else 20
    if kind != "no_usage" or not prices:
        call.tokens, call.is_counted = Tokens(prompt, output=output), True
        call.cost = prices.cost(call.tokens) if prices else FLAT_CHARGE
    name, arguments = ("finish", {"answer": "Done."}) if kind == "finish" else ("click", {"ref": "e1"})
    tools = [] if kind == "empty" else [{"id": "call_1", "name": None if kind == "nameless" else name}]
    if prices:
        usage = {"input_tokens": prompt, "output_tokens": output} if call.is_counted else None
        return {
            "content": [tool | {"type": "tool_use", "input": arguments} for tool in tools],
            "usage": usage,
        }
    calls = [{"id": tool["id"], "function": tool | {"arguments": json.dumps(arguments)}} for tool in tools]
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "cost": float(FLAT_CHARGE)}
    return {"choices": [{"message": {"tool_calls": calls}}], "usage": usage}


class Process:
    def __init__(self, path, setups, total_cost, on_send, monkeypatch):
        self.on_send, self.total_cost = on_send, total_cost
        self.runs = {}  # by task: the setup and the run
        self.is_suspended = False
        self._loop, self._held = asyncio.new_event_loop(), AsyncExitStack()
        monkeypatch.setattr("agent_core.agent.runner.Client", client_class(self))
        self.writer = self.do(self._held.enter_async_context(open_writer(path)))
        runner = open_runner(self.writer, setups, Capacity(3, total_cost))
        self.runner = self.do(self._held.enter_async_context(runner))

    def do(self, work):
        try:
            return self._loop.run_until_complete(work)
        finally:
            self.turn(0)

    def turn(self, times):
        """Turn the loop so often, and then on until it holds no lock on the database."""
        while times > 0 or (hasattr(self, "writer") and self._holds_lock()):
            self._loop.call_soon(self._loop.stop)
            self._loop.run_forever()
            time.sleep(0)
            times -= 1

    def _holds_lock(self):
        return self.writer._committing.locked() or self.writer.database._writing.locked()

    def start(self, setup):
        started = self.runner.start(setup)
        self.runs[started.done] = setup, started.run
        return started.run

    async def resume(self, run, setup, changes):
        started = await self.runner.resume(run, setup, changes)
        self.runs[started.done] = setup, started.run

    def settle(self, calls):
        """Go on until every run has ended, or waits for the provider, the user or its turn."""

        def is_still(task, run):
            waits = run.activity in ("paused", "queued") or run.activity.startswith("waiting for room")
            is_out = any(
                call.run_id == run.id and call.process is self and not call.reply.done() for call in calls
            )
            return task.done() or (not task.cancelling() and (waits or is_out))

        async def until_still():
            async with asyncio.timeout(60):
                for _ in range(3):
                    await asyncio.sleep(0)
                while not all(is_still(task, run) for task, (_, run) in self.runs.items()):
                    await asyncio.sleep(0.001)

        async def settling():
            await until_still()  # before any poll, as for a runner that has just woken
            await self.writer.flush()
            await self.runner._controls.poll()
            await until_still()
            await self.writer.flush()

        self.do(settling())

    def end(self, *, crash):
        async def nothing():
            pass

        if crash:
            self.writer._write_queue = self.writer.sign_off = nothing
        self.do(self._held.aclose())
        self._loop.close()
