"""What was spent, and on what: the one query behind `spend`, its screen, its MCP tool and the API."""

import time
from dataclasses import dataclass

from agent_core.analysis.search import read_search
from agent_core.errors import SetupError
from agent_core.models.pricing import usd
from storage.database import Database
from storage.filters import RunFilter
from storage.records import Json
from storage.spend import Group, add_up

GROUPINGS = ("model", "day", "cause")


@dataclass(frozen=True, slots=True)
class Spend:
    """Of real runs or of simulated ones, never both."""

    groups: list[Group]  # days in their order, and anything else with the dearest first
    total: Group | None  # None: no call matches
    left_out: Group | None  # the total of the other kind of run


def parse_grouping(by: str) -> tuple[str, str]:
    """The grouping, and the key if it is by tag."""
    grouping, colon, key = (part.strip() for part in by.partition(":"))
    if (grouping in GROUPINGS and not colon) or (grouping == "tag" and key and key.isprintable()):
        return grouping, key
    raise SetupError(f"spend is grouped by {', '.join(GROUPINGS)} or tag:KEY, not by {by!r:.80}")


async def spend_of(database: Database, wanted: RunFilter, by: str, *, simulated: bool = False) -> Spend:
    grouping, key = parse_grouping(by)
    found, totals = await add_up(database, wanted, grouping, key)
    groups = sorted((one for one in found if one.simulated == simulated), key=lambda one: one.name or "")
    if grouping != "day":
        groups.sort(key=lambda one: -(one.known_waste if grouping == "cause" else one.known_cost))
    by_kind = {total.simulated: total for total in totals}
    return Spend(groups, by_kind.get(simulated), by_kind.get(not simulated))


async def search_spend(database: Database, search: str, by: str, *, simulated: bool = False) -> Spend:
    return await spend_of(database, await read_search(database, search, time.time()), by, simulated=simulated)


def group_json(group: Group) -> Json:
    """Scripts depend on this shape. The keys after the first five are there only where they apply."""
    fields: Json = {
        "group": group.name,
        "runs": group.runs,
        "calls": group.calls,
        "cost_usd": usd(group.cost),
        "wasted_usd": usd(group.wasted),
    }
    if group.unpriced_calls:
        fields |= {"unpriced_calls": group.unpriced_calls, "known_cost_usd": usd(group.known_cost)}
    flags = {"estimated": group.estimated, "simulated": group.simulated}
    return fields | {name: True for name, is_set in flags.items() if is_set}
