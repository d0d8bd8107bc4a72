"""The wire APIs. A new one is a folder beside these, and an entry in `APIS`."""

from agent_core.errors import SetupError
from agent_core.providers.api import Api
from agent_core.providers.chat import CHAT
from agent_core.providers.messages import MESSAGES
from agent_core.providers.responses import RESPONSES

APIS = [MESSAGES, RESPONSES, CHAT]
COMMON_API = CHAT  # the one that anyone's server speaks
SIMULATED_HEADER = "x-cachewatch-simulated"  # on every response of the sandbox


def api_for(provider: str) -> Api:
    """By the prefix of a model's name."""
    return next(api for api in APIS if api.provider.prefix == provider)


def api_named(name: str) -> Api:
    """By the name that is stored with a call."""
    for api in APIS:
        if api.name == name:
            return api
    raise SetupError(f"this version of cachewatch does not know the API {name!r}")
