"""Rebuilding, from a run's requests alone, what each step added to its history."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

from agent_core.errors import SetupError
from agent_core.providers.blocks import compact
from agent_core.providers.registry import api_named
from policies import repeats
from policies.history import SEALED_CHARS_PER_TOKEN, Image, Part, Reply, Result, ToolCall, Turn
from policies.prompt import Block
from policies.replay import SUMMARY_SHARE, Script, ScriptStep, filler
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Call, Run


async def recorded_script(database: Database, run: Run) -> Script:
    calls = [call for call in await queries.calls(database, run.id) if call.state == "done"]
    loader = Loader(database)
    reader_of = cache(lambda name: api_named(name).prompt_reader())
    chain_of = cache(lambda name: api_named(name).chain())
    steps: list[ScriptStep] = []
    fixed_tokens = counted = estimated = 0
    for call in (call for call in calls if call.kind == "step"):
        if call.request is None or call.detail is None:
            raise SetupError(f"run {run.id} was recorded without its content, so it cannot be replayed")
        body, detail = await loader.document(call.request), await loader.document(call.detail)
        chain = chain_of(detail["api"])
        prompt = reader_of(detail["api"]).read(chain.whole(body))
        chain.add(body, detail["response"])
        history = [block for block in prompt.blocks if block.section == "messages"]
        if steps:
            earlier = (turn for step in steps for turn in step.turns)
            turns = repeats.in_full([_newest_turn(history, run, call)], earlier)
        else:
            turns, fixed_tokens = _opening(history), prompt.tokens - sum(block.tokens for block in history)
        if not call.estimated:
            counted, estimated = counted + call.tokens.prompt, estimated + prompt.tokens
        steps.append(ScriptStep(tuple(turns), call.started_at, call.tokens.output))
    if not steps:
        raise SetupError(f"run {run.id} has no finished call to replay")

    pictured = sum(any(turn.images for turn in step.turns) for step in steps)
    return Script(
        steps,
        fixed_tokens,
        token_scale=counted / estimated if estimated else 1.0,
        screenshot_every_step=pictured > len(steps) * 0.8,
        summary_share=await _summary_share(loader, calls),
        step_limit=run.limits.steps,
    )


def _is_reply(block: Block) -> bool:
    return block.role == "assistant"


def _opening(blocks: list[Block]) -> list[Turn]:
    """The first request: the task, and whatever an agent had gathered before we first saw it."""
    turns = []
    if blocks and blocks[0].kind == "text" and not _is_reply(blocks[0]):
        turns, blocks = [Turn.instruction(blocks[0].text)], blocks[1:]
    said: list[Block] = []
    for is_reply, group in groupby(blocks, _is_reply):
        if is_reply:
            said = list(group)
        else:
            turns.append(_turn(said, list(group)))
    return turns or [Turn.instruction("")]


def _newest_turn(blocks: list[Block], run: Run, call: Call) -> Turn:
    groups = groupby(reversed(blocks), _is_reply)
    told, said = (list(next(groups, (False, ()))[1])[::-1] for _ in range(2))
    if not said or not _is_reply(said[0]):
        raise SetupError(
            f"call {call.n} of run {run.id} does not add a step to a conversation, "
            "so its history cannot be rebuilt"
        )
    return _turn(said, told)


def _turn(said: Sequence[Block], told: Sequence[Block]) -> Turn:
    results: list[Result] = []
    for block in told:
        if block.picture is None:
            results.append(Result(block.text))
            continue
        width, height, length = block.picture
        if not results or results[-1].image:
            results.append(Result(""))
        results[-1] = replace(results[-1], image=Image(filler(round(length, -4)), width, height))
    return Turn(_reply(said) if said else None, tuple(results))


def _reply(blocks: Sequence[Block]) -> Reply:
    # Every reply gets thinking, if only an empty piece: another model might think where this one did not.
    thinking = [block for block in blocks if block.kind == "thinking"]
    sealed = filler(sum(block.tokens for block in thinking) * SEALED_CHARS_PER_TOKEN)
    return Reply(
        "\n".join(block.text for block in blocks if block.kind == "text"),
        tuple(_tool_call(block) for block in blocks if block.kind == "tool_call"),
        (Part(sealed, is_thinking=True, text="\n".join(block.text for block in thinking)),),
    )


def _tool_call(block: Block) -> ToolCall:
    part = json.loads(block.text)
    part = part.get("function", part)
    arguments = part.get("arguments", part.get("input"))
    return ToolCall(
        "", str(part.get("name")), arguments if isinstance(arguments, str) else compact(arguments)
    )


async def _summary_share(loader: Loader, calls: list[Call]) -> float:
    """From the run's first summary, if it has one."""
    for summary, following in pairwise(calls):
        if summary.kind == "compaction" and summary.detail and following.pruned and following.pruned.chars:
            written = len((await loader.document(summary.detail))["words"])
            return written / (written + following.pruned.chars)
    return SUMMARY_SHARE
