"""A prompt as the sandbox's model is shown it."""

import json

from agent_core.sandbox.model import Call, Part, Request
from policies.prompt import Block, Prompt
from storage.records import Json


def view(body: Json, prompt: Prompt) -> Request:
    spoken = [block for block in prompt.blocks if block.section == "messages" and block.kind != "thinking"]
    return Request(
        model=body["model"],
        system="\n".join(block.text for block in prompt.blocks if block.section == "system"),
        tools=tuple(tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()),
        parts=tuple(map(_part, spoken)),
    )


def _part(block: Block) -> Part:
    if block.kind == "tool_call":
        sent = json.loads(block.text)
        call = sent.get("function", sent)
        return Part(
            "assistant", call=Call(call["name"], call["input"] if "input" in call else call["arguments"])
        )
    is_image = block.kind == "image"
    text = "" if is_image else block.text
    if block.role == "assistant":
        return Part("assistant", text)
    return Part("tool" if block.group == "tool_result" else "user", text, is_image=is_image)
