"""The proxy's own errors, worded as the provider's SDK expects them."""

from dataclasses import dataclass

from aiohttp import web

from agent_core.providers.api import Api


@dataclass(eq=False)
class Refusal(Exception):
    """One that is kept is raised as a copy, or its traceback would keep the request's body alive."""

    status: int
    kind: str
    words: str

    @property
    def code(self) -> str:
        return f"cachewatch_{self.kind}"

    @property
    def message(self) -> str:
        return f"cachewatch: {self.words}"

    def response(self, api: Api) -> web.Response:
        # Only a failure to reach the upstream is worth another try.
        headers = {} if self.status >= 500 else {"x-should-retry": "false"}
        body = api.error_body(self.status, self.message, self.code)
        return web.json_response(body, status=self.status, headers=headers)

    def event(self, api: Api) -> bytes:
        """For a stream that has already begun."""
        return api.error_event(api.error_body(self.status, self.message, self.code)).encode()
