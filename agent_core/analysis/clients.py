"""Recognising the library that sent a request, and the settings with which that library caches."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from policies.prompt import Prompt

Need = Literal["history", "system"]  # what has no marker


@dataclass(frozen=True, slots=True)
class Client:
    name: str
    user_agent: str | None = None  # how its header starts
    system_prompts: tuple[str, ...] = ()  # how they start, for a client that sends the SDK's own header
    settings: Mapping[tuple[str, Need], str] = field(default_factory=dict)  # by the API's name


_LANGCHAIN = "pass middleware=[AnthropicPromptCachingMiddleware()] to create_agent"
_PYDANTIC_OPENAI = "set openai_cache_instructions=True in the model settings"
# tests/benchmarks/bench_repair.py runs each library with the settings that are named here.
CLIENTS = (
    Client(
        "pydantic-ai",
        "pydantic-ai/",
        settings={
            ("messages", "history"): "set anthropic_cache=True in the model settings",
            ("messages", "system"): "set anthropic_cache_instructions=True in the model settings",
            ("responses", "system"): _PYDANTIC_OPENAI,
            ("chat", "system"): _PYDANTIC_OPENAI,
        },
    ),
    Client(
        "LangChain",
        "langchain-",
        settings={("messages", "history"): _LANGCHAIN, ("messages", "system"): _LANGCHAIN},
    ),
    Client("OpenAI Agents SDK", "Agents/"),
    Client(
        "browser-use",
        system_prompts=(
            "You are an AI agent designed to operate in an iterative loop to automate browser tasks.",
            "You are a browser-use agent",
        ),
    ),
)


def recognise(user_agent: str, prompt: Prompt) -> str | None:
    system = next((block.text for block in prompt.blocks if block.section == "system"), "")
    for client in CLIENTS:
        if system.startswith(client.system_prompts) or (
            client.user_agent and user_agent.startswith(client.user_agent)
        ):
            return client.name
    return None


def setting_for(name: str | None, api: str, need: Need) -> str | None:
    return next((client.settings.get((api, need)) for client in CLIENTS if client.name == name), None)
