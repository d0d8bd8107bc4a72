"""The mode for small models: plain messages go out, and each reply is held to a JSON Schema.

The history is the usual one, of tool calls and results. Only requests and replies are translated.
"""

import json
import re
from dataclasses import replace

from agent_core.agent import prompts
from agent_core.agent.reasoning import without_reasoning
from agent_core.agent.small_model_schema import ELEMENT, ref_in, reply_schema
from agent_core.models.catalogue import Model
from agent_core.providers.chat.reader import STEP_SCHEMA
from agent_core.providers.requests import RequestWriter
from agent_core.providers.writing import Adaptations, Preamble, parse_arguments
from policies.history import History, Reply, Result, ToolCall, Turn
from policies.plan import Plan
from storage.records import Json

REMINDER_CHARS = 400


class SmallModelWriter(RequestWriter):
    def __init__(
        self, model: Model, preamble: Preamble, adaptations: Adaptations | None, answer: Json
    ) -> None:
        super().__init__(model, preamble, adaptations)
        self._answer = answer

    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        schema = reply_schema(plan.history, self._answer)
        settings = {
            "temperature": 0,
            "reasoning_effort": "none",
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": STEP_SCHEMA, "schema": schema},
            },
        }
        plain = Plan(_as_messages(plan.history), frozenset())
        return settings | super().body(plain, max_output, previous)


def as_tool_call(reply: Reply, call_id: str) -> Reply:
    """A reply that is not in our form, as from a server that ignores the schema, gets no call."""
    text = without_reasoning(reply.text).strip()
    given = parse_arguments(text.removeprefix("```json").strip("`")) or {}
    action = given.get("action")
    if given.get("answer") is not None:
        action = {"tool": prompts.FINISH, "answer": None if given["answer"] == "null" else given["answer"]}
    if not isinstance(action, dict) or not isinstance(name := action.pop("tool", None), str):
        return Reply(text)
    if "element" in action:
        action = {"ref": ref_in(str(action.pop("element")))} | action
    return Reply(text, (ToolCall(call_id, name, json.dumps(action, ensure_ascii=False)),))


def _as_messages(history: History) -> History:
    """Text alone, with the user and the model taking turns, which every chat template can render."""
    turns: list[Turn] = []
    asked = ""
    for turn in history.turns:
        texts = []
        for result in turn.results:
            if result.kind == "instruction":
                asked += " " + result.text.partition("\n\n")[0]
                texts.append(result.text)
            else:  # a small model heeds what it read last
                ending = f"</page>\nTask:{asked}" if len(asked) <= REMINDER_CHARS else "</page>"
                texts.append(ELEMENT.sub(_in_markdown, result.text).replace("</page>", ending))
        reply = turn.reply and replace(turn.reply, calls=())
        if turns and not reply:
            earlier = turns.pop()
            reply, texts = earlier.reply, [earlier.results[0].text, *texts]
        turns.append(Turn(reply, (Result("\n\n".join(texts)),)))
    return History(tuple(turns))


def _in_markdown(element: re.Match[str]) -> str:
    ref, role, name = element.groups("")
    return f"[{name}]({ref})" if role == "link" else f"{role} [{name}]({ref})"
