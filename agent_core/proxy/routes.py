"""Which requests get in, and what they ask for."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from aiohttp import web

from agent_core.errors import SetupError
from agent_core.providers.api import Api
from agent_core.providers.registry import APIS, COMMON_API
from agent_core.proxy.options import MEGABYTE, ProxyOptions, is_address, is_loopback
from agent_core.proxy.refusal import Refusal
from agent_core.runs.tags import Tags, checked_tags, parse_tags

RUN_HEADER = "x-cachewatch-run"
TAGS_HEADER = "x-cachewatch-tags"
NAME_CHARS = 200
_PREFIXED_PATH = re.compile(r"/(run|tags)/([^/]+)(/.*)")
BATCH_ENDPOINTS = ("/batches", "/batch/jobs")  # the second is Mistral's
_BILLED_PATH = re.compile(
    r"/(embeddings|completions|complete|batches|batch/jobs|videos|(images|audio)/[a-z]{1,20}"
    r"|runs|sessions|fine_tuning/jobs)/?$"  # work that goes on at the provider
)


@dataclass(frozen=True, slots=True)
class Route:
    path: str  # as sent, less the prefixes that name and tag a run
    query: str
    run_name: str | None
    api: Api | None  # None: passed on unrecorded
    tag_lists: tuple[str, ...] = ()  # as sent, such as "team=ops,env=ci"; a later one overrides

    @property
    def is_compaction(self) -> bool:
        return self.api is not None and _ends_with(self.path, self.api.compaction_path)


def route_of(request: web.BaseRequest) -> Route:
    path, _, query = request.raw_path.partition("?")
    prefixes: dict[str, str] = {}
    while (prefixed := _PREFIXED_PATH.fullmatch(path)) and prefixed[1] not in prefixes:
        prefixes[prefixed[1]], path = prefixed[2], prefixed[3]
    name = request.headers.get(RUN_HEADER) or unquote(prefixes.get("run", ""))
    tag_lists = (prefixes.get("tags", ""), *request.headers.getall(TAGS_HEADER, ()))
    apis = (api for api in APIS if _ends_with(path, api.path) or _ends_with(path, api.compaction_path))
    api = next(apis, None) if request.method == "POST" else None
    return Route(path, query, name.strip() or None, api, tag_lists)


def uncounted_endpoint(request: web.BaseRequest, route: Route) -> str | None:
    """Such as "/embeddings", for a request that providers bill and the proxy cannot price."""
    billed = request.method == "POST" and not route.api and _BILLED_PATH.search(route.path)
    return f"/{billed[1]}" if billed else None


def tags_of(route: Route, options: ProxyOptions) -> Tags:
    tags = dict(options.tags)
    try:
        for listed in route.tag_lists:
            tags |= parse_tags(unquote(pair) for pair in listed.split(",") if pair.strip())
        return checked_tags(tags)
    except SetupError as error:
        raise Refusal(400, "bad_tag", str(error)) from None


def _ends_with(path: str, end: str | None) -> bool:
    """A client whose base URL ends in /v1 may leave that out of the path, or double a slash after it."""
    return end is not None and re.sub("/+", "/", f"/v1{path}").rstrip("/").endswith(end)


def dialect_of(request: web.BaseRequest, route: Route) -> Api:
    """Whose error format the client expects."""
    by_header = (api for api in APIS if api.client_header and api.client_header in request.headers)
    return route.api or next(by_header, COMMON_API)


def check(request: web.BaseRequest, route: Route, options: ProxyOptions) -> None:
    headers = request.headers
    host = headers.get("host", "")
    is_own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_own_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise Refusal(403, "foreign_origin", "requests from web pages are refused")
    if not _is_own_host(host, options.host):
        raise Refusal(403, "foreign_host", "the Host header must be this proxy's own address")
    if not route.path.startswith("/") or ".." in re.split(r"[/\\;]", unquote(route.path)):
        raise Refusal(400, "bad_path", "send a plain path: set the client's base URL, not its HTTP proxy")
    if headers.get("upgrade", "").lower() == "websocket":
        raise Refusal(426, "websocket", "WebSockets are not forwarded: use HTTP")
    if len(route.run_name or "") > NAME_CHARS:
        raise Refusal(400, "bad_name", f"a run's name has at most {NAME_CHARS} characters")


def _is_own_host(header: str, listening_on: str) -> bool:
    """A page can point a name of its own at this machine, but it cannot send a bare address as Host."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    if is_loopback(host) or host == listening_on.lower():
        return True
    return is_address(host) and not is_loopback(listening_on)


async def read_body(request: web.BaseRequest, most: int) -> bytes:
    too_large = Refusal(413, "too_large", f"the body is over {most / MEGABYTE:g} MB; --max-body raises that")
    if (request.content_length or 0) > most:
        raise too_large
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks, size = [], 0
    async for chunk in request.content.iter_any():
        size += len(chunk)
        if size > most:
            raise too_large
        chunks.append(chunk)
    return b"".join(chunks)
