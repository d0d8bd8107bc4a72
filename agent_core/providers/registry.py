"""The three wire APIs behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from agent_core.models.families import Provider
from agent_core.providers.chat import reader as chat
from agent_core.providers.messages import reader as messages
from agent_core.providers.reading import Assembler, Reading
from agent_core.providers.responses import reader as responses
from policies.prompt import Prompt
from storage.records import Json

SIMULATED_HEADER = "x-cachewatch-simulated"  # on every response of the sandbox


class PromptReader(Protocol):
    """Keep one for a conversation: it skips the message objects that it has just read."""

    def read(self, body: Json) -> Prompt: ...


class ErrorBody(Protocol):
    def __call__(self, status: int, message: str, code: str | None = None) -> Json: ...


@dataclass(frozen=True, slots=True)
class Api:
    name: str
    path: str  # below the SDK's base URL
    history_field: str
    prompt_reader: Callable[[], PromptReader]
    assembler: Callable[[], Assembler]
    read_response: Callable[[Json], Reading]
    error_body: ErrorBody


MESSAGES = Api(
    "messages",
    "/v1/messages",
    "messages",
    messages.PromptReader,
    messages.StreamAssembler,
    messages.read_response,
    messages.error_body,
)
RESPONSES = Api(
    "responses",
    "/responses",
    "input",
    responses.PromptReader,
    responses.StreamAssembler,
    responses.read_response,
    responses.error_body,
)
CHAT = Api(
    "chat",
    "/chat/completions",
    "messages",
    chat.PromptReader,
    chat.StreamAssembler,
    chat.read_response,
    chat.error_body,
)

OUTPUT_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens")
BY_NAME = {api.name: api for api in (MESSAGES, RESPONSES, CHAT)}
BY_PROVIDER: dict[Provider, Api] = {"anthropic": MESSAGES, "openai": RESPONSES, "compatible": CHAT}
