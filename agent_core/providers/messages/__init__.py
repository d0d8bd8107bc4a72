"""Anthropic's Messages API."""

from agent_core.models.families import CLAUDE_NAME, Provider, claude_traits
from agent_core.providers.api import Api, Sdk
from agent_core.providers.messages.capping import MessagesCapping
from agent_core.providers.messages.editor import MessagesEditor
from agent_core.providers.messages.reader import PromptReader, error_body, read_response
from agent_core.providers.messages.stream import StreamAssembler
from agent_core.providers.messages.writer import MessagesWriter

MESSAGES = Api(
    name="messages",
    provider=Provider("anthropic", claude_traits, CLAUDE_NAME),
    sdk=Sdk("anthropic", "AsyncAnthropic", "ANTHROPIC_API_KEY"),
    path="/v1/messages",
    history_field="messages",
    output_limit_fields=("max_tokens",),
    reply_field="content",
    writer=MessagesWriter,
    prompt_reader=PromptReader,
    assembler=StreamAssembler,
    read_response=read_response,
    error_body=error_body,
    editor=MessagesEditor(),
    capping=MessagesCapping(),
    efforts=("low", "medium", "high", "xhigh", "max"),
    client_header="anthropic-version",
)
