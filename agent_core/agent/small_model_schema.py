"""What a small model may reply next: only what can be done on the page, and nothing that would be a loop.

Local servers turn the schema into a grammar and keep it out of the prompt, so it can change with every page
at no cost to the cache.
"""

import re
from collections import Counter

from agent_core.agent import prompts
from agent_core.browser.excerpts import MUST_CLICK, MUST_GO_BACK
from agent_core.browser.reading import REF
from agent_core.providers.writing import parse_arguments
from policies import compaction
from policies.history import History, ToolCall, Turn
from storage.records import Json

THOUGHT_CHARS = 240
NAME_CHARS = 60
MOST_CLICKS = 2  # of one element on a page that looks the same

ELEMENT = re.compile(rf'\[({REF})\] (\w+)(?: "((?:[^"\\]|\\.)*)")?')
_PAGE = re.compile(r'^<page url="([^"]*)".*', re.MULTILINE | re.DOTALL)
_URL = re.compile(r"https?://[^\s\"'<>]*[^\s\"'<>.,;:!?)]")
_FIELDS = ("textbox", "searchbox", "spinbutton")
_STRING = {"type": "string"}
_BOOLEAN = {"type": "boolean"}
_NULL = {"type": "null"}


def reply_schema(history: History, answer: Json) -> Json:
    """The answer is asked for before any action: left to pick among tools, a small model never stops."""
    thought = {"type": "string", "maxLength": THOUGHT_CHARS}
    latest = history.turns[-1].results[-1]
    if latest.text in (compaction.REQUEST, prompts.LAST_CALL):
        return _object(thought=thought, answer=answer if latest.text == prompts.LAST_CALL else _STRING)
    advice = latest.text.rpartition("\n</page>\n")[2]
    if advice.startswith(MUST_GO_BACK):
        return _object(thought=thought, answer=_NULL, action=_action("back"))
    if advice.startswith(MUST_CLICK):  # a thought here is a guess at the answer, which it then believes
        return _object(answer=_NULL, action={"anyOf": _actions(history)})
    acting = _object(thought=thought, answer=_NULL, action={"anyOf": _actions(history)})
    if latest.is_error and _latest_tool(history) == prompts.FINISH:  # or it gives the same answer again
        return acting
    return {"anyOf": [acting, _object(thought=thought, answer=answer)]}


def ref_in(label: str) -> str:
    return label.rpartition("(")[2].removesuffix(")")


def _actions(history: History) -> list[Json]:
    url, roles = _current_page(history)

    def on(tool: str, labels: list[str], **more: Json) -> list[Json]:
        return [_action(tool, element={"enum": labels}, **more)] if labels else []

    fields = [label for label, role in roles.items() if role in _FIELDS]
    dropdowns = [label for label, role in roles.items() if role == "combobox"]
    actions = [
        *on("click", [label for label in roles if label not in fields]),
        *on("type", fields + dropdowns, text=_STRING, submit=_BOOLEAN),
        *on("select", dropdowns, option=_STRING),
    ]
    if _latest_tool(history) != "read":  # or it searches for ever
        actions.append(_action("read", find={"type": "string", "minLength": 1, "maxLength": NAME_CHARS}))
    if history.newest_step:
        actions.append(_action("back"))
    results = [result for turn in history.turns for result in turn.results]
    # Left free, it makes addresses up.
    urls = [url for result in results if result.kind == "instruction" for url in _URL.findall(result.text)]
    if urls or not url.startswith("http"):
        actions.append(_action("navigate", url={"enum": sorted(set(urls))} if urls else _STRING))
    if not results[-1].full_text:  # an open dialog hides the page
        actions.append(_action("dialog", accept=_BOOLEAN))
    return actions


def _current_page(history: History) -> tuple[str, dict[str, str]]:
    """Its address, and the role, by label, of each element that was shown of it."""
    shown: dict[str, re.Match[str]] = {}
    clicks: Counter[tuple[str, str]] = Counter()
    url = page = ""
    for turn in history.turns:
        call = _call(turn)
        if call and call.name == "click":
            clicks[page, str((parse_arguments(call.arguments) or {}).get("ref"))] += 1
        for result in turn.results:
            if found := _PAGE.search(result.full_text or ""):
                if not call or call.name != "read":
                    shown.clear()
                page, url = found[0], found[1]
                shown |= {element[1]: element for element in ELEMENT.finditer(page)}
    return url, {_label(found): found[2] for ref, found in shown.items() if clicks[page, ref] < MOST_CLICKS}


def _label(element: re.Match[str]) -> str:
    """The name comes first, as the model would write it. The grammar then supplies the ref.

    Made to begin with anything else, even a bracket, it picks links at random.
    """
    name = re.sub(r'[\\"]', "", element[3] or "")
    return f"{name[:NAME_CHARS]} ({element[1]})"


def _call(turn: Turn) -> ToolCall | None:
    return turn.reply.calls[0] if turn.reply and turn.reply.calls else None


def _latest_tool(history: History) -> str | None:
    call = _call(history.turns[history.newest_step])
    return call.name if call else None


def _action(tool: str, **arguments: Json) -> Json:
    return _object(tool={"const": tool}, **arguments)


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
