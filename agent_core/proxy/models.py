from agent_core.models.catalogue import Model
from agent_core.providers.api import Api
from agent_core.providers.lookup import UpstreamModels
from storage.records import Json


class Models(UpstreamModels):
    def named(self, api: Api, name: str, *sources: Json) -> Model:
        stated = {key: value for source in sources for key, value in source.items() if value}
        return self.requested(api, stated | {"model": name})
