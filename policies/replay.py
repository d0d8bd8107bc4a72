"""Playing a fixed sequence of steps under a policy, against the cache rules, with no model and no browser."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import inf

from policies import compaction
from policies.cache_rules import Charge, PromptCache
from policies.conditions import Conditions
from policies.history import History, Image, Turn
from policies.plan import Plan, plan
from policies.policy import Policy
from policies.prompt import Block, Prompt, text_tokens
from policies.traits import Traits

SUMMARY_SHARE = 0.03  # of the text that a summary replaces, where a run has none to go by


@dataclass(frozen=True, slots=True)
class ScriptStep:
    turns: tuple[Turn, ...]  # what the history gained since the call before
    at: float
    output: int


@dataclass(frozen=True, slots=True)
class Script:
    steps: Sequence[ScriptStep]
    fixed_tokens: int
    token_scale: float = 1.0
    screenshot_every_step: bool = True
    summary_share: float = SUMMARY_SHARE
    step_limit: int | None = None


@dataclass(slots=True)
class Replay:
    calls: list[tuple[Charge, int]] = field(default_factory=list)  # each with its output tokens
    prunes: int = 0
    summaries: int = 0
    dropped_chars: int = 0  # trimmed or summarised away
    thinking_losses: int = 0  # calls before which thinking was dropped


def replay(script: Script, policy: Policy, traits: Traits, budget: int) -> Replay:
    budget = policy.fitted_budget(budget, traits, script.fixed_tokens)
    base = Conditions(traits, budget, script.fixed_tokens, script.token_scale, script.screenshot_every_step)
    result, cache, history, warm_until = Replay(), PromptCache(traits.cache), History(()), inf
    prompts = _Prompts(base)
    for step in script.steps:
        history = replace(history, turns=history.turns + step.turns)
        made = len(result.calls)
        left = None if script.step_limit is None else script.step_limit - made
        conditions = replace(base, calls_made=made, calls_left=left, cache_is_cold=step.at > warm_until)

        if policy.compacts and compaction.is_due(history, conditions):
            asking = history.add(Turn.instruction(compaction.REQUEST))
            charge = cache.charge(
                prompts.of(plan(policy, asking, compaction.while_summarising(conditions))), step.at
            )
            summary = _summary(history, script.summary_share, result.summaries)
            result.calls.append((charge, round(text_tokens(summary) * script.token_scale)))
            before, history = history.chars, compaction.compacted(history, summary, traits)
            result.summaries += 1
            result.dropped_chars += max(0, before - history.chars)

        planned = plan(policy, history, conditions)
        history = planned.history
        result.calls.append((cache.charge(prompts.of(planned), step.at), step.output))
        result.thinking_losses += bool(
            planned.thinking_dropped or (history.tail_image and traits.forgets_at_user_turn)
        )
        if planned.prune:
            result.prunes += 1
            result.dropped_chars += planned.prune.chars
        if traits.cache.style != "automatic":
            warm_until = step.at + traits.cache.lifetime
    return result


def _summary(history: History, share: float, number: int) -> str:
    """Filler of the likely length: the earlier summary, and a share of all that came since."""
    earlier = sum(turn.chars for turn in history.turns if turn.results[0].kind == "summary")
    return str(number).ljust(round(earlier + (history.chars - earlier) * share), "x")


@lru_cache(maxsize=64)
def filler(length: int) -> str:
    """For content of which only the size counts."""
    return "x" * length


class _Prompts:
    """A plan as a cache would see it, in no provider's dialect."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._lifetime = conditions.traits.cache.lifetime
        self._system = replace(self._block("system", conditions.fixed_tokens), marker=self._lifetime)
        self._blocks: dict[int, tuple[Turn, list[Block]]] = {}

    def of(self, planned: Plan) -> Prompt:
        blocks, known, self._blocks = [self._system], self._blocks, {}
        for index, turn in enumerate(planned.history.turns):
            self._blocks[id(turn)] = known.get(id(turn)) or (turn, self._turn_blocks(turn))
            blocks += self._blocks[id(turn)][1]
            if index in planned.markers:
                blocks[-1] = replace(blocks[-1], marker=self._lifetime)
        if planned.history.tail_image:
            blocks.append(self._image_block(planned.history.tail_image))
        return Prompt(tuple(blocks))

    def _turn_blocks(self, turn: Turn) -> list[Block]:
        blocks = [self._block(turn.reply, turn.reply.tokens)] if turn.reply else []
        for result in turn.results:
            blocks.append(self._block(result.text, text_tokens(result.text), "results"))
            if result.image:
                blocks.append(self._image_block(result.image))
        return blocks

    def _image_block(self, image: Image) -> Block:
        return self._block(
            "image", self._conditions.traits.image.tokens(image.width, image.height), "results"
        )

    def _block(self, content: object, tokens: int, group: str | None = None) -> Block:
        digest = hash(content).to_bytes(8, "big", signed=True)
        return Block(
            digest, round(tokens * self._conditions.token_scale), "messages", "text", "", group=group
        )
