"""The document that is stored with each call. It is part of the format: keys may only be added."""

from collections import Counter

from agent_core.providers.blocks import section_hashes
from agent_core.providers.reading import Reading
from agent_core.providers.requests import Request
from policies.prompt import Prompt
from storage.records import Call, Json

_MAKEUP = {"image": "images", "thinking": "thinking", "tool_call": "tool_calls"}


def call_detail(
    call: Call, request: Request, reading: Reading | None, response: Json, keep_content: bool
) -> Json:
    prices = request.model.prices
    detail: Json = {
        "api": request.api.name,
        "prices": prices and prices.as_json(call.tokens.prompt),
        "makeup": _makeup(request.prompt),
    }
    if not keep_content:
        detail["hashes"] = section_hashes(request.prompt)
    if reading is None:
        return detail
    detail |= {"stop": reading.stop, "diagnostics": reading.diagnostics}
    if not keep_content:
        return detail | {"response": {"usage": response.get("usage")}}
    return detail | {
        "words": reading.reply.text,
        "thinking": reading.thinking,
        "tool_calls": [{"name": tool.name, "arguments": tool.arguments} for tool in reading.reply.calls],
        "response": response,
    }


def _makeup(prompt: Prompt) -> dict[str, int]:
    makeup: Counter[str] = Counter()
    for block in prompt.blocks:
        kind = _MAKEUP.get(block.kind, "text") if block.section == "messages" else block.section
        makeup[kind] += block.tokens
    return dict(+makeup)
