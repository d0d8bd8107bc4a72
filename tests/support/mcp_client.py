"""Calls through the MCP SDK's client, with the promises that hold for every reply checked on each."""

import json
import re

from tui.mcp.replies import REPLY_BYTES


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert len(text.encode()) <= REPLY_BYTES
    assert not re.search(r"/9j/\w|iVBORw0KGgo", text)
    return result


async def ask(client, tool, **arguments):
    result = await call(client, tool, **arguments)
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


async def refusal(client, tool, **arguments):
    result = await call(client, tool, **arguments)
    assert result.is_error
    return result.content[0].text


async def pages(client, tool, **arguments):
    found = [await ask(client, tool, **arguments)]
    while (offset := found[-1]["next_offset"]) is not None:
        found.append(await ask(client, tool, **arguments, offset=offset))
    return found


async def whole_text(client, tool, **arguments):
    return "".join(page["untrusted"]["text"] for page in await pages(client, tool, **arguments))
