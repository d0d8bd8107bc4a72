"""Requests for OpenAI's Responses API. Nothing is stored there, so every output item is sent back."""

import json

from agent_core.providers.openai_common import BREAKPOINT, CACHE_FIELDS, cache_mode
from agent_core.providers.writing import NO_REPLY, Writer, data_url, with_last_part
from policies.history import Image, Reply, Result, Turn
from policies.plan import Plan
from storage.records import Json


class ResponsesWriter(Writer):
    optional_fields = (
        *CACHE_FIELDS,
        *("comparison_response_id", "image", "store", "strict"),
        *("status", "phase", "annotations", "logprobs"),  # of the output items that are sent back
    )

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        # Not `instructions`, which cannot carry a breakpoint.
        system = {"role": "developer", "content": [{"type": "input_text", "text": self.preamble.system}]}
        settings: Json = {"reasoning": {"effort": self.preamble.effort}} if self.preamble.effort else {}
        if self.model.traits.cache.style == "breakpoints":
            system = self.marked(system)
            comparison = {"comparison_response_id": previous["id"]} if previous.get("id") else {}
            settings["prompt_cache_options"] = cache_mode(plan, self.dropped) | comparison
        if compression := (previous.get("image") or {}).get("context_compression"):
            settings["image"] = {"context_compression": compression}  # left to vary, it can cost cache hits
        return {
            "model": self.model.name.name,
            "max_output_tokens": max_output,
            "stream": True,
            "store": False,
            "prompt_cache_key": self.preamble.cache_key,
            **settings,
            "tools": [{"type": "function", **tool, "strict": False} for tool in self.preamble.tools],
            "input": [system, *self.messages(plan)],
        }

    def write_turn(self, turn: Turn) -> list[Json]:
        return [*(_reply_items(turn.reply) if turn.reply else ()), *map(self._result_item, turn.results)]

    def _result_item(self, result: Result) -> Json:
        parts = [
            {"type": "input_text", "text": result.text},
            *map(self.image_part, filter(None, [result.image])),
        ]
        if result.call_id is None:
            return {"role": "user", "content": parts}
        return {"type": "function_call_output", "call_id": result.call_id, "output": parts}

    def image_part(self, image: Image) -> Json:
        return {"type": "input_image", "image_url": data_url(image), "detail": "auto"}

    def marked(self, message: Json) -> Json:
        return with_last_part(message, "output" if "output" in message else "content", BREAKPOINT)


def _reply_items(reply: Reply) -> list[Json]:
    if reply.parts:
        return [json.loads(part.json) for part in reply.parts]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in reply.calls
    ]
    text = reply.text or ("" if calls else NO_REPLY)
    return [{"role": "assistant", "content": text}, *calls] if text else calls
