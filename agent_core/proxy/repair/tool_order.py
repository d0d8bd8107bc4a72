"""Sending a set of tools in the order in which it was first sent."""

from collections.abc import Mapping, Sequence

from agent_core.providers.blocks import MARKER_KEYS, unmarked
from policies.prompt import Prompt
from storage.records import Json

Order = tuple[bytes, ...]  # of the tools' digests
Orders = Mapping[Order, Order]  # by the same digests, sorted
MOST_ORDERS = 8


def order_of(prompt: Prompt) -> Order:
    return tuple(block.digest for block in prompt.blocks if block.kind == "tool")


def remembering(orders: Orders, order: Order) -> Orders:
    return dict([*orders.items(), (tuple(sorted(order)), order)][-MOST_ORDERS:])


def way_back(orders: Orders, order: Order) -> list[int] | None:
    """For each position, the index of the tool that belongs there. None if there is nothing to move."""
    first = orders.get(tuple(sorted(order)), order)
    if first == order or len(set(order)) < len(order):
        return None
    indexes = {tool: index for index, tool in enumerate(order)}
    return [indexes[tool] for tool in first]


def reordered(body: Json, indexes: Sequence[int]) -> Json:
    """A marker stays at its position: on the last tool, it is there to close the list."""
    tools = body["tools"]
    markers = ({key: tool[key] for key in MARKER_KEYS if key in tool} for tool in tools)
    return body | {"tools": [unmarked(tools[i]) | marker for i, marker in zip(indexes, markers, strict=True)]}
