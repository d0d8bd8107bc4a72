"""How one run uses its browser."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from agent_core.browser.hosts import HostRules, canonical_host, web_host
from agent_core.browser.http_auth import HttpAuth
from agent_core.browser.secrets import Secrets
from agent_core.errors import SetupError

ScreenshotMode = Literal["every-step", "on-demand", "off"]
# Providers refuse a side over 2,000 pixels once a request holds many images.
MIN_SIDE, MAX_SIDE = 200, 2000


@dataclass(frozen=True)
class PageOptions:
    start_url: str | None = None
    screenshots: ScreenshotMode = "every-step"
    screenshot_size: tuple[int, int] = (1280, 800)
    allow_domains: tuple[str, ...] = ()
    secrets: Secrets = field(default_factory=Secrets)
    upload_dir: Path | None = None
    download_dir: Path | None = None
    login: Path | None = None
    http_auth: tuple[HttpAuth, ...] = ()
    ignore_certificate_errors: bool = False
    collect: bool = True
    excerpts_for: str | None = None  # a task: of a long page, only the passages that fit it are shown
    approval: Callable[[str], Awaitable[bool]] | None = None  # asked before any form is submitted

    def check(self) -> None:
        """Raise SetupError for anything that would stop the run later."""
        self._check_hosts()
        if self.screenshots not in get_args(ScreenshotMode):
            raise SetupError(f"--screenshots must be one of {', '.join(get_args(ScreenshotMode))}")
        if not all(MIN_SIDE <= side <= MAX_SIDE for side in self.screenshot_size):
            raise SetupError(f"--screenshot-size must be {MIN_SIDE} to {MAX_SIDE} pixels a side")
        if self.upload_dir and not self.upload_dir.is_dir():
            raise SetupError(f"--upload-dir {self.upload_dir} is not a folder")
        if self.download_dir and self.download_dir.exists() and not self.download_dir.is_dir():
            raise SetupError(f"--download-dir {self.download_dir} is not a folder")
        if self.login:
            from agent_core.browser.login_file import read_login  # pydantic is slow to import

            read_login(self.login)

    def _check_hosts(self) -> None:
        for domain in self.allow_domains:
            try:
                canonical_host(domain)
            except ValueError:
                raise SetupError(
                    f"--allow-domain {domain!r}: give a bare domain like example.com; subdomains are included"
                ) from None
        if self.start_url is not None:
            host = checked_host(self.start_url)
            if not HostRules(None, self.allow_domains).lists(host):
                raise SetupError(f"the start URL is outside the allowed domains; add --allow-domain {host}")
        for auth in self.http_auth:
            if not HostRules(None, self.allow_domains).lists(host := web_host(auth.origin)):
                raise SetupError(
                    f"--http-auth {auth.name} is outside the allowed domains; add --allow-domain {host}"
                )


def checked_host(url: str) -> str:
    """The host of a URL that the user gave."""
    try:
        return web_host(url)
    except ValueError:
        raise SetupError(f"{url!r} is not a web address; give one like https://example.com/") from None
