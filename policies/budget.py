"""Taking old text out of a history. Tool calls keep their results, and the user's words always stay."""

from dataclasses import replace

from policies import repeats, screenshots
from policies.conditions import Conditions
from policies.history import History, Result, Turn
from policies.policy import Step

TRIMMED = "[page text removed to save space]"
CUT_SHORT = "\n[cut short to fit the model's window]"
BLANK_STEPS_SHARE = 0.25  # of the target, for the calls of steps whose pages are gone


def trim_at_every_call(history: History, conditions: Conditions) -> History:
    """Free only what is needed, so that a full history is edited at every call."""
    if history.chars <= conditions.budget:
        return history
    return trim(history, conditions.budget).because(_over(conditions))


def trim_in_batches(keep_screenshots: int | None = None) -> Step:
    """A trim loses the cache from near the start, so older screenshots can go with it at no further cost."""

    def step(history: History, conditions: Conditions) -> History:
        if history.chars <= conditions.budget:
            return history
        trimmed = trim_half(history, conditions.budget)
        if keep_screenshots and trimmed is not history:
            trimmed = screenshots.keep_newest(trimmed, keep_screenshots)
        return trimmed.because(_over(conditions))

    return step


def _over(conditions: Conditions) -> str:
    return f"the history passed {conditions.budget:,} characters"


def trim(history: History, target: int) -> History:
    """Blank the oldest pages, then drop the oldest steps whole. What the model has yet to see stays."""
    seen = history.newest_step
    turns = list(history.turns)
    chars, blank_chars = history.chars, 0
    blanked = 0
    while blanked < seen and chars - max(0, blank_chars - target * BLANK_STEPS_SHARE) > target:
        if not (turn := turns[blanked]).is_permanent:
            turns[blanked] = _blank(turn)
            chars -= turn.chars - turns[blanked].chars
            blank_chars += turns[blanked].chars
        blanked += 1

    kept = []
    for turn in turns[:blanked]:
        if chars > target and not turn.is_permanent:
            chars -= turn.chars
        else:
            kept.append(turn)
    if kept == list(history.turns[:blanked]):
        return history
    trimmed = replace(history, turns=(*kept, *self_contained(turns[blanked:])))
    # Spelling out a page that was given as a change can overshoot again.
    return trim(trimmed, target) if trimmed.chars > max(target, chars) else trimmed


def trim_half(history: History, budget: int) -> History:
    """Free half of the room at once, so that the next trim, and its cache miss, is far away."""
    permanent = sum(turn.chars for turn in history.turns if turn.is_permanent)
    return trim(history, (budget + permanent) // 2)


def self_contained(turns: list[Turn]) -> list[Turn]:
    """Spell out the pages that were given as a change to, or a repeat of, one that is now gone."""
    return repeats.without_loose_pointers(_first_page_in_full(turns))


def _first_page_in_full(turns: list[Turn]) -> list[Turn]:
    for index, turn in enumerate(turns):
        for position, result in enumerate(turn.results):
            if result.full_text is None:
                continue
            if result.full_text == result.text:
                return turns
            results = list(turn.results)
            results[position] = replace(result, text=result.full_text)
            return [*turns[:index], replace(turn, results=tuple(results)), *turns[index + 1 :]]
    return turns


def cut_pages(history: History, share: float) -> History:
    """The last resort, for pages that overflow the window by themselves."""

    def cut(result: Result) -> Result:
        text = result.text[: int(len(result.text) * share)] + CUT_SHORT
        is_worth_it = result.kind == "page" and len(text) < len(result.text)
        return replace(result, text=text, full_text=result.full_text and text) if is_worth_it else result

    turns = []
    for turn in history.turns:
        results = tuple(map(cut, turn.results))
        turns.append(turn if results == turn.results else replace(turn, results=results))
    return replace(history, turns=tuple(turns))


def _blank(turn: Turn) -> Turn:
    results = tuple(
        Result(TRIMMED, result.call_id, is_error=result.is_error, kind="trimmed")
        if result.kind == "page" and (result.full_text or len(result.text) > len(TRIMMED))
        else result
        for result in turn.results
    )
    return turn if results == turn.results else replace(turn, results=results)
