"""Reading a client's request, and placing it in its conversation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agent_core.analysis.clients import recognise
from agent_core.providers import blocks
from agent_core.providers.api import Api
from agent_core.providers.requests import Request
from agent_core.proxy.faults import guarded
from agent_core.proxy.grouping import Evidence
from agent_core.proxy.matching import Shape
from agent_core.proxy.outgoing import ClientBody, Outgoing
from agent_core.proxy.runs import Conversation
from agent_core.proxy.supervisor import Supervisor
from agent_core.runs.tags import Tags
from policies.prompt import Prompt
from storage.records import Json

UNREADABLE = "a request is counted, but cannot be examined"


@dataclass(frozen=True, slots=True)
class Placed:
    conversation: Conversation
    shape: Shape
    outgoing: Outgoing
    is_readable: bool  # if not, its prompt is one block that stands for the whole body


def place(
    supervisor: Supervisor,
    api: Api,
    given: ClientBody,
    run_name: str | None,
    tags: Tags,
    headers: Mapping[str, str],
) -> Placed:
    body, reader, prompt = given.masked, api.prompt_reader(), None
    model = supervisor.models.requested(api, body)
    with guarded(UNREADABLE, supervisor.say):
        prompt = reader.read(body)
    request = Request(api, model, body, prompt or _as_one_block(body))

    shape, link = Shape.of(request.prompt), api.chain.link_of(body)
    is_retry = headers.get("x-stainless-retry-count", "0") != "0"
    client = recognise(headers.get("user-agent", ""), request.prompt)
    found = supervisor.place(
        request, Evidence(shape, str(model.name), run_name, tags, link, is_retry, client)
    )
    if not isinstance(found.chain, api.chain):
        found.chain = api.chain()
    read_prompt = reader.read
    if prompt is None:
        read_prompt = _as_one_block
        found.owner.state.warn(UNREADABLE)
    elif link and link in found.chain:
        chain_reader = found.reader = found.reader or reader

        def read_prompt(body: Json) -> Prompt:
            return chain_reader.read(found.chain.whole(body))

        request = replace(request, prompt=read_prompt(body))
    elif link and api.chain.has_history(body) and not found.owner.refusal:
        found.owner.state.warn("the provider holds earlier history, which the proxy did not see")
    if link:
        found.links[link] = None
    return Placed(found, shape, Outgoing(given, request, read_prompt), prompt is not None)


def _as_one_block(body: Json) -> Prompt:
    return Prompt((blocks.file_block(body, "text", "request"),))
