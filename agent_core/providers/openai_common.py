"""What OpenAI's two APIs have in common."""

from agent_core.models.families import GPT_IMAGES, GPT_NAME, Provider, gpt_traits
from agent_core.providers import blocks as make
from agent_core.providers.api import Sdk
from policies.plan import Plan
from policies.prompt import Block, Kind
from storage.records import Json

OPENAI = Provider("openai", gpt_traits, GPT_NAME)
# Bearer authentication, so that the SDK never uses an admin key from the environment.
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
SDK = Sdk("openai", "AsyncOpenAI", "OPENAI_API_KEY", {"security": {"bearer_auth": True}})
BREAKPOINT: Json = {"prompt_cache_breakpoint": {"mode": "explicit"}}
CACHE_FIELDS = ("prompt_cache_key", "prompt_cache_options", "prompt_cache_breakpoint")


def cache_mode(plan: Plan, dropped: list[str]) -> Json:
    """In explicit mode, a request that has lost its breakpoints would cache nothing."""
    return {"mode": "implicit" if plan.implicit or "prompt_cache_breakpoint" in dropped else "explicit"}


def is_implicit(body: Json) -> bool:
    return (body.get("prompt_cache_options") or {}).get("mode") != "explicit"


def part_block(part: Json, role: str, kind: Kind = "text", owner: str = "") -> Block:
    marker = make.marker_of(part)
    if isinstance(part.get("text"), str):
        return make.text_block(part["text"], "messages", kind, role, owner=owner, marker=marker)
    if image := part.get("image_url"):
        return make.image_block(image if isinstance(image, str) else image["url"], GPT_IMAGES, role, marker)
    return make.file_block(part, kind, role)


def other_media(*details: Json | None) -> tuple[str, ...]:
    """The kinds of token that have rates of their own, from a usage's details of input and of output."""
    given, made = (one or {} for one in details)
    counts = {
        "audio tokens": given.get("audio_tokens") or made.get("audio_tokens"),
        "video tokens": given.get("video_tokens"),
        "generated images": made.get("image_tokens"),
    }
    return tuple(kind for kind, count in counts.items() if count)


def error_body(status: int, message: str, code: str | None = None) -> Json:
    kind = (
        "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    )
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
