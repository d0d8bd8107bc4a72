"""What plays the model in the sandbox: any function from a `Request` to a `Reply`."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)  # a string is sent as is, even malformed

    @property
    def json(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(dict(self.arguments), ensure_ascii=False)


@dataclass(frozen=True)
class Part:
    """One text, image or tool call of the conversation. Tool results have the role "tool"."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    call: Call | None = None
    is_image: bool = False


@dataclass(frozen=True)
class Request:
    """A request as a model sees it: the same for every API, with no cache markers."""

    model: str = ""
    system: str = ""
    tools: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def news(self) -> tuple[Part, ...]:
        """What has been added since the model last spoke."""
        spoke = [index for index, part in enumerate(self.parts) if part.role == "assistant"]
        return self.parts[spoke[-1] + 1 :] if spoke else self.parts


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = "Deciding what to do next."  # sent only by models that think


Model = Callable[[Request], Reply]


class Scripted:
    """Gives these replies in turn, then repeats the last. A string is a text, a `Call` one tool call."""

    def __init__(self, replies: Iterable[Reply | Call | str]) -> None:
        self._replies = list(replies)
        self.requests: list[Request] = []

    def __call__(self, request: Request) -> Reply:
        reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
        self.requests.append(request)
        if isinstance(reply, str):
            return Reply(reply)
        return Reply(calls=(reply,)) if isinstance(reply, Call) else reply
