"""Signatures that bind a thinking block to all that came before it.

They hold no secret and need no state, so a conversation outlives the sandbox that began it.
"""

from dataclasses import replace
from hashlib import blake2b

from agent_core.providers.blocks import digest
from agent_core.providers.messages.reader import THINKING_TYPES
from agent_core.sandbox.dialects.base import Incoming, require
from agent_core.sandbox.dialects.messages_rules import content_blocks
from policies.prompt import Prompt

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_SEAL = 32  # hex digits, of the prefix's digest and again of the block's own
_CHARACTERS_A_TOKEN = 6  # the rate at which the request reader counts sealed reasoning


def sign(prompt: Prompt, shown: str, tokens: int) -> str:
    prefix = blake2b(digest_size=_SEAL // 2)
    for block in prompt.blocks:
        if block.kind != "settings":
            prefix.update(block.digest)
    seal = prefix.hexdigest()
    return (seal + digest(seal, shown).hex()).ljust(tokens * _CHARACTERS_A_TOKEN, "0")


def verify(request: Incoming, prompt: Prompt) -> tuple[Prompt, list[str]]:
    """The prompt that the model is shown, and the paths of the thinking blocks dropped from it."""
    binding = (request.body.get("thinking") or {}).get("block_binding")
    require(
        not binding or BINDING_BETA in request.betas, f"thinking.block_binding needs the beta {BINDING_BETA}"
    )
    may_drop = (binding or {}).get("prefix_mismatch_behavior") == "drop_block"
    sent = (found for found in content_blocks(request.body) if found[1]["type"] in THINKING_TYPES)
    prefix = blake2b(digest_size=_SEAL // 2)
    kept, dropped = [], []
    for block in prompt.blocks:
        if block.kind == "thinking":
            path, part = next(sent)
            signature = part.get("signature") or part.get("data") or ""
            seal, own = signature[:_SEAL], signature[_SEAL : 2 * _SEAL]
            require(own == digest(seal, block.text).hex(), f"{path}: Invalid `signature` in `thinking` block")
            if request.traits.binds_thinking and seal != prefix.hexdigest():
                require(may_drop, f"{path}: This `thinking` block is bound to a different conversation.")
                dropped.append(path)
                continue
        kept.append(block)
        if block.kind != "settings":
            prefix.update(block.digest)
    return replace(prompt, blocks=tuple(kept), sources=()) if dropped else prompt, dropped
