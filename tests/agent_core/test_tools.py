"""A typed function as a tool: its schema, the check of a call, and the call."""

import datetime
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from agent_core.tools import BadCall, Tool, named


def order(shop, /, item: str, count: int = 1, size: Literal["S", "L"] | None = None, tip: float = 0):
    """Order an item
    from the shop."""
    return shop, item, count, threading.current_thread()


def test_the_schema_has_nothing_to_spare():
    properties = {
        "item": {"type": "string"},
        "count": {"type": "integer"},
        "size": {"type": "string", "enum": ["S", "L"]},
        "tip": {"type": "number"},
    }
    assert Tool(order).spec == {
        "name": "order",
        "description": "Order an item from the shop.",
        "parameters": {"type": "object", "properties": properties, "required": ["item"]},
    }


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("order", {}, r"item is missing. Usage: order\(item, count\?, size\?, tip\?\)"),
        ("order", {"item": 5}, "item: Input should be a valid string"),
        ("order", {"item": "tea", "shop": "mine"}, "no argument 'shop'"),
        ("order", "tea", "JSON object"),
        ("order", {"item": "tea", "tip": True}, "tip: Input should be a valid number"),
        ("order", {"item": "tea", "tip": float("nan")}, "tip: Input should be a finite number"),
        ("order", {"item": "tea", "size": "M"}, "'S' or 'L'"),
        ("buy", {}, "no tool 'buy'. Use: order"),
    ],
)
def test_a_malformed_call_says_how_to_mend_it(name, arguments, advice):
    with pytest.raises(BadCall, match=advice):
        named([Tool(order)], name).check(arguments)


def test_empty_optional_arguments_count_as_absent():
    assert Tool(order).check({"item": "", "count": None, "size": "", "tip": 0}) == {"item": "", "tip": 0}


async def test_a_plain_function_runs_in_a_thread():
    *given, thread = await Tool(order).call("corner shop", item="tea")
    assert given == ["corner shop", "tea", 1] and thread is not threading.current_thread()


async def test_an_async_function_gets_its_own_types():
    class Guest(BaseModel):
        title: str

    async def book(day: Annotated[datetime.date, Field(description="Of arrival")], json: list[Guest], note):
        return day, json, note

    tool = Tool(book)
    assert tool.spec["parameters"]["properties"]["day"]["description"] == "Of arrival"
    arguments = tool.check({"day": "2026-12-31", "json": [{"title": "Dr"}], "note": [1]})
    assert await tool.call(**arguments) == (datetime.date(2026, 12, 31), [Guest(title="Dr")], [1])


def test_a_default_that_is_a_pydantic_field_is_honoured():
    def lookup(sku: str = Field(description="The code"), limit: int = Field(10, le=50)):
        pass

    tool = Tool(lookup)
    assert tool.spec["parameters"]["required"] == ["sku"]
    assert tool.spec["parameters"]["properties"]["sku"]["description"] == "The code"
    assert tool.check({"sku": "a", "limit": None}) == {"sku": "a", "limit": 10}
    for arguments, advice in [
        ({}, "sku is missing"),
        ({"sku": "a", "limit": 5000}, "less than or equal to 50"),
    ]:
        with pytest.raises(BadCall, match=advice):
            tool.check(arguments)
