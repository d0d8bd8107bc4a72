"""The browser's tools. Each is one typed function, marked with `@action`, in one of these files."""

from agent_core.browser.actions import choosing, collecting, keyboard, looking, mouse, navigation, scrolling

__all__ = ["choosing", "collecting", "keyboard", "looking", "mouse", "navigation", "scrolling"]
