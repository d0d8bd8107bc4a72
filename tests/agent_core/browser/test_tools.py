"""The browser's tools as a set."""

import pytest

from agent_core.browser.actions.base import ACTIONS, Browser, action
from agent_core.browser.options import PageOptions
from agent_core.browser.tools import offered_tools, tool_specs
from agent_core.tools import named

# The fullest call of each tool that the first release defined. Its stored runs resume with those definitions.
RELEASED_CALLS = {
    "navigate": {"url": "https://shop.test/"},
    "click": {"ref": "e1"},
    "type": {"ref": "e1", "text": "tea", "submit": True},
    "select": {"ref": "e1", "option": "Large"},
    "press": {"key": "Enter", "ref": "e1"},
    "scroll": {"direction": "bottom", "ref": "e1"},
    "back": {},
    "wait": {"seconds": 1.5, "text": "Done"},
    "hover": {"ref": "e1", "text": "Menu"},
    "read": {"part": 2, "find": "tea", "urls": True},
    "tabs": {"switch": 1, "close": 2},
    "dialog": {"accept": True, "text": "yes"},
    "upload": {"ref": "e1", "file": "a.txt"},
    "screenshot": {},
}


def test_every_released_call_is_still_taken(tmp_path):
    tools = offered_tools(PageOptions(screenshots="on-demand", upload_dir=tmp_path))
    for name, arguments in RELEASED_CALLS.items():
        assert named(tools, name).check(arguments) == arguments


@pytest.mark.asyncio(loop_scope="module")
async def test_a_new_tool_is_one_typed_function(visit):
    @action
    async def count(browser: Browser, /, tag: str) -> str:
        """Count the elements with a tag."""
        return f"There are {await browser.windows.current.page.locator(tag).count()}."

    try:
        assert "count" in [spec["name"] for spec in tool_specs(PageOptions())]
        agent = await visit("<p>One<p>Two")
        assert (await agent.do("count", tag="p")).text.startswith("There are 2.")
        assert "tag is missing. Usage: count(tag)." in (await agent.do("count")).text
    finally:
        ACTIONS.popitem()
