from dataclasses import dataclass

from agent_core.models.catalogue import Model
from agent_core.providers.registry import Api
from policies.prompt import Prompt
from storage.records import Json


@dataclass(frozen=True, slots=True)
class Request:
    api: Api
    model: Model
    body: Json
    prompt: Prompt
