"""Tools that give what was sent and seen. Their docstrings are what the client's model reads."""

import re
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Image
from pydantic import Field

from agent_core.errors import SetupError
from storage import queries
from storage.database import Database
from storage.documents import Loader
from storage.records import Json, Run
from tui.mcp.arguments import CallNumber, Offset, RunId
from tui.mcp.images import bounded_jpeg, newest_image, without_base64
from tui.mcp.replies import as_text, reply, text_page
from tui.mcp.runs import about
from tui.text import one_line

_PATH_STEP = re.compile(r"\[(-?\d{1,9})\]|\.?([^.]+?)(?=[.\[]|$)")


async def get_request(
    database: Database,
    run: RunId,
    call: CallNumber,
    path: Annotated[str, Field(max_length=200)] = "",
    offset: Offset = 0,
) -> str:
    """The JSON body of a call as it was sent, in pages of text, with images and other base64 left out.

    A body can run to megabytes, so give a `path` to one part of it: tools, system, messages[3],
    input[-1].content[0]. `outline` gives the parts below the one that you asked for.
    """
    found = await queries.find_run(database, run)
    part = _at(await _request(database, found, call), path)
    head = about(found) | {"call": call, "untrusted": {"outline": _outline(part)}}
    return text_page(head, as_text(without_base64(part)), offset)


async def get_text(
    database: Database,
    run: RunId,
    part: Literal["answer", "task", "page", "words", "thinking", "response"],
    call: CallNumber | None = None,
    offset: Offset = 0,
) -> str:
    """The whole of a text that other tools cut, in pages.

    `answer` and `task` are the run's. The rest need a `call`: `page` is what the browser told the model after
    it (call 0 is the opening page), `words` and `thinking` are the model's, and `response` is
    the provider's JSON.
    """
    found, loader = await queries.find_run(database, run), Loader(database)
    if part in ("answer", "task"):
        value, holder = getattr(found, part), f"run {found.id} ({found.status})"
    elif call is None:
        raise SetupError(f"{part} needs a call: run {found.id} made {found.calls}, counted from 1")
    else:
        holder = f"call {call} of run {found.id}"
        if part == "page":
            actions = await queries.actions(database, found.id, call)
            value = "\n\n".join([await loader.document(one.text) for one in actions if one.text]) or None
        else:
            detail = (await queries.find_call(database, found, call)).detail
            value = detail and (await loader.document(detail)).get(part)
    if value is None:
        raise SetupError(f"{holder} has no recorded {part}")
    value = without_base64(value)
    return text_page(about(found), value if isinstance(value, str) else as_text(value), offset)


async def get_screenshot(database: Database, run: RunId, call: CallNumber | None = None) -> list[str | Image]:
    """The latest screenshot up to and including a call's actions, as an image. The default is the run's last.

    Call 0 gives the opening page. For a proxied run it is the newest image in that call's request.
    """
    found = await queries.find_run(database, run)
    n = found.calls if call is None else call
    if n:
        await queries.find_call(database, found, n)
    data, place = None, {"call": n, "untrusted": {"image": "follows"}}
    if found.source == "proxy":
        data = newest_image(await _request(database, found, n))
    elif (action := await queries.last_screenshot(database, found.id, n)) and action.screenshot:
        data = await Loader(database).blob(action.screenshot)
        place = {
            "call": action.call,
            "untrusted": {"image": "follows", "url": action.url, "title": action.title},
        }
    if data is None:
        raise SetupError(f"run {found.id} has no screenshot at call {n}")
    return [reply(about(found) | place), Image(data=bounded_jpeg(data), format="jpeg")]


async def _request(database: Database, run: Run, n: int) -> Any:
    call = await queries.find_call(database, run, n)
    if call.request is None:
        raise SetupError(f"run {run.id} was recorded without its content")
    return await Loader(database).document(call.request)


def _at(part: Any, path: str) -> Any:
    for step in _PATH_STEP.finditer(path):
        index, key = step.groups()
        if index and isinstance(part, list) and -len(part) <= int(index) < len(part):
            part = part[int(index)]
        elif isinstance(part, dict) and key in part:
            part = part[key]
        else:
            holder = path[: step.start()] or "its top level"
            holds = (
                f"has the keys {one_line(', '.join(part))}"
                if isinstance(part, dict)
                else f"is {_shape(part)}"
            )
            raise SetupError(f"the request has no {path[: step.end()]}: {holder} {holds}")
    return part


def _outline(part: Any) -> Json | str:
    return {key: _shape(value) for key, value in part.items()} if isinstance(part, dict) else _shape(part)


def _shape(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    if isinstance(value, str):
        return f"a text of {len(value):,} characters"
    return "an object" if isinstance(value, dict) else as_text(value)
