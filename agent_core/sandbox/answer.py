"""A reply cut to its allowance and ready to be worded by any API."""

from dataclasses import dataclass, field, replace
from secrets import token_hex
from typing import Literal

from agent_core.sandbox.model import Call, Reply
from policies.prompt import text_tokens
from storage.records import Tokens

Ending = Literal["complete", "max_tokens", "window", "refused"]
BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Answer:
    reply: Reply  # its thinking is empty where the model does not think
    ending: Ending
    tokens: Tokens = field(default_factory=Tokens)
    serial: str = field(default_factory=lambda: token_hex(12))  # the stem of every id in the response


def output_tokens(reply: Reply) -> int:
    calls = sum(text_tokens(call.name) + text_tokens(call.json) for call in reply.calls)
    return text_tokens(reply.thinking) + text_tokens(reply.text) + calls


def cut(reply: Reply, allowance: int) -> Reply:
    """What the model has produced after this many tokens: thinking, then text, then calls."""

    def take(text: str) -> str:
        nonlocal allowance
        kept = text.encode(errors="replace")[: allowance * BYTES_A_TOKEN].decode(errors="ignore")
        allowance -= text_tokens(kept)
        return kept

    thinking, text = take(reply.thinking), take(reply.text)
    calls = []
    for call in reply.calls:
        if take(call.name) != call.name:
            break
        calls.append(Call(call.name, take(call.json)))
    return replace(reply, thinking=thinking, text=text, calls=tuple(calls))


def pieces(text: str) -> list[str]:
    """A text as a few deltas: enough to exercise a client's assembly, few enough to be cheap."""
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]
