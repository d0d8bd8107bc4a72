"""Conversations with the sandbox through the official SDKs, worded the same for each API."""

import asyncio
import base64
import io
import json
from contextlib import asynccontextmanager

import anthropic
import openai
from PIL import Image

from agent_core.providers.registry import api_for
from agent_core.sandbox.server import Sandbox

MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.1-sol", "compatible": "local"}
LONG = "Work with care. " * 400  # 1,600 tokens: above the minimum of these models
MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {}}
API_ERRORS = (anthropic.APIStatusError, openai.APIStatusError)


def png(width, height):
    file = io.BytesIO()
    Image.new("1", (width, height)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


class Talk:
    """Holds a request body, which grows as a tool loop's does."""

    def __init__(self, box, provider, client):
        self.box, self.provider, self.client, self.api = box, provider, client, api_for(provider)
        self.history = [{"role": "user", "content": "Begin."}]
        self.body = {"model": MODELS[provider], self.api.history_field: self.history}
        if provider == "anthropic":
            self.endpoint = client.messages
            tools = [{"name": "click", "input_schema": SCHEMA}]
            self.body |= {"max_tokens": 1000, "system": LONG, "tools": tools, **MARK}
        elif provider == "openai":
            self.endpoint = client.responses
            tools = [{"type": "function", "name": "click", "parameters": SCHEMA}]
            self.body |= {"instructions": LONG, "tools": tools, "store": False}
        else:
            self.endpoint = client.chat.completions
            self.history.insert(0, {"role": "system", "content": LONG})
            self.body["tools"] = [{"type": "function", "function": {"name": "click", "parameters": SCHEMA}}]

    async def create(self, **changes):
        """The response as JSON. Changes go in `extra_body`, which the SDK sends unchecked."""
        return (await self.endpoint.create(**self.body, extra_body=changes)).to_dict()

    async def open_stream(self, **changes):
        if self.provider == "compatible":
            changes.setdefault("stream_options", {"include_usage": True})
        return await self.endpoint.create(**self.body, stream=True, extra_body=changes)

    async def stream(self, **changes):
        assembler = self.api.assembler()
        async for event in await self.open_stream(**changes):
            assembler.feed(event.to_dict())
        return assembler

    async def read(self, **changes):
        return self.api.read_response(await self.create(**changes))

    async def step(self, result="Done.", **changes):
        """One call, whose reply and tool results join the history."""
        reading = await self.read(**changes)
        parts = [json.loads(part.json) for part in reading.reply.parts]
        calls = [call.id for call in reading.reply.calls]
        if self.provider == "anthropic":
            results = [{"type": "tool_result", "tool_use_id": call, "content": result} for call in calls]
            self.history += [{"role": "assistant", "content": parts}, {"role": "user", "content": results}]
        elif self.provider == "openai":
            self.history += parts
            self.history += [{"type": "function_call_output", "call_id": c, "output": result} for c in calls]
        else:
            self.history += parts
            self.history += [{"role": "tool", "tool_call_id": call, "content": result} for call in calls]
        return reading


@asynccontextmanager
async def talking(provider, **options):
    sdk = anthropic.AsyncAnthropic if provider == "anthropic" else openai.AsyncOpenAI
    async with (
        Sandbox(**options) as box,
        sdk(base_url=box.base_url(provider), api_key="any", max_retries=0) as client,
    ):
        yield Talk(box, provider, client)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)
