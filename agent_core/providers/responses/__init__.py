"""OpenAI's Responses API."""

from agent_core.providers.api import Api, named_error_event
from agent_core.providers.openai_common import EFFORTS, OPENAI, SDK, error_body
from agent_core.providers.responses.capping import ResponsesCapping
from agent_core.providers.responses.chains import Chain
from agent_core.providers.responses.editor import ResponsesEditor
from agent_core.providers.responses.reader import PromptReader, read_response
from agent_core.providers.responses.stream import StreamAssembler
from agent_core.providers.responses.writer import ResponsesWriter
from storage.records import Json


def _error_event(body: Json) -> str:
    """The API's error events are flat, but the SDK raises only on a nested error."""
    return named_error_event(body | body["error"] | {"type": "error"})


RESPONSES = Api(
    name="responses",
    provider=OPENAI,
    sdk=SDK,
    path="/responses",
    history_field="input",
    output_limit_fields=("max_output_tokens",),
    reply_field="output",
    writer=ResponsesWriter,
    prompt_reader=PromptReader,
    assembler=StreamAssembler,
    read_response=read_response,
    error_body=error_body,
    efforts=EFFORTS,
    editor=ResponsesEditor(),
    error_event=_error_event,
    chain=Chain,
    capping=ResponsesCapping(),
    compaction_path="/responses/compact",
)
