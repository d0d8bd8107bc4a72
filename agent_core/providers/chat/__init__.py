"""Chat Completions, as OpenAI and compatible servers speak it."""

import json

from agent_core.models.families import Provider, traits_by_name
from agent_core.providers.api import Api
from agent_core.providers.chat.capping import ChatCapping
from agent_core.providers.chat.editor import ChatEditor
from agent_core.providers.chat.reader import PromptReader, read_response
from agent_core.providers.chat.stream import StreamAssembler
from agent_core.providers.chat.writer import LIMIT_FIELDS, ChatWriter
from agent_core.providers.openai_common import EFFORTS, OPENAI, SDK, error_body
from storage.records import Json


def _usage_hint(body: Json) -> str | None:
    is_unasked = body.get("stream") and not body.get("stream_options")
    return "the request must set stream_options.include_usage" if is_unasked else None


CHAT = Api(
    name="chat",
    provider=Provider("compatible", traits_by_name),
    sdk=SDK,
    path="/chat/completions",
    history_field="messages",
    output_limit_fields=LIMIT_FIELDS,
    reply_field="choices",
    writer=ChatWriter,
    prompt_reader=PromptReader,
    assembler=StreamAssembler,
    read_response=read_response,
    error_body=error_body,
    efforts=EFFORTS,
    editor=ChatEditor(),
    error_event=lambda body: f"data: {json.dumps(body)}\n\n",
    closing_data=b"[DONE]",  # the usage comes after the chunk that finishes the reply
    capping=ChatCapping(),
    maker=OPENAI,
    usage_hint=_usage_hint,
)
