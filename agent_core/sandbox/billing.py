"""The account's caches, and ways for a server to fall short of the documented rules."""

from dataclasses import replace
from typing import Literal

from policies.cache_rules import Charge, PromptCache
from policies.prompt import Prompt
from policies.traits import CacheRules

CacheMode = Literal["on", "off", "extend-only", "no-tool-markers"]
SWEEP_SECONDS = 60


class Billing:
    def __init__(self, mode: CacheMode) -> None:
        self._mode = mode
        self._caches: dict[CacheRules, PromptCache] = {}  # a prompt's first block names its model
        self._whole_prompts: set[bytes] = set()
        self._swept_at = 0.0

    def charge(self, prompt: Prompt, rules: CacheRules, now: float, readable_at: float) -> Charge:
        if self._mode == "off":
            return Charge(prompt.tokens, 0, 0, 0)
        if self._mode == "no-tool-markers":
            blocks = (replace(b, marker=None) if b.group == "tool_result" else b for b in prompt.blocks)
            prompt = replace(prompt, blocks=tuple(blocks))
        self._sweep(now)
        charge = self._caches.setdefault(rules, PromptCache(rules)).charge(prompt, now, readable_at)
        if self._mode != "extend-only" or self._extends_a_whole_prompt(prompt):
            return charge
        if rules.style == "automatic":
            return Charge(prompt.tokens, 0, 0, 0)
        return Charge(charge.uncached, 0, charge.read + charge.write, charge.write_long)

    def _extends_a_whole_prompt(self, prompt: Prompt) -> bool:
        """The new prompt takes the place of the one it extends, so each conversation has only its latest."""
        keys = prompt.prefix_keys
        extended = self._whole_prompts.intersection(keys)
        self._whole_prompts -= extended
        self._whole_prompts.add(keys[-1])
        return bool(extended)

    def _sweep(self, now: float) -> None:
        if now - self._swept_at > SWEEP_SECONDS:
            self._swept_at = now
            for cache in self._caches.values():
                cache.forget_expired(now)
