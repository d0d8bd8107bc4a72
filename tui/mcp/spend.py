"""The tool that adds up spend. Its docstring is what the client's model reads."""

from typing import Annotated

from pydantic import Field

from agent_core.analysis.spend import group_json, search_spend
from storage.database import Database
from tui.mcp.arguments import Limit, Offset, Search
from tui.mcp.replies import page


async def get_spend(
    database: Database,
    by: Annotated[str, Field(max_length=100, description="model, day, cause or tag:KEY")] = "model",
    search: Search = "",
    simulated: bool = False,
    offset: Offset = 0,
    limit: Limit = 50,
) -> str:
    """Add up cost, and what cache misses wasted, over many runs: by model, day, cause of miss or tag.

    `search` is as in list_runs, such as since:7d tag:team=ops, but dates and the model are each call's own.
    A null `group` holds the calls with no miss, or with no such tag. Simulated runs are never added to real
    ones: `simulated` chooses which, and `runs_left_out` counts the others.
    """
    found = await search_spend(database, search, by, simulated=simulated)
    total = found.total and {key: value for key, value in group_json(found.total).items() if key != "group"}
    head = {"total": total, "runs_left_out": found.left_out.runs if found.left_out else 0}
    groups = [group_json(group) for group in found.groups[offset : offset + limit + 1]]
    return page(head, "groups", groups, offset, limit)
