"""Spend in words, the same in the command and on the screen."""

from decimal import Decimal

from agent_core.analysis.spend import Spend
from storage.spend import Group
from tui.text import dollars, one_line, plural

SIMULATED = "Simulated: these runs used the sandbox, and nothing was billed."


def group_title(by: str) -> str:
    return one_line(by.removeprefix("tag:"), 40)


def group_name(group: Group, by: str) -> str:
    return one_line(group.name or ("(no miss)" if by == "cause" else "(no tag)"))


def cost_words(group: Group) -> str:
    return _amount(group.cost, group.known_cost, group.estimated)


def waste_words(group: Group) -> str:
    return _amount(group.wasted, group.known_waste, False)


def _amount(whole: Decimal | None, known: Decimal, estimated: bool) -> str:
    return f"≥{dollars(known, estimated)}" if whole is None and known else dollars(whole, estimated)


def share_words(group: Group, total: Group | None) -> str:
    """Of the total cost."""
    return f"{group.known_cost / total.cost:.0%}" if total and total.cost else "–"


def notes(spend: Spend, way_to_others: str) -> list[str]:
    """What the figures do not say by themselves."""
    total, others, found = spend.total, spend.left_out, []
    if total and total.simulated:
        found.append(SIMULATED)
    if total and total.unpriced_calls:
        found.append(f"The cost of {plural(total.unpriced_calls, 'call')} is unknown, for lack of prices.")
    if total and total.estimated:
        found.append("~ includes an estimate, for a call that is in flight or was not fully counted.")
    if others:
        kind = "simulated run" if others.simulated else "real run"
        found.append(f"Left out: {plural(others.runs, kind)}. {way_to_others}")
    return found
