"""A fourth wire API, whole: a request is a list of lines, and a reply names one action."""

import json
import re

from agent_core.models.families import GPT_IMAGES, Provider
from agent_core.providers import blocks
from agent_core.providers.api import Api, Sdk
from agent_core.providers.reading import Reading, inclusive_tokens, served_by, tool_call
from agent_core.providers.writing import Writer, data_url
from policies.history import Reply
from policies.traits import CacheRules, Traits


class ToyWriter(Writer):
    optional_fields = ("mood",)

    def body(self, plan, max_output, previous):
        system = {"role": "system", "says": self.preamble.system}
        settings = {"model": self.model.name.name, "most": max_output, "mood": "calm"}
        return settings | {"tools": self.preamble.tools, "lines": [system, *self.messages(plan)]}

    def write_turn(self, turn):
        calls = turn.reply.calls if turn.reply else ()
        said = [{"role": "assistant", "says": f"{call.name} {call.arguments}"} for call in calls]
        return said + [{"role": "user", "says": result.text} for result in turn.results]

    def image_part(self, image):
        return {"picture": data_url(image)}

    def marked(self, message):
        return message


class PromptReader:
    def read(self, body):
        lines = (
            [blocks.text_block(line["says"], "messages", "text", line["role"])] for line in body["lines"]
        )
        return blocks.join([*blocks.tool_sources(body), *blocks.numbered("lines", lines)])


class Assembler:
    def __init__(self):
        self.finished, self.error, self._response = False, None, {}

    def feed(self, event):
        self._response |= event
        self.finished = "counts" in event

    def response(self):
        return self._response


def read_response(response):
    calls = (tool_call(None, *response["action"]),) if "action" in response else ()
    tokens = inclusive_tokens(*response["counts"], None) if "counts" in response else None
    return Reading(None, Reply("", calls), "", "complete", tokens, served_by(response))


TOY = Api(
    name="toy",
    provider=Provider(
        "toy", lambda _: Traits(CacheRules("automatic"), GPT_IMAGES, 50_000), re.compile("top")
    ),
    sdk=Sdk("openai", "AsyncOpenAI", "TOY_API_KEY", {"security": {"bearer_auth": True}}),
    path="/play",
    history_field="lines",
    output_limit_fields=("most",),
    reply_field="action",
    writer=ToyWriter,
    prompt_reader=PromptReader,
    assembler=Assembler,
    read_response=read_response,
    error_body=lambda status, message, code=None: {"error": {"message": message}, "toy": True},
    error_event=lambda body: f"data: {json.dumps(body)}\n\n",
)
