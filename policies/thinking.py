"""Some models sign their thinking over all that came before it, and refuse it after an edit."""

from dataclasses import replace

from policies.history import History, Turn


def without_invalid(before: History, after: History, first_edit: int | None) -> History:
    start = len(after.turns)
    if before.tail_image:  # the newest reply was signed over a screenshot that is not sent again
        start = after.newest_step
    if first_edit is not None:
        reply_stands = after.turns[first_edit].reply is before.turns[first_edit].reply
        start = min(start, first_edit + reply_stands)
    return replace(after, turns=(*after.turns[:start], *map(without_thinking, after.turns[start:])))


def without_thinking(turn: Turn) -> Turn:
    """These models write their notes inside thinking, so what can be read of it stays, as plain text."""
    if not turn.reply or not turn.thinking_blocks:
        return turn
    reply = turn.reply
    if notes := [part.text for part in reply.parts if part.is_thinking and part.text.strip()]:
        return replace(turn, reply=replace(reply, text="\n".join([*notes, reply.text]).strip(), parts=()))
    return replace(turn, reply=replace(reply, parts=tuple(p for p in reply.parts if not p.is_thinking)))
