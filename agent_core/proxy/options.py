"""How a proxy is set up."""

from dataclasses import dataclass, field
from decimal import Decimal
from ipaddress import ip_address
from urllib.parse import urlsplit

from agent_core.errors import SetupError
from storage.records import Limits

MEGABYTE = 1_000_000


@dataclass(frozen=True, slots=True)
class ProxyOptions:
    upstream: str
    port: int = 8787
    host: str = "127.0.0.1"
    limits: Limits = Limits()  # for each run; none unless asked for
    total_cost: Decimal | None = None
    keep_content: bool = True
    idle_seconds: float = 300.0
    max_body_bytes: int = 64 * MEGABYTE
    tags: dict[str, str] = field(default_factory=dict)  # of every run, unless its client gives the key
    repair: bool = False
    repair_prompt: bool = False
    command: str | None = None  # under `watch`, the name of the one command that it serves

    @property
    def repairs(self) -> bool:
        """Moving a line saves nothing without the markers to go with it."""
        return self.repair or self.repair_prompt

    def __post_init__(self) -> None:
        # No message quotes the URL: it may hold a key.
        try:
            url = urlsplit(self.upstream)
            port = url.port
        except ValueError:
            raise SetupError("the upstream is not a valid URL") from None
        if url.scheme not in ("http", "https") or not url.hostname or len(self.upstream.split()) > 1:
            raise SetupError("the upstream must be an http(s) URL, such as https://api.anthropic.com")
        if "@" in url.netloc or url.query or url.fragment:
            raise SetupError("the upstream takes no user, query or fragment: the client sends its own key")
        if port == self.port and (is_loopback(url.hostname) or url.hostname == self.host):
            raise SetupError(f"the upstream is the proxy's own port {port}: choose another --port")
        if not self.host.strip():
            raise SetupError("the host to listen on is empty")
        if not 0 < self.idle_seconds < float("inf"):
            raise SetupError(f"the idle time must be a number of seconds above 0, not {self.idle_seconds}")


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)
