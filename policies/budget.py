"""Taking old text out of a history. Tool calls keep their results, and the user's words always stay."""

from dataclasses import replace

from policies import repeats
from policies.history import History, Result, Turn

TRIMMED = "[page text removed to save space]"
CUT_SHORT = "\n[cut short to fit the model's window]"
HUSK_SHARE = 0.25  # of the target, for the calls of steps whose pages are gone


def trim(history: History, target: int) -> History:
    """Blank the oldest pages, then drop the oldest steps whole. What the model has yet to see stays."""
    seen = history.newest_step
    turns = list(history.turns)
    chars, husks = history.chars, 0
    blanked = 0
    while blanked < seen and chars - max(0, husks - target * HUSK_SHARE) > target:
        if not (turn := turns[blanked]).is_permanent:
            turns[blanked] = _blank(turn)
            chars -= turn.chars - turns[blanked].chars
            husks += turns[blanked].chars
        blanked += 1

    kept = []
    for turn in turns[:blanked]:
        if chars > target and not turn.is_permanent:
            chars -= turn.chars
        else:
            kept.append(turn)
    if kept == list(history.turns[:blanked]):
        return history
    trimmed = replace(history, turns=(*kept, *standing_alone(turns[blanked:])))
    # Spelling out a page that was given as a change can overshoot again.
    return trim(trimmed, target) if trimmed.chars > max(target, chars) else trimmed


def trim_batch(history: History, budget: int) -> History:
    """Free half of the room at once, so that the next trim, and its cache miss, is far away."""
    permanent = sum(turn.chars for turn in history.turns if turn.is_permanent)
    return trim(history, (budget + permanent) // 2)


def standing_alone(turns: list[Turn]) -> list[Turn]:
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
