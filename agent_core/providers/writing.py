"""What the writers of requests share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field

from agent_core.models.catalogue import Model
from agent_core.providers import objections
from agent_core.reuse import Reuse
from policies.history import Image, Turn
from policies.plan import Plan
from storage.records import Json

NO_REPLY = "(no reply)"  # stands in for a reply with no content, which the APIs refuse


@dataclass(frozen=True, slots=True)
class Preamble:
    """The start of every request of a run, fixed when the run begins."""

    system: str
    tools: list[Json]  # each with name, description and parameters
    cache_key: str
    shared: bool = False  # other runs are meant to read its cached tools and system prompt
    effort: str | None = None  # changing it would lose the cache too


@dataclass(slots=True)
class Adaptations:
    """How a run's requests have changed to meet its server's objections. Stored with its checkpoint."""

    dropped: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    most_output: int | None = None
    text_only: bool = False

    @property
    def lost_breakpoints(self) -> bool:
        return "prompt_cache_breakpoint" in self.dropped


class Writer(ABC):
    """Writes one run's requests. Turns that did not change give the very same message objects again."""

    optional_fields: Collection[str] = ()  # a request still does its job without any of these

    def __init__(self, model: Model, preamble: Preamble, adaptations: Adaptations) -> None:
        self.model = model
        self.preamble = preamble
        self.dropped, self.added = adaptations.dropped, adaptations.added
        self._turns = Reuse(self.write_turn)

    def messages(self, plan: Plan) -> list[Json]:
        messages: list[Json] = []
        for index, written in enumerate(self._turns.map(plan.history.turns)):
            messages += written
            if index in plan.markers:
                messages[-1] = self.marked(messages[-1])
        if plan.history.tail_image:
            messages.append({"role": "user", "content": [self.image_part(plan.history.tail_image)]})
        return messages

    def adapt(self, objection: str, body: Json, history: list[Json]) -> str | None:
        """Stop sending what the server objects to in this request. Says what changes, if anything does."""
        name = objections.refused_field(objection, self.sent_options(body, history))
        return self.drop(name) if name else None

    def sent_options(self, body: Json, history: list[Json]) -> set[str]:
        sent = {name for part in (body, *history) for name in objections.field_names(part)}
        return sent.intersection(self.optional_fields)

    def drop(self, name: str, instead: str = "leaves it out") -> str:
        self.dropped.append(name)
        return f"the server does not take {name}, so this run {instead}"

    @abstractmethod
    def body(self, plan: Plan, max_output: int, previous: Json) -> Json:
        """`previous` is the run's latest response, or empty."""

    @abstractmethod
    def write_turn(self, turn: Turn) -> list[Json]: ...

    @abstractmethod
    def image_part(self, image: Image) -> Json: ...

    @abstractmethod
    def marked(self, message: Json) -> Json: ...


def with_last_part(message: Json, key: str, addition: Json) -> Json:
    return message | {key: [*message[key][:-1], message[key][-1] | addition]}


def data_url(image: Image) -> str:
    return f"data:image/jpeg;base64,{image.base64}"


def sendable_name(name: str) -> str:
    """The APIs refuse a history in which a call's name is not one that a tool could have."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]


def parse_arguments(text: str) -> Json | None:
    """None unless the text is a JSON object. Some servers send nothing for a call with no arguments."""
    try:
        arguments = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
