"""The `collect` tool. What it does with a page once it has one is in `browser/collecting/`."""

from agent_core.browser.actions.collecting.tool import collect, collect_stored

__all__ = ["collect", "collect_stored"]
