"""Replacing the old history with the model's own summary of it."""

from dataclasses import replace
from sys import maxsize

from policies import budget, thinking
from policies.conditions import Conditions
from policies.history import History, Result, Turn
from policies.traits import Traits

REQUEST = (
    "Summarise the work so far, because the earlier steps are about to be removed and only your summary "
    "will remain. Give, exactly, every fact you have found that the task needs, those in an earlier "
    "summary included; then what is done, what remains and where you are. Reply with text only."
)
SUMMARY_HEAD = "Summary of the earlier steps:\n"
NEAR = 0.85
WORTHWHILE = 0.3  # of the history, or each summary would soon be followed by another


def is_due(history: History, conditions: Conditions) -> bool:
    text_tokens = (conditions.fixed_tokens + history.written_tokens) * conditions.token_scale
    if history.chars <= conditions.budget * NEAR and text_tokens <= conditions.traits.prompt_room * NEAR**2:
        return False
    old = history.turns[: history.newest_step]
    return sum(turn.chars for turn in old if not turn.is_permanent) >= history.chars * WORTHWHILE


def while_summarising(conditions: Conditions) -> Conditions:
    """For the call that summarises, which must see the whole history and find it in the cache."""
    return replace(conditions, budget=maxsize, calls_left=0, cache_is_cold=False)


def compacted(history: History, summary: str, traits: Traits) -> History:
    """The user's words, the summary, and the newest step, whose page the model has yet to act on."""
    newest = history.newest_step
    instructions = [
        turn for turn in history.turns[:newest] if turn.is_permanent and turn.results[0].kind == "instruction"
    ]
    # DeepSeek and Gemini refuse a tool call that comes back without its reasoning or its signature.
    kept = list(history.turns[newest:])
    if traits.binds_thinking:
        kept = [thinking.without_thinking(turn) for turn in kept]
    summary_turn = Turn(None, (Result(SUMMARY_HEAD + summary, kind="summary"),))
    return replace(history, turns=(*instructions, summary_turn, *budget.self_contained(kept)))
