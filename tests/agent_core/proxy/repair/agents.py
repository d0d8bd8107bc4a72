"""A scripted agent whose caching faults can be switched on one by one, and what it is billed."""

import json
import random
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import aiohttp

from agent_core.config.settings import Config
from agent_core.providers.lookup import look_up, parse_model
from agent_core.providers.registry import api_named
from agent_core.sandbox.model import Call, Reply
from agent_core.sandbox.server import Sandbox
from tests.agent_core.proxy.rig import before_sandbox
from tests.agent_core.sandbox.clients import SCHEMA, png

APIS = ("messages", "responses", "chat")
MODELS = {"messages": "claude-sonnet-5", "responses": "gpt-6.1-sol", "chat": "gpt-5.6-sol"}
PATHS = {"messages": "/v1/messages", "responses": "/v1/responses", "chat": "/v1/chat/completions"}
SYSTEM = "Work with care, and say what you see.\n" * 210  # 2,000 tokens
TOOLS = ("click", "type", "scroll", "navigate", "finish")


def model(request):
    if not request.tools:
        return Reply("The ticket is about billing.")
    return Reply(calls=(Call("click", {"ref": "e1"}),))


@cache
def screenshot(step):
    return png(1280 - step % 20, 800 - step // 20)


@dataclass(frozen=True)
class Agent:
    api: str
    model: str | None = None
    calls: int = 30
    marks: str = "end"  # or "none", "system", or "four" that never move
    ttl: str | None = None
    screenshots: int = 0  # how many of the latest it keeps
    screenshot_apart: bool = False  # after the tool's result, and not in it
    prunes_every: int = 1
    shuffles_tools: bool = False
    clock: int = 0  # it moves on after so many calls
    window: int | None = None  # steps
    new_keys: bool = False
    restarts_every: int | None = None  # calls; 1 makes one-shot calls, with no tools
    thinking: bool = True  # is sent back
    page_tokens: int = 500
    task_words: int = 200
    seed: int = 0

    @property
    def model_name(self):
        return self.model or MODELS[self.api]

    async def run(self, url):
        """Gives the bodies that it sent."""
        dice, steps, sent = random.Random(self.seed), [], []
        path = "/compatible" * (self.api == "chat" and "claude" in self.model_name) + PATHS[self.api]
        async with aiohttp.ClientSession(url) as http:
            for number in range(self.calls):
                if self.restarts_every and number % self.restarts_every == 0:
                    steps = []
                sent.append(self._body(steps, number, dice))
                async with http.post(path, json=sent[-1]) as response:
                    assert response.status == 200, await response.text()
                    reply = api_named(self.api).read_response(await response.json()).reply
                steps.append((number, reply))
        return sent

    def _body(self, steps, number, dice):
        clock = f"It is 10:{number // self.clock:02}:07.\n" if self.clock else ""
        system = f"You run shop {self.seed}.\n{clock}{SYSTEM}"
        task = f"Task {number - len(steps)}: " + f"item {number - len(steps)} " * (self.task_words // 2)
        names = dice.sample(TOOLS, len(TOOLS)) if self.shuffles_tools else TOOLS
        tools = [{"name": name, "description": f"Does a {name}. " * 20} for name in names]
        history = [{"role": "user", "content": task}]
        pruned_to = len(steps) - len(steps) % self.prunes_every - self.screenshots
        for index, (step, reply) in list(enumerate(steps))[-(self.window or 0) :]:
            image = screenshot(step) if self.screenshots and index >= pruned_to else None
            history += self._turn(reply, f"Page {step:02}." * (self.page_tokens // 2), image)
        body = {"model": self.model_name, api_named(self.api).history_field: history}
        body |= (self._claude if self.api == "messages" else self._gpt)(system, tools, history, number)
        return {key: value for key, value in body.items() if key != "tools" or self.restarts_every != 1}

    def _turn(self, reply, page, image):
        said = [json.loads(part.json) for part in reply.parts if self.thinking or not part.is_thinking]
        call, url = reply.calls[0].id, f"data:image/png;base64,{image}"
        picture = {
            "messages": {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": image},
            },
            "responses": {"type": "input_image", "image_url": url},
            "chat": {"type": "image_url", "image_url": {"url": url}},
        }[self.api]
        is_apart = self.screenshot_apart or self.api == "chat"
        after = [picture] if image and is_apart else []
        result = [self._text(page), picture] if image and not is_apart else page
        if self.api == "messages":
            told = [{"type": "tool_result", "tool_use_id": call, "content": result}, *after]
            return [{"role": "assistant", "content": said}, {"role": "user", "content": told}]
        told = {"role": "tool", "tool_call_id": call, "content": result}
        if self.api == "responses":
            told = {"type": "function_call_output", "call_id": call, "output": result}
        return [*said, told, *[{"role": "user", "content": after}] * bool(after)]

    def _text(self, text, **marker):
        return {"type": "input_text" if self.api == "responses" else "text", "text": text, **marker}

    def _claude(self, system, tools, history, number):
        marker = {"cache_control": {"type": "ephemeral"} | ({"ttl": self.ttl} if self.ttl else {})}
        tools = [tool | {"input_schema": SCHEMA} for tool in tools]
        if self.marks == "four":
            tools[-2:] = [tool | marker for tool in tools[-2:]]
            history[0]["content"] = [self._text(history[0]["content"], **marker)]
        if self.marks in ("system", "four"):
            system = [self._text(system, **marker)]
        return {"max_tokens": 1000, "system": system, "tools": tools} | (
            marker if self.marks == "end" else {}
        )

    def _gpt(self, system, tools, history, number):
        if self.marks in ("system", "four") and "gpt" in self.model_name:
            system = [self._text(system, prompt_cache_breakpoint={"mode": "explicit"})]
        history.insert(0, {"role": "system", "content": system})
        tools = [tool | {"parameters": SCHEMA} for tool in tools]
        tools = [
            {"type": "function"} | ({"function": tool} if self.api == "chat" else tool) for tool in tools
        ]
        body = {"tools": tools, "store": False}
        if self.marks != "end" and "gpt" in self.model_name:
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body | ({"prompt_cache_key": f"key-{number}"} if self.new_keys else {})


@cache
def prices(name):
    return look_up(parse_model(f"{'anthropic' if 'claude' in name else 'openai'}:{name}"), Config()).prices


def bill(ledger):
    return sum((prices(entry.model).cost(entry.tokens) for entry in ledger if entry.billed), Decimal(0))


@dataclass
class Trial:
    sent: list  # by the agent
    ledger: list  # of the emulator, with the bodies that reached it
    runs: list = ()
    calls: list = ()

    @property
    def bill(self):
        return bill(self.ledger)

    @property
    def received(self):
        return [entry.body for entry in self.ledger]

    @property
    def saving(self):
        return sum(run.repair_saving for run in self.runs)


async def direct(agent, **sandbox):
    async with Sandbox(model=model, keep_bodies=True, **sandbox) as box:
        return Trial(await agent.run(box.url), box.ledger)


async def proxied(folder, agent, sandbox=None, **options):
    async with before_sandbox(
        folder, {"model": model, "keep_bodies": True} | (sandbox or {}), **options
    ) as rig:
        sent = await agent.run(rig.url)
        runs = await rig.runs(agent.calls)
        assert not [line for line in rig.said if "left out" in line or "unrecorded" in line]
        return Trial(sent, rig.box.ledger, runs, [call for run in runs for call in await rig.calls(run)])
